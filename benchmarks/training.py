"""The cost of each training stage beside its baseline. Each side of `credit` and `step` has a process of its own.

    python benchmarks/training.py credit      all credits of a nine-search trajectory, three pages a search
    python benchmarks/training.py step        one update on two such trajectories
    python benchmarks/training.py rollouts    2,000 rollouts against a local endpoint that waits 1 s a turn

The baselines are in tests/training/plain.py, where they also serve as the definition.
"""

import json
import multiprocessing
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import astuple
from functools import partial
from pathlib import Path
from typing import Any

import typer
from harbours import TOPICS, Harbour, teacher, write_harbours

from drpixel.config import Settings, load_settings
from drpixel.training.jsonl import ExampleFile

sys.path.append(str(Path(__file__).parent.parent))

MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
DRPIXEL = [sys.executable, "-m", "drpixel"]

app = typer.Typer(help=__doc__, add_completion=False)


@contextmanager
def world(reports: int) -> Iterator[tuple[Path, list[Harbour]]]:
    with tempfile.TemporaryDirectory() as name:
        harbours = write_harbours((folder := Path(name)) / "pdfs", reports)
        asked = [one.question(topic) for topic in TOPICS for one in harbours]
        (folder / "questions.jsonl").write_text("\n".join(map(json.dumps, asked)))
        subprocess.run([*DRPIXEL, "ingest", "pdfs", "--set=embedder=null"], cwd=folder, check=True, capture_output=True)
        yield folder, harbours


def rollouts_command(url: str, *options: str) -> list[str]:
    return [*DRPIXEL, "rollouts", "questions.jsonl", "--out=run", "--model=scripted", f"--base-url={url}", *options]


@contextmanager
def nine_searches(count: int) -> Iterator[ExampleFile]:
    """With the built-in prompt, and thoughts of 50 words. No page comes twice in a trajectory."""
    from tests.scripted import ScriptedEndpoint

    with world(200) as (folder, harbours), ScriptedEndpoint(teacher(harbours, [5], [3], words=44)) as endpoint:
        options = ["--set=rollouts.samples=1", "--set=agent.require_citation=false", "--set=agent.max_images=27"]
        command = rollouts_command(endpoint.url, f"--limit={count}", *options)
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        yield ExampleFile(f"{folder}/run/trajectories.jsonl")


def measured(work: Callable[..., Callable[[], Any]], file: ExampleFile, settings: Settings) -> dict[str, Any]:
    """The seconds of what `work` returns, the tokens that reach the language model, and the process's peak memory."""
    import torch

    from drpixel.models.chat.forward_pass import VisionLanguageModel
    from drpixel.training.student import Student

    plain, tokens = work in (separate_credits, plain_step), []
    student = (
        VisionLanguageModel(settings.reader) if plain else Student(settings, file.folder, scores=work is shared_credits)
    )
    student.model.get_decoder().norm.register_forward_hook(
        lambda _, inputs, __: tokens.append(inputs[0][..., 0].numel())
    )
    run = work(student, file, settings)
    start = time.perf_counter()
    value = run()
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    peak = torch.cuda.max_memory_allocated() / 1e9 if torch.cuda.is_available() else peak
    return {"seconds": seconds, "tokens": sum(tokens), "peak": peak, "value": value}


def apart(name: str, work: Callable[..., Any], file: ExampleFile, settings: Settings, theirs: Any = None) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        ours = process.submit(measured, work, file, settings).result()
    line = f"{name}: {ours['seconds']:.1f} s, {ours['tokens']:,} tokens, {ours['peak']:.2f} GB"
    if theirs:
        line += f"; {theirs['seconds'] / ours['seconds']:.2f}x as fast, {theirs['tokens'] / ours['tokens']:.2f}x fewer"
        line += f" tokens, {ours['peak'] / theirs['peak']:.2f} of the memory"
    print(line, flush=True)
    return ours


def shared_credits(student: Any, file: ExampleFile, settings: Settings) -> Callable[[], Any]:
    from drpixel.training.credit.definitions import credits, from_shared_prefix
    from drpixel.training.token_sequences import load_pictures

    score = partial(from_shared_prefix, student)
    return lambda: [
        credits(one, load_pictures(one, file, 602_112), one.answer, student.template, score, student.max_tokens)
        for one in file.read().values()
    ]


def separate_credits(student: Any, file: ExampleFile, settings: Settings) -> Callable[[], Any]:
    from drpixel.training.token_sequences import as_messages, load_pictures
    from tests.training.plain import plain_credits

    return lambda: [
        plain_credits(student, as_messages(one.messages[:-1], load_pictures(one, file, 602_112)), one.answer)
        for one in file.read().values()
    ]


