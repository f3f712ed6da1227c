"""A folder of questions: the drafts, a person's decisions on them, and the files that `eval` and `rollouts` read."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from typing import Literal

from pydantic import TypeAdapter

from drpixel.api import Location
from drpixel.documents.page import Box
from drpixel.errors import require_format
from drpixel.questions.filters import DuplicateFilter
from drpixel.runtime.ledger import Ledger
from drpixel.storage import absolute, filesystem, storage_errors, write_whole

FORMAT = 1

Split = Literal["train", "eval"]
Review = Literal["model-labelled", "accepted", "edited", "rejected"]

_ARXIV = re.compile(r"(\d{4}\.\d{4,5})(v\d+)?")


@dataclass(frozen=True)
class Entry:
    id: str
    question: str
    answer: str
    doc: str
    pages: tuple[int, ...]
    modality: str
    region: Box
    model: str  # that wrote it
    paper: str  # the same for all copies and versions of a document
    content: str  # the hash of the version that it is about
    split: Split = "train"
    review: Review = "model-labelled"


@dataclass
class Drafts:
    corpus: str = ""
    entries: list[Entry] = field(default_factory=list)
    splits: dict[str, Split] = field(default_factory=dict)  # of every paper that has ever had a question
    format: int = FORMAT


_ENTRY, _DRAFTS = TypeAdapter(Entry), TypeAdapter(Drafts)


class QuestionSet:
    def __init__(self, location: Location) -> None:
        self.uri = absolute(location)
        self._decisions = Ledger(f"{self.uri}/decisions.lance")

    def drafts(self) -> Drafts:
        path = f"{self.uri}/drafts.json"
        with storage_errors(f"read {path}"), suppress(FileNotFoundError, NotADirectoryError):
            stored = json.loads(filesystem(path).cat_file(path))
            require_format(path, stored.get("format", 0), FORMAT)
            return _DRAFTS.validate_python(stored)
        return Drafts()

    def entries(self) -> list[Entry]:
        decided = {key: _ENTRY.validate_json(record) for key, _, record in self._decisions.read()}
        return [decided.get(entry.id, entry) for entry in self.drafts().entries]

    def draft(self, entries: Sequence[Entry], corpus: str, eval_share: float) -> None:
        """Adds the new entries and assigns splits by paper. A paper keeps its split: it may have been trained on."""
        earlier, duplicates = self.drafts(), DuplicateFilter()
        known = {entry.id: entry for entry in earlier.entries}
        for entry in (*earlier.entries, *entries):
            if duplicates.admits(entry.question, entry.answer):
                known.setdefault(entry.id, entry)
        entries = list(known.values())
        splits, sizes = earlier.splits, Counter(entry.paper for entry in entries)
        held = sum(size for paper, size in sizes.items() if splits.get(paper) == "eval")
        placed = sum(size for paper, size in sizes.items() if paper in splits)
        for paper in [paper for paper in sizes if paper not in splits]:
            # The first paper is for training, and the second for evaluation, so that a small set has both.
            splits[paper] = "eval" if held < eval_share * placed or eval_share == 1 else "train"
            held, placed = held + sizes[paper] * (splits[paper] == "eval"), placed + sizes[paper]
        drafts = Drafts(corpus, [replace(entry, split=splits[entry.paper]) for entry in entries], splits)
        write_whole(f"{self.uri}/drafts.json", [_DRAFTS.dump_json(drafts)])
        self.export()

    def decide(self, entry: Entry) -> None:
        self._decisions.add([(entry.id, "", _ENTRY.dump_json(entry).decode())])
        self.export()

    def export(self) -> None:
        entries = [entry for entry in self.entries() if entry.review != "rejected"]
        for split in ("train", "eval"):
            lines = (_ENTRY.dump_json(entry) + b"\n" for entry in entries if entry.split == split)
            write_whole(f"{self.uri}/{split}.jsonl", lines)
        published = [_as_drpixelbench(entry) for entry in entries if entry.split == "eval"]
        write_whole(f"{self.uri}/drpixelbench.json", [json.dumps(published, ensure_ascii=False, indent=1).encode()])


def _as_drpixelbench(entry: Entry) -> dict[str, object]:
    """An entry in drpixelbench's format, whose pages count from 0."""
    arxiv = _ARXIV.fullmatch(entry.doc)
    kept = {name: asdict(entry)[name] for name in ("question", "modality", "doc", "review")}
    page = entry.pages[0] - 1
    return {"qid": entry.id, "gold_answer": entry.answer, "arxiv": arxiv and arxiv[1], "page": page, **kept}
