"""Does the method work? SmolVLM-256M learns from a scripted teacher, with uniform weights and with the full method.

    python benchmarks/distillation.py FOLDER

Both arms train on the same trajectories, and are tested on reports that no trajectory shows. Run again, it resumes.
"""

import json
import random
import sys
from dataclasses import replace
from pathlib import Path

import typer
from harbours import TOPICS, Harbour, teacher, write_harbours
from matplotlib.figure import Figure

import drpixel
from drpixel.api import open_corpus
from drpixel.cli.printing import progress_bar
from drpixel.evaluation.planning import Request
from drpixel.evaluation.report.bootstrap import Estimate, difference, estimate
from drpixel.evaluation.scores import Outcome
from drpixel.evaluation.workflows import evaluate
from drpixel.runtime.cluster import cluster
from drpixel.training.distil import distil
from drpixel.training.rollouts.job import TrainingQuestions

sys.path.append(str(Path(__file__).parent.parent))
from tests.scripted import ScriptedEndpoint

PORT = 18765  # a rollout is known by its teacher's address, among other things
PROMPT = """Think in <think></think>, then search with <call_tool name="search_page">query</call_tool> or give \
<answer>text</answer>."""
SETTINGS = [
    "reader.model=HuggingFaceTB/SmolVLM-256M-Instruct",
    "reader.max_tokens=64",
    "agent.style=grammar",
    "agent.navigate=false",
    "agent.require_citation=false",
    "agent.pages_per_search=1",
    "agent.skip_pages_in_view=false",
    "agent.max_searches=6",
    "rollouts.samples=1",
    "train.batch=2",
    "train.learning_rate=5e-4",
    "train.recompute=false",
]
METRICS = {"accuracy": "Accuracy", "page_hit": "Gold page retrieved", "searches": "Searches a question"}


def prepare(folder: Path, harbours: list[Harbour], every_topic: bool) -> Path:
    drpixel.ingest(
        [folder.parent / "pdfs" / f"{one.name}.pdf" for one in harbours],
        corpus=folder / "corpus",
        overrides="embedder=null",
    )
    chance = random.Random(1)
    asked = [one.question(topic) for one in harbours for topic in (TOPICS if every_topic else [chance.choice(TOPICS)])]
    (folder / "questions.jsonl").write_text("\n".join(map(json.dumps, asked)))
    return folder / "questions.jsonl"


def plot(results: dict[str, list[Outcome]], file: Path) -> None:
    figure = Figure((9, 2.8), layout="constrained")
    for axes, (metric, title) in zip(figure.subplots(1, len(METRICS)), METRICS.items(), strict=True):
        found = [estimate(outcomes, metric) for outcomes in results.values()]
        errors = [[one.value - one.low for one in found], [one.high - one.value for one in found]]
        colours = ("#999999", "#e69f00", "#0072b2")
        axes.bar(list(results), [one.value for one in found], yerr=errors, capsize=4, color=colours)
        axes.set(title=title, ylim=(0, None if metric == "searches" else 1.02))
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(file, dpi=110)


def interval(found: Estimate) -> str:
    return f"{found.value:.2f} ({found.low:.2f} to {found.high:.2f})"


def main(folder: Path, reports: int = 25, unseen: int = 32) -> None:
    """Trains on four questions about each of `reports`, and tests on one about each of `unseen`."""
    harbours = write_harbours(folder / "pdfs", reports + unseen)
    (folder / "prompt.txt").write_text(PROMPT)
    common = [*SETTINGS, f"agent.system_prompt={(folder / 'prompt.txt').absolute()}"]
    script = teacher(harbours[:reports], before=(0, 1, 2), after=(0, 1, 2))
    with cluster(), ScriptedEndpoint(script, record=False, port=PORT) as endpoint:
        train, test = (
            prepare(folder / "train", harbours[:reports], True),
            prepare(folder / "test", harbours[reports:], False),
        )
        taught = [*common, "teacher.model=scripted", f"teacher.base_url={endpoint.url}"]
        corpus, settings = open_corpus(folder / "train/corpus", overrides=taught)
        syllabus, readers = TrainingQuestions(str(train), held_out=[str(test)]), {"base": []}
        for arm in ("full", "uniform"):
            weights = replace(settings.weights, arm=arm)
            report = distil(syllabus, folder / "run", corpus, replace(settings, weights=weights), progress_bar)
            print(arm, json.dumps({name: report[name] for name in ("rollouts", "weights", "train")}), flush=True)
            readers[arm] = [f"reader.adapter={report['train']['adapter']}"]
        results = {}
        for name in ("base", "uniform", "full"):
            request = Request(str(test), str(folder / "test/corpus"), overrides=common + readers[name])
            results[name] = evaluate(request, folder / "results", bars=progress_bar).outcomes
            print(name, *(f"{metric} {interval(estimate(results[name], metric))}" for metric in METRICS), flush=True)
    paired = {metric: difference(results["full"], results["uniform"], metric) for metric in METRICS}
    print("full - uniform", *(f"{metric} {interval(found)}" for metric, found in paired.items()))
    plot(results, folder / "distillation.png")


if __name__ == "__main__":
    typer.run(main)
