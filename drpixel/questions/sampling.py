"""Draws candidates from a corpus, and analyses no more documents than that takes."""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass

from drpixel.config import Settings
from drpixel.config.questions import MODALITIES, QuestionSettings
from drpixel.corpus.records import Document
from drpixel.corpus.snapshot import Snapshot
from drpixel.index.regions import analyse_corpus, regions_of
from drpixel.questions.candidates import Candidate, candidates_of
from drpixel.runtime.job import Job
from drpixel.runtime.ledger import digest

_FIRST_DOCUMENTS = 4
_MOST_DOCUMENTS = 2000  # analysed at a time
_MAX_MISSES = 200  # documents in a row without a modality, after which the corpus is taken to have no more of it


@dataclass(frozen=True)
class Task:
    key: str
    document: Document
    candidate: Candidate


def quotas(settings: QuestionSettings) -> dict[str, int]:
    """How many questions of each modality are wanted: the count split by the mix, largest remainders rounded up."""
    mix = settings.mix or dict.fromkeys(MODALITIES, 1.0)
    exact = {name: settings.count * mix[name] / sum(mix.values()) for name in MODALITIES if mix.get(name)}
    short = settings.count - sum(map(int, exact.values()))
    raised = sorted(exact, key=lambda name: -(exact[name] % 1))[:short]
    return {name: int(value) + (name in raised) for name, value in exact.items()}


class Sampler:
    """Draws candidates in the order of a seeded hash of their content, so the same ones come first on every run."""

    def __init__(self, snapshot: Snapshot, settings: Settings, writer: str, job: Job) -> None:
        self._snapshot, self._settings, self._writer, self._job = snapshot, settings, writer, job
        documents = snapshot.documents_at(list(snapshot.rows.values()))
        self._unread = deque(sorted(documents, key=lambda document: self._seeded_hash(document.content)))
        self._waiting: dict[str, deque[Task]] = {name: deque() for name in MODALITIES}
        self._batch, self._misses = _FIRST_DOCUMENTS, dict.fromkeys(MODALITIES, 0)

    @property
    def spent(self) -> set[str]:
        """The modalities that the corpus has no more of."""
        return {name for name, waiting in self._waiting.items() if not waiting and not self._may_find(name)}

    def draw(self, wanted: Mapping[str, int]) -> list[Task]:
        while any(len(self._waiting[name]) < count and self._may_find(name) for name, count in wanted.items()):
            self._read([self._unread.popleft() for _ in range(min(self._batch, len(self._unread)))])
            self._batch = min(2 * self._batch, _MOST_DOCUMENTS)
        counts = {name: min(count, len(self._waiting[name])) for name, count in wanted.items()}
        return [self._waiting[name].popleft() for name, count in counts.items() for _ in range(count)]

    def _may_find(self, modality: str) -> bool:
        return bool(self._unread) and self._misses[modality] < _MAX_MISSES

    def _read(self, documents: list[Document]) -> None:
        self._job.connect()
        with self._job.bars("pages") as progress:
            analyse_corpus(self._snapshot, self._settings, [document.doc for document in documents], progress)
        for document in documents:
            found = candidates_of(regions_of(self._snapshot.corpus, document.serial))
            candidates = sorted(found, key=lambda candidate: self._seeded_hash(_hashed_text(candidate)))
            for name, waiting in self._waiting.items():
                own = [candidate for candidate in candidates if candidate.modality == name]
                self._misses[name] = 0 if own else self._misses[name] + 1
                for candidate in own[: self._settings.questions.per_document]:
                    key = digest(self._writer, document.content, _hashed_text(candidate))
                    waiting.append(Task(key, document, candidate))

    def _seeded_hash(self, text: str) -> str:
        return digest(self._settings.questions.seed, text)


def _hashed_text(candidate: Candidate) -> str:
    """The text that is hashed for a candidate's key and drawing order. Any change, even to "Lead", changes both."""
    return (
        f"Lead(modality={candidate.modality!r}, page={candidate.page!r}, box={candidate.box!r}, "
        f"text={candidate.text!r}, nearby={candidate.nearby!r})"
    )
