"""Finds the questions' gold documents in a corpus."""

import random
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from drpixel.corpus.records import Document
from drpixel.corpus.snapshot import Snapshot
from drpixel.errors import UsageError
from drpixel.evaluation.question import Evidence, Question


class NotApplicable(UsageError):
    """These questions or this corpus cannot give such a run. A sweep goes on without it."""


@dataclass(frozen=True)
class Missing:
    id: str  # the question's
    doc: str
    reason: str


def find_gold(questions: Iterable[Question], snapshot: Snapshot) -> tuple[list[Question], list[Missing]]:
    """Returns the questions whose evidence is in the corpus, under the corpus's ids, and what the others lack."""
    names = _DocumentLookup(snapshot)
    found, missing = [], list[Missing]()
    for question in questions:
        reasons = [(item.doc, names.why_missing(item)) for item in question.evidence]
        lacking = [Missing(question.id, doc, reason) for doc, reason in reasons if reason]
        missing += dict.fromkeys(lacking)
        if not lacking:
            named = (replace(item, doc=names.documents[item.doc].doc) for item in question.evidence)
            best = {(item.doc, item.page): item for item in sorted(named, key=lambda item: item.grade)}
            found.append(replace(question, evidence=tuple(best.values())))
    return found, missing


def sample_corpus(snapshot: Snapshot, questions: Sequence[Question], size: int, seed: int) -> tuple[str, ...]:
    """Picks `size` documents: the gold ones and random others. With one seed, larger samples contain smaller ones."""
    gold = {doc for question in questions for doc in question.docs}
    others = sorted(set(snapshot.catalog.table["doc"].take(list(snapshot.rows.values())).to_pylist()) - gold)
    if not len(gold) <= size <= len(gold) + len(others):
        raise NotApplicable(
            f"eval.corpus_size is {size}, but must be from {len(gold)} (the gold documents) "
            f"to {len(gold) + len(others)} (the corpus)."
        )
    random.Random(seed).shuffle(others)
    return (*sorted(gold), *others[: size - len(gold)])


def paper_names(snapshot: Snapshot | None) -> Callable[[str], str]:
    """A function from any name of a document to one name that all copies and versions of its paper share."""
    documents = _DocumentLookup(snapshot).documents if snapshot else {}
    return lambda doc: _unversioned(documents[doc].doc if doc in documents else doc)


def _unversioned(doc: str) -> str:
    return re.sub(r"(?<=\d{4})v\d+$", "", doc)


class _DocumentLookup:
    """Looks documents up by id, or by path, file name or unversioned arXiv id where that is unambiguous."""

    def __init__(self, snapshot: Snapshot) -> None:
        stored = snapshot.documents_at(range(len(snapshot.serials)))
        self._failed = {document.doc: document.reason for document in stored if not document.serial}
        meant: dict[str, set[Document]] = defaultdict(set)
        ids = {}
        for document in stored:
            if document.serial:
                ids[document.doc] = first = stored[snapshot.rows[document.serial]]  # search names one of several copies
                for name in (document.source, PurePosixPath(document.source).name, _unversioned(document.doc)):
                    meant[name].add(first)
        self.documents = {name: found.pop() for name, found in meant.items() if len(found) == 1} | ids
        self._numbers = {float(doc): doc for doc in ids if re.fullmatch(r"\d+(\.\d+)?", doc)}

    def why_missing(self, item: Evidence) -> str:
        if document := self.documents.get(item.doc):
            return f"it has {document.pages} pages, so no page {item.page}" if (item.page or 0) > document.pages else ""
        if item.doc in self._failed:
            return f"it failed to ingest: {self._failed[item.doc]}"
        if re.fullmatch(r"\d+([.,]\d+)?", item.doc) and (near := self._numbers.get(float(item.doc.replace(",", ".")))):
            return f"it is not in the corpus; a spreadsheet may have taken {near} for a number"
        return "it is not in the corpus"
