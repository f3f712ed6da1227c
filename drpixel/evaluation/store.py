"""A folder of results: a record for each run, and tables of episodes and verdicts that only ever grow."""

import json
import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass
from typing import Any

import pyarrow as pa
from pydantic import TypeAdapter

from drpixel.agent import Trajectory
from drpixel.corpus.tables import Table, versioned
from drpixel.corpus.upkeep import merge_files
from drpixel.errors import DrpixelError, require_format
from drpixel.evaluation.judge import Case, Verdict
from drpixel.evaluation.ranking import Place
from drpixel.evaluation.run import Run, digest
from drpixel.storage import absolute, filesystem, storage_errors, write_whole

FORMAT = 1
_TIDY_COMMITS = 100  # each adds a file, which every later one lists

_RUN, _VERDICT = TypeAdapter(Run), TypeAdapter(Verdict)


@dataclass(frozen=True)
class Episode:
    ranking: Sequence[Place] | None = None  # for the question itself as the query
    trajectory: Trajectory | None = None
    error: str = ""  # an outage, after which it is tried again


class Ledger:
    """Records by key. A key's last success counts, or else its last failure, so two writers at once do no harm."""

    SCHEMA = versioned(
        [pa.field("key", pa.string()), pa.field("error", pa.string()), pa.field("record", pa.large_string())]
    )

    def __init__(self, uri: str) -> None:
        self.table = Table(uri)
        self._indexed, self._counting = 0, dict[str, int]()  # a version, and each key's row in it

    def add(self, rows: Sequence[tuple[str, str, str]]) -> None:
        """Each row is a key, an error or "", and a record."""
        with storage_errors(f"write to {self.table.uri}"):
            self.table.create(self.SCHEMA)
            self.table.add([pa.table(list(zip(*rows, strict=True)), schema=self.SCHEMA)] if rows else [])
            if self.table.open().version % _TIDY_COMMITS == 0:
                merge_files(self.table)

    def done(self) -> set[str]:
        return self._keys("error = ''")

    def failed(self) -> set[str]:
        """At least once."""
        return self._keys("error != ''")

    def read(self, keys: Collection[str] | None = None) -> Iterator[tuple[str, str, str]]:
        """The row that counts for each of `keys` that has one, a few at a time."""
        with self._reading():
            if not self.table.exists():
                return
            dataset = self.table.open()
            if dataset.version != self._indexed:
                index = dataset.to_table(["key", "error"]).to_pydict()
                rows = sorted(range(len(index["key"])), key=lambda row: not index["error"][row])
                self._indexed, self._counting = dataset.version, {index["key"][row]: row for row in rows}
            counting = self._counting
            chosen = sorted({counting[key] for key in (counting if keys is None else keys) if key in counting})
            for start in range(0, len(chosen), 256):
                yield from zip(*dataset.take(chosen[start : start + 256]).to_pydict().values(), strict=True)

    def _keys(self, condition: str) -> set[str]:
        with self._reading():
            if not self.table.exists():
                return set()
            return set(self.table.open().to_table(["key"], filter=condition)["key"].to_pylist())

    def _reading(self) -> AbstractContextManager[None]:
        return storage_errors(f"read {self.table.uri}")


class Results:
    def __init__(self, location: str | os.PathLike[str]) -> None:
        self.uri = absolute(location)
        self.episodes = Ledger(f"{self.uri}/episodes.lance")
        self.verdicts = Ledger(f"{self.uri}/verdicts.lance")

    def write(self, name: str, content: str | bytes) -> None:
        write_whole(f"{self.uri}/{name}", [content.encode() if isinstance(content, str) else content])

    def names(self, folder: str) -> list[str]:
        store, path = filesystem(self.uri), f"{self.uri}/{folder}"
        with storage_errors(f"read {path}"):
            return [name.rpartition("/")[2] for name in store.ls(path, detail=False)] if store.exists(path) else []

    def record(self, run: Run, position: int = 0) -> None:
        """The records of earlier configs stay, and so do their episodes."""
        content = {"format": FORMAT, "position": position, **asdict(run)}
        name = digest(run.group, run.labels, run.keys, *filter(None, [run.source]))[:16]
        self.write(f"runs/{name}.json", json.dumps(content, indent=1))

    def runs(self) -> list[Run]:
        """The current ones: of a grid, those of its last sweep; and of runs that repeat each other, the last."""
        records = [self._run(name) for name in self.names("runs") if name.endswith(".json")]
        if not records:
            raise DrpixelError(f"{self.uri} holds no runs; make one with `drpixel eval` or `drpixel sweep`.")
        runs = [run for _, run in sorted(records, key=lambda record: (record[1].started, record[0]))]
        latest = {run.group: run.started for run in runs}
        current: list[Run] = []
        for run in (run for run in runs if not run.group or run.started == latest[run.group]):
            current = [*(earlier for earlier in current if not _repeats(run, earlier)), run]
        return current

    def read_episodes(self, keys: Collection[str]) -> Iterator[tuple[str, Episode]]:
        for key, error, text in self.episodes.read(keys):
            ranking, _, trajectory = text.partition("\n")
            places = json.loads(ranking)
            yield (
                key,
                Episode(
                    places and [(doc, page) for doc, page in places],
                    Trajectory.from_json(trajectory) if trajectory else None,
                    error,
                ),
            )

    def read_verdicts(self) -> dict[str, Verdict]:
        return {key: _VERDICT.validate_json(text) for key, _, text in self.verdicts.read()}

    def _run(self, name: str) -> tuple[int, Run]:
        path = f"{self.uri}/runs/{name}"
        with storage_errors(f"read {path}"):
            content: dict[str, Any] = json.loads(filesystem(path).cat_file(path))
            require_format(path, content.get("format", 0), FORMAT)
            return content.get("position", 0), _RUN.validate_python(content)


def _repeats(run: Run, earlier: Run) -> bool:
    """Whether it asks the same of the same corpus. A format 1 record may not say where its questions were."""
    same_questions = earlier.source in ("", run.source) or earlier.questions == run.questions
    same_corpus = earlier.corpus == run.corpus or earlier.corpus_version == run.corpus_version
    return earlier.labels == run.labels and same_questions and same_corpus


def episode_row(key: str, episode: Episode) -> tuple[str, str, str]:
    """Its record is two lines of JSON: the ranking, and the trajectory."""
    return (
        key,
        episode.error,
        f"{json.dumps(episode.ranking)}\n{episode.trajectory.to_json() if episode.trajectory else ''}",
    )


def verdict_key(grader: str, case: Case) -> str:
    """The same answer gets the same verdict in every run, which keeps a judge's noise out of their differences."""
    return digest(grader, asdict(case))


def verdict_row(key: str, verdict: Verdict) -> tuple[str, str, str]:
    return key, verdict.error, _VERDICT.dump_json(verdict).decode()
