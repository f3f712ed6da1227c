"""Commands that train the reader."""

from collections.abc import Sequence
from typing import Annotated, Any

import typer

from drpixel.cli.options import (
    CorpusOptions,
    JsonOption,
    LimitOption,
    ModelOptions,
    OutOption,
    SettingsOptions,
    StudentOption,
    command,
)
from drpixel.cli.printing import RETRIED, err, list_reasons, out, plain, print_json, print_tokens, progress_bar

app = typer.Typer()

FileArgument = Annotated[str, typer.Argument(metavar="IN", help="A JSONL file of trajectories, or a run's folder.")]
FileOption = Annotated[str, typer.Option("--out", metavar="FILE", help="The JSONL file to write.")]


@command(app)
def rollouts(
    chat: ModelOptions,
    given: CorpusOptions,
    questions: Annotated[str, typer.Argument(metavar="QUESTIONS", help="Training questions with gold answers.")],
    folder: OutOption,
    modality: Annotated[
        list[str] | None, typer.Option(help="Only text, table, figure, equation or visual questions.")
    ] = None,
    held_out: Annotated[
        list[str] | None, typer.Option(metavar="QUESTIONS", help="An evaluation set, whose papers are refused.")
    ] = None,
    limit: LimitOption = None,
    as_json: JsonOption = False,
) -> None:
    """Have a teacher (--model) answer each question several times, and keep its shortest correct trajectories."""
    from drpixel.training.rollouts.job import TrainingQuestions, write_rollouts

    store, settings = chat.over(given, "teacher").open()
    selection = TrainingQuestions(questions, modality or (), held_out or (), limit)
    report = write_rollouts(selection, folder, store, settings, progress_bar)
    print_tokens("teacher", **report.tokens)
    list_reasons("Refused", report.refused)
    if report.stopped:
        err.print(plain(report.stopped), style="yellow")
    text = (
        f"{report.rollouts} rollouts of {report.questions} questions; {report.correct} are correct by "
        f"{report.graded_by}, and {report.kept} are kept in {report.out}."
    )
    _print(report, text, as_json, RETRIED, report.failed)
    raise typer.Exit(1 if not report.kept else 3 if report.failed or report.refused or report.stopped else 0)


@command(app)
def credit(
    given: SettingsOptions,
    source: FileArgument,
    file: FileOption,
    model: StudentOption = None,
    as_json: JsonOption = False,
) -> None:
    """Measure what each step of each trajectory did for its answer."""
    from drpixel.training.credit.job import write_credits
    from drpixel.training.jsonl import ExampleFile

    trajectories = ExampleFile.at(source, "trajectories.jsonl")
    settings = _student(trajectories.folder, given, model)
    report = write_credits(trajectories, ExampleFile.at(file, "credit.jsonl"), settings, progress_bar)
    text = f"{report.trajectories} trajectories are scored in {report.out}."
    _print(report, text, as_json, "Left out", report.failed)
    raise typer.Exit(3 if report.failed else 0)


@command(app)
def weights(
    given: SettingsOptions,
    source: FileArgument,
    file: FileOption,
    arm: Annotated[str | None, typer.Option(help="full (default), ranked, answer or uniform.")] = None,
    html: Annotated[str | None, typer.Option(metavar="FILE", help="Draw a trajectory, shaded by weight.")] = None,
    show: Annotated[int, typer.Option(metavar="N", min=1, help="The trajectory that --html draws.")] = 1,
    as_json: JsonOption = False,
) -> None:
    """Turn credits into the weight of each step, and write the training file."""
    from drpixel.errors import UsageError
    from drpixel.storage import absolute, write_whole
    from drpixel.training.credit.training_file import mask_rates, write_weights
    from drpixel.training.jsonl import ExampleFile

    settings = given.load(*([f"weights.arm={arm}"] if arm else []))
    credits = ExampleFile.at(source, "credit.jsonl", "trajectories.jsonl")
    training = ExampleFile.at(file, "train.jsonl")
    if html and absolute(html) in (credits.uri, training.uri):
        raise UsageError(f"--html would replace {html}; name another file.")
    weighed = write_weights(credits, training, settings.weights)
    if html:
        from drpixel.training.credit.weights_report import shaded

        if show > len(weighed):
            raise UsageError(f"--show is {show}, but there are {len(weighed)} trajectories.")
        write_whole(absolute(html), [shaded(weighed[show - 1], credits).encode()])
    rates = mask_rates(weighed)
    lines = [
        f"{name.replace('_', ' '):18} {rate.masked / rate.of:6.1%} masked ({rate.masked} of {rate.of})"
        for name, rate in rates.items()
    ]
    text = "\n".join([f"{len(weighed)} trajectories are in {training.uri}.", *lines])
    _print({"out": training.uri, "trajectories": len(weighed), "masked": rates}, text, as_json)


@command(app)
def train(
    given: SettingsOptions,
    source: FileArgument,
    folder: OutOption,
    model: StudentOption = None,
    as_json: JsonOption = False,
) -> None:
    """Fine-tune a LoRA adapter on weighted trajectories."""
    from drpixel.training.jsonl import ExampleFile
    from drpixel.training.sft import launch

    file = ExampleFile.at(source, "train.jsonl")
    settings = _student(file.folder, given, model)
    with progress_bar("steps") as progress:
        report = launch.train(file, folder, settings, progress)
    text = (
        f"The loss went from {report.first_loss:.3f} to {report.last_loss:.3f} in {report.steps} steps.\n"
        f"Use the adapter with --config {report.settings}"
    )
    _print(report, text, as_json, "Left out", report.failed)
    raise typer.Exit(3 if report.failed else 0)


def _student(folder: str, given: SettingsOptions, model: str | None) -> Any:
    from drpixel.training.stage_settings import inherited_settings

    settings = inherited_settings(folder, given.config or (), ModelOptions(model).over(given).overrides or ())
    err.print(plain(f"The student is {settings.reader.model}."), style="dim")
    return settings


def _print(report: Any, text: str, as_json: bool, heading: str = "", failed: Sequence[dict[str, str]] = ()) -> None:
    list_reasons(heading, failed)
    print_json(report) if as_json else out.print(plain(text))
