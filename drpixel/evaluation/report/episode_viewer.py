"""Writes the files of the HTML report's episode viewer, which loads them on demand and needs no server."""

import base64
import json
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

from drpixel.agent import View
from drpixel.agent.summary import headline
from drpixel.corpus.snapshot import Snapshot
from drpixel.corpus.store import Corpus
from drpixel.errors import NotFound
from drpixel.evaluation.results_folder import Episode, Results
from drpixel.evaluation.scores import Outcome, Scored
from drpixel.runtime.ledger import digest

FOLDER = "report_files"
SHARD = 100  # episodes in a file
_RANKED = 5  # pages shown of a run that only searches


class Pages:
    """Copies page images into the report, once each. Files are named by content, so edited documents get new ones."""

    def __init__(self, results: Results, copy: bool) -> None:
        self._results, self._copy = results, copy
        self._present = set(results.names(f"{FOLDER}/pages"))
        self._snapshot = cache(lambda uri: Snapshot(Corpus(uri)) if Corpus(uri).exists() else None)

    def file(self, corpus: str, doc: str, page: int, content: str | None) -> str:
        """Copies a page and returns its path, or "" if it is gone. `content` picks the version, if not the latest."""
        snapshot = self._snapshot(corpus) if self._copy and corpus else None
        try:
            now = snapshot.document(doc).content if snapshot else None
        except NotFound:
            now = None
        name = f"{digest(doc, now if content is None else content)[:20]}-{page}.png"
        if name not in self._present and snapshot and now is not None and content in (None, now):
            try:
                [image] = snapshot.page_images([(doc, page)])
            except NotFound:
                return ""
            self._results.write(f"{FOLDER}/pages/{name}", image)
            self._present.add(name)
        return f"{FOLDER}/pages/{name}" if name in self._present else ""


def write_episodes(results: Results, scored: Sequence[Scored], *, pages: bool) -> None:
    copies = Pages(results, pages)
    for number, one in enumerate(scored):
        rows = [
            [outcome.question.id, outcome.question.question, outcome.answer, _mark(outcome)] for outcome in one.outcomes
        ]
        _write_script(results, f"run-{number}", rows)
        for start in range(0, len(one.outcomes), SHARD):
            outcomes = one.outcomes[start : start + SHARD]
            episodes = dict(results.read_episodes({outcome.key for outcome in outcomes}))
            shard = [_detail(outcome, episodes[outcome.key], one, copies) for outcome in outcomes]
            _write_script(results, f"run-{number}-{start // SHARD}", shard)


def _write_script(results: Results, name: str, value: Any) -> None:
    """Writes data as a script, since a page that is opened as a file may load scripts but not fetch data."""
    results.write(f"{FOLDER}/{name}.js", f"arrived({json.dumps(name)}, {json.dumps(value)});\n")


def _mark(outcome: Outcome) -> str:
    if outcome.error:
        return "failed"
    score = outcome.measures.get("accuracy" if outcome.status else "hit@5")
    return "ungraded" if score is None else {0.0: "wrong", 1.0: "right"}.get(score[0], "partial")


def _detail(outcome: Outcome, episode: Episode, scored: Scored, copies: Pages) -> dict[str, Any]:
    question, trajectory = outcome.question, episode.trajectory

    def shown(doc: str, page: int, content: str | None = None, **more: Any) -> dict[str, Any]:
        gold = any(item.covers(doc, page) for item in question.evidence)
        file = copies.file(scored.run.corpus, doc, page, content)
        return {"doc": doc, "page": page, "gold": gold, "file": file, **more}

    def views(found: Iterable[View]) -> list[dict[str, Any]]:
        return [shown(view.doc, view.page, view.content, id=view.id, box=view.box, text=view.text) for view in found]

    steps: list[dict[str, Any]] = []
    if trajectory and trajectory.given:
        steps.append({"action": "Given", "views": views(trajectory.given)})
    for step in trajectory.steps if trajectory else ():
        note = " ".join(filter(None, (step.result.note if step.result else "", step.notice)))
        seen = views(step.result.views if step.result else ())
        steps.append({"thought": step.thought, "action": headline(step), "note": note, "views": seen})
    if not trajectory:
        steps.append({"action": "Search", "views": [shown(*place) for place in (episode.ranking or ())[:_RANKED]]})
    return {
        "gold": question.answer or (json.dumps(question.check, ensure_ascii=False) if question.check else ""),
        "evidence": ", ".join(item.doc + (f" p. {item.page}" if item.page else "") for item in question.evidence),
        "status": outcome.error or outcome.status,
        "image": trajectory and trajectory.image and base64.b64encode(trajectory.image).decode(),
        "steps": steps,
    }
