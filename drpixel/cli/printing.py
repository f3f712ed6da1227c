"""Prints results, failures and progress."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

from rich.console import Console

RETRIED = "Failed, to be tried again by the next run"

out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
err = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: object) -> str:
    """Text from a PDF, a file name or a model, without the characters that would steer a terminal."""
    return _CONTROL.sub("\ufffd", str(text))


def print_json(value: Any) -> None:
    sys.stdout.write(json.dumps(value, default=asdict, indent=2) + "\n")


def print_tokens(role: str, used: int, projected: int) -> None:
    if used:
        whole = f"; all the questions would take about {projected:,}" if projected > used else ""
        err.print(f"The {role} has used {used:,} tokens{whole}.", style="dim")


def list_reasons(heading: str, items: Iterable[dict[str, str]]) -> None:
    """Prints a warning line for each reason, with the ids of the items that it applies to."""
    ids: dict[str, dict[str, None]] = {}
    for item in items:
        ids.setdefault(item["reason"], {})[item["id"]] = None
    for reason, named in ids.items():
        err.print(plain(f"{heading}: {', '.join(named)}. {reason}"), style="yellow")


@contextmanager
def progress_bar(unit: str, *, in_logs: bool = True) -> Iterator[Callable[[int, int], None]]:
    """Yields a function of (done, total). Shows a bar on a terminal, else with `in_logs` a line now and then."""
    from rich import progress

    bar = progress.Progress(
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        unit,
        progress.TimeRemainingColumn(),
        "left",
        console=err,
        transient=True,
        redirect_stdout=False,
        refresh_per_second=2,
        speed_estimate_period=300,
        disable=not err.is_terminal,
    )
    task_id = bar.add_task(unit, total=None, visible=False)
    logged = 0.0

    def update(done: int, total: int) -> None:
        nonlocal logged
        bar.update(task_id, completed=done, total=total, visible=True)
        task = bar.tasks[0]
        if done == total:
            bar.live.stop()
        elif err.is_terminal:
            bar.start()
        if in_logs and not err.is_terminal and (done == total or (task.elapsed or 0) > logged + 10):
            logged = task.elapsed or 0
            left = f", {task.time_remaining:.0f} s left" if task.time_remaining else ""
            err.print(f"{done}/{total} {unit}{left}")

    try:
        yield update
    finally:
        bar.live.stop()
