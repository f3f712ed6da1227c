"""A run: one set of questions under one config, and the keys that tell its results from any other's."""

import hashlib
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from importlib.resources import files
from typing import Any
from weakref import WeakKeyDictionary

from drpixel.agent.policies import wording
from drpixel.config import Settings
from drpixel.config.evaluation import JudgeSettings
from drpixel.corpus.snapshot import Snapshot
from drpixel.evaluation.gold_documents import Missing
from drpixel.evaluation.judge import judge_wording
from drpixel.evaluation.question import Question
from drpixel.evaluation.setting_tools import tools_of
from drpixel.models.identity import model_identity, recorded
from drpixel.runtime.ledger import digest

_SEARCH_SECTIONS = ("render", "embedder", "search")


@dataclass(frozen=True)
class Run:
    """A run's stored record. It holds all that grading and reports need, so they work without the question file."""

    labels: dict[str, str]  # what tells it from the others in a table
    config: dict[str, Any]  # all settings
    questions: tuple[Question, ...]
    keys: tuple[str, ...] = ()  # of each question's episode
    corpus: str = ""  # empty if it reads none of its own
    corpus_version: str = ""
    retrieval_only: bool = False
    grader: str = ""  # the key of its judge; empty for normalised match
    missing: tuple[Missing, ...] = ()
    documents: int = 0  # that it searches
    available: int = 0  # the questions that it would have without a limit
    group: str = ""  # the grid that it is part of
    started: float = 0
    source: str = ""  # where its questions were read from


@dataclass(frozen=True)
class Plan:
    """A run, with the settings, corpus sample and images that are needed to execute it."""

    run: Run
    settings: Settings
    docs: tuple[str, ...] = ()  # the sample of the corpus that is searched; empty for all of it
    images: dict[str, bytes] = field(default_factory=dict)  # by path, as workers may not share the driver's disk


def files_digest(package: str) -> str:
    """A hash of the contents of the files in one of drpixel's folders, such as a folder of prompts."""
    return digest(sorted(file.read_bytes() for file in files(package).iterdir() if file.is_file()))


_versions: WeakKeyDictionary[Snapshot, str] = WeakKeyDictionary()


def corpus_version(snapshot: Snapshot) -> str:
    """A hash of the corpus's documents and vector space. Lance's own version would also change with maintenance."""
    if snapshot not in _versions:
        table = snapshot.catalog.table.select(["doc", "content", "pages", "title"])
        held = sorted(tuple(row.values()) for row in table.to_pylist() if row["pages"])
        _versions[snapshot] = digest(held, snapshot.space and snapshot.space.name)[:16]
    return _versions[snapshot]


def episode_keys(plan: Plan) -> tuple[str, ...]:
    """A key for each question's episode: a hash of all that could change it, so not of the gold answer or judge."""
    run, settings = plan.run, plan.settings
    setting = settings.eval.setting
    inputs: list[Any] = [version("drpixel"), run.retrieval_only, setting, run.corpus_version, plan.docs]
    if setting != "closed-book":
        inputs += [run.config["remote"]["url"], *(run.config[name] for name in _SEARCH_SECTIONS)]
    if setting.startswith("text"):
        inputs.append(run.config["baselines"])
    if not run.retrieval_only:
        unused: Any = None
        prompt = wording(settings.reader, tools_of(settings, unused, unused), settings.agent, setting == "oracle")
        inputs += [settings.eval.seed, run.config["agent"], prompt, model_identity(settings.reader)]
    config = digest(*inputs)
    pictures = {path: hashlib.sha256(image).hexdigest() for path, image in plan.images.items()}
    return tuple(
        digest(
            config,
            question.id,
            question.prompt,
            pictures.get(question.image),
            question.evidence if setting == "oracle" else settings.eval.within_doc and question.docs,
        )
        for question in run.questions
    )


def with_judge(run: Run, judge: JudgeSettings) -> Run:
    return replace(run, grader=grader_of(judge), config=run.config | {"judge": recorded(judge)})


def grader_of(judge: JudgeSettings) -> str:
    """A hash of the judge's model and wording, or "" if there is no judge and grading is by normalised match."""
    return digest(model_identity(judge), judge_wording(judge)) if judge.model else ""
