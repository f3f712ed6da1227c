"""A folder of results: a record for each run, and tables of episodes and verdicts that only ever grow."""

import json
import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from pydantic import TypeAdapter

from drpixel.agent import Trajectory
from drpixel.errors import DrpixelError, require_format
from drpixel.evaluation.judge import Case, Verdict
from drpixel.evaluation.ranking_metrics import Place
from drpixel.evaluation.run_record import Run
from drpixel.runtime.ledger import Ledger, digest
from drpixel.storage import absolute, filesystem, storage_errors, write_whole

FORMAT = 1

_RUN, VERDICT = TypeAdapter(Run), TypeAdapter(Verdict)


@dataclass(frozen=True)
class Episode:
    ranking: Sequence[Place] | None = None  # for the question itself as the query
    trajectory: Trajectory | None = None
    error: str = ""  # an outage, after which it is tried again

    def to_record(self) -> str:
        """Two lines of JSON: the ranking, and the trajectory."""
        return f"{json.dumps(self.ranking)}\n{self.trajectory.to_json() if self.trajectory else ''}"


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

    def record(self, runs: Sequence[Run]) -> None:
        """Writes each run's record under runs/. The records of earlier configs stay, and so do their episodes."""
        for position, run in enumerate(runs):
            content = {"format": FORMAT, "position": position, **asdict(run)}
            name = digest(run.group, run.labels, run.keys, *filter(None, [run.source]))[:16]
            self.write(f"runs/{name}.json", json.dumps(content, indent=1))

    def runs(self) -> list[Run]:
        """Reads the current runs: of a grid, those of its last sweep; and of runs that repeat each other, the last."""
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
            ranked = places and [(doc, page) for doc, page in places]
            yield key, Episode(ranked, Trajectory.from_json(trajectory) if trajectory else None, error)

    def read_verdicts(self) -> dict[str, Verdict]:
        return {key: VERDICT.validate_json(text) for key, _, text in self.verdicts.read()}

    def _run(self, name: str) -> tuple[int, Run]:
        path = f"{self.uri}/runs/{name}"
        with storage_errors(f"read {path}"):
            content: dict[str, Any] = json.loads(filesystem(path).cat_file(path))
            require_format(path, content.get("format", 0), FORMAT)
            return content.get("position", 0), _RUN.validate_python(content)


def _repeats(run: Run, earlier: Run) -> bool:
    """Whether two runs have the same labels, questions and corpus. An older record may have no `source`."""
    same_questions = earlier.source in ("", run.source) or earlier.questions == run.questions
    same_corpus = earlier.corpus == run.corpus or earlier.corpus_version == run.corpus_version
    return earlier.labels == run.labels and same_questions and same_corpus


def verdict_key(grader: str, case: Case) -> str:
    """The key of a stored verdict. It names no run, which keeps a judge's noise out of differences between runs."""
    return digest(grader, asdict(case))
