"""Commands that build a question set."""

from contextlib import suppress
from typing import Annotated, Any

import typer

from drpixel.cli.options import CorpusOptions, JsonOption, ModelOptions, OutOption, command
from drpixel.cli.printing import RETRIED, err, list_reasons, out, plain, print_json, print_tokens, progress_bar

app = typer.Typer()


@command(app)
def questions(
    chat: ModelOptions,
    given: CorpusOptions,
    folder: OutOption,
    count: Annotated[int | None, typer.Option(metavar="N", help="How many questions. Default: 100.")] = None,
    mix: Annotated[str, typer.Option(help="Shares, as in table=2,figure=1. Default: all four alike.")] = "",
    limit: Annotated[int | None, typer.Option(metavar="N", min=1, help="Try at most N regions.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Have the reader write questions about a corpus, filter them, and split them for training and evaluation."""
    from drpixel.questions.job import build_questions

    overrides = [] if count is None else [f"questions.count={count}"]
    shares = (part.partition("=") for part in mix.lower().replace(" ", "").split(",") if part)
    overrides += [f"questions.mix.{name}={share or 1}" for name, _, share in shares]
    report = build_questions(folder, *chat.over(given).open(*overrides), limit, progress_bar)
    print_tokens("writer", **report["tokens"])
    list_reasons(RETRIED, report["outages"])
    list_reasons("Malformed", report["malformed"])
    print_json(report) if as_json else _print_funnel(report)
    short = [name for name, counts in report["by_modality"].items() if counts["kept"] < counts["wanted"]]
    if report["stopped"]:
        err.print(plain(report["stopped"]), style="yellow")
    elif short and not report["outages"] and report["tried"] != limit:
        advice = "add documents, raise questions.per_document or change --mix"
        err.print(f"The corpus gave too few questions on {', '.join(short)}; {advice}.", style="yellow")
    incomplete = report["outages"] or report["malformed"] or report["stopped"]
    raise typer.Exit(1 if not report["questions"] else 3 if incomplete else 0)


@command(app)
def review(
    folder: Annotated[str, typer.Argument(metavar="DIR", help="What `questions --out` named.")],
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 8766,
    browser: Annotated[bool, typer.Option(help="Open the page in a browser.")] = True,
    corpus: Annotated[str | None, typer.Option(help="Default: the one that the questions were built from.")] = None,
) -> None:
    """Accept, edit or reject questions, each beside its gold page."""
    import uvicorn

    from drpixel.questions.question_set import QuestionSet
    from drpixel.service.listening import listen
    from drpixel.service.review_page import review_app

    server = uvicorn.Server(uvicorn.Config(review_app(QuestionSet(folder), corpus), log_level="error"))
    with listen("127.0.0.1", port) as socket, suppress(KeyboardInterrupt):
        url = f"http://127.0.0.1:{socket.getsockname()[1]}"
        out.print(f"Reviewing at {url}", style="bold")
        if browser and out.is_terminal:
            typer.launch(url)
        server.run([socket])


def _print_funnel(report: dict[str, Any]) -> None:
    malformed, outages = len(report["malformed"]), len(report["outages"])
    out.print(f"{report['tried']} regions tried; {malformed} malformed, {outages} outages.")
    for row in report["funnel"]:
        out.print(f"  {row['stage'].replace('_', ' '):22} {row['left']:6} {row['share']:7.1%}")
    out.print(", ".join(f"{name} {row['kept']} of {row['wanted']}" for name, row in report["by_modality"].items()))
    splits = report["splits"]
    for_training, for_eval = splits.get("train", 0), splits.get("eval", 0)
    text = f"{for_training} questions are in {report['out']}/train.jsonl, {for_eval} in eval.jsonl."
    out.print(plain(f"{text if splits else 'No question passed.'} Graded by {report['graded_by']}."))