def our_step(student: Any, file: ExampleFile, settings: Settings) -> Callable[[], float]:
    import torch

    from drpixel.training.sft.gradients import backward
    from drpixel.training.sft.loss import LoraModel

    learner = LoraModel(student, settings.train)
    optimizer = torch.optim.AdamW(learner.adapter.values(), fused=True)

    def step() -> float:
        loss = backward(learner, file.read(), partial(_tokens, student, file), "", False).loss
        optimizer.step()
        return loss

    return step


def plain_step(student: Any, file: ExampleFile, settings: Settings) -> Callable[[], float]:
    """One sequence a pass, which on a CPU is faster and smaller than a padded batch."""
    import peft
    import torch

    from tests.training.plain import model_inputs

    options = settings.train
    targets = r".*(text|language)_model.*_proj\w*"
    lora = peft.LoraConfig(
        r=options.rank, lora_alpha=options.alpha, lora_dropout=options.dropout, target_modules=targets
    )
    model = peft.get_peft_model(student.model, lora).train()
    model.get_decoder().activation_checkpointing_enable({"use_reentrant": False})
    optimizer = torch.optim.AdamW([value for value in model.parameters() if value.requires_grad], fused=True)

    def step() -> float:
        sequences, total = [_tokens(student, file, example) for example in file.read().values()], 0.0
        count = sum(sum(map(bool, one.weights)) for one in sequences)
        for one in sequences:
            inputs = model_inputs(student, [one.prompt])
            labels = inputs["input_ids"].masked_fill(torch.tensor([one.weights], device=student.device) == 0, -100)
            with torch.autocast(labels.device.type, student.model.dtype):
                loss = model(**inputs, labels=labels, use_cache=False).loss * sum(map(bool, one.weights)) / count
            loss.backward()
            total += loss.item()
        optimizer.step()
        return total

    return step


def _tokens(student: Any, file: ExampleFile, example: Any) -> Any:
    from drpixel.training.token_sequences import load_pictures, weighted

    return weighted(student.template, example, load_pictures(example, file, 602_112), student.context_tokens)


@app.command()
def credit(model: str = MODEL, count: int = 1) -> None:
    settings = load_settings(overrides=[f"reader.model={model}"])
    with nine_searches(count) as file:
        theirs = apart("a pass for each term", separate_credits, file, settings)
        ours = apart("drpixel", shared_credits, file, settings, theirs)
    pairs = ([value for one in side["value"] for step in one for value in astuple(step)] for side in (ours, theirs))
    print(f"The credits correlate at {statistics.correlation(*pairs):.4f}.")


@app.command()
def step(model: str = MODEL, count: int = 2) -> None:
    from drpixel.training.credit.training_file import write_weights

    settings = load_settings(overrides=[f"reader.model={model}", "weights.arm=uniform"])
    with nine_searches(count) as trajectories:
        write_weights(trajectories, file := ExampleFile(f"{trajectories.folder}/train.jsonl"), settings.weights)
        theirs = apart("transformers and PEFT", plain_step, file, settings)
        ours = apart("drpixel, encoding the images", our_step, file, settings, theirs)
        apart("(credit)", shared_credits, trajectories, settings)
        apart("drpixel, after credit", our_step, file, settings, theirs)
    print(f"The losses are {theirs['value']:.4f} and {ours['value']:.4f}.")


@app.command()
def rollouts(count: int = 2000, concurrency: int = 192) -> None:
    """Whole processes. An episode has two searches and an answer, with the default three pages a search."""
    import psutil
    from sweep_soak import family, megabytes

    from drpixel.agent import Agent, page_tools
    from drpixel.api import open_corpus
    from drpixel.models.chat import open_chat
    from drpixel.retrieval.search import Searcher
    from tests.scripted import ScriptedEndpoint

    with world(100) as (folder, harbours), ScriptedEndpoint(teacher(harbours, [1], [0], 1), record=False) as endpoint:
        corpus, settings = open_corpus(folder / "corpus", overrides="agent.require_citation=false")
        searcher = Searcher(corpus, settings)
        agent = Agent(open_chat(endpoint.settings()), searcher, page_tools(searcher, settings.agent), settings.agent)
        each = statistics.median(agent.run(str(one.question("depth")["question"])).seconds for one in harbours[:5])
        options = [f"--set=limits.concurrency={concurrency}", "--set=rollouts.samples=5", f"--limit={count // 5}"]
        command = rollouts_command(endpoint.url, "--set=agent.require_citation=false", "--json", *options)
        start, sizes = time.perf_counter(), []
        job = psutil.Popen(command, cwd=folder, stdout=subprocess.PIPE)
        while True:
            try:
                report = json.loads(job.communicate(timeout=5)[0])
                break
            except subprocess.TimeoutExpired:
                sizes.append(megabytes(family(job)))
        seconds = time.perf_counter() - start
    print(f"{report['correct']} rollouts in {seconds:.1f} s; one at a time, {each:.2f} s each")
    print(f"{each * report['rollouts'] / seconds:.0f}x. MB in all processes, every 5 s: {sizes}")


if __name__ == "__main__":
    app()
