"""Reads a sweep's YAML grid, and expands it into a request for each run."""

import difflib
import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import yaml

from drpixel.config.loading import CONFIGS, PROFILES
from drpixel.errors import UsageError
from drpixel.evaluation.planning import Request
from drpixel.storage import is_remote

GRIDS = CONFIGS / "sweeps"

_KEYS = ("questions", "corpus", "config", "retrieval_only", "set", "axes", "exclude")
_LABELS = {
    "eval.setting": "setting",
    "eval.seed": "seed",
    "eval.corpus_size": "corpus_size",
    "reader.model": "model",
    "questions": "benchmark",
}


def read_grid(grid: str, given: Request) -> list[Request]:
    """Expands a grid into requests. `given`, from the command line, overrides it and drops the axes that it fixes."""
    path = Path(grid).expanduser() if Path(grid).expanduser().is_file() else GRIDS / f"{grid}.yaml"
    content = _load_yaml(grid, path)
    fixed = {override.partition("=")[0] for override in given.overrides}
    fixed |= {name for name in ("questions", "corpus") if getattr(given, name)}
    axes = {name: _levels(grid, name, values) for name, values in content.get("axes", {}).items()}
    common = {name: content[name] for name in _KEYS[:4] if name in content} | dict(_flat(content.get("set", {})))
    for name in [name for name, levels in axes.items() if _is_fixed(list(levels.values()), fixed)]:
        first, *others = axes.pop(name).values()
        common |= {key: value for key, value in first.items() if all((key, value) in one.items() for one in others)}
    requests = []
    for cell in product(*(levels.items() for levels in axes.values())):
        named = {name: label for name, (label, _) in zip(axes, cell, strict=True)}
        if not any(_excludes(rule, named) for rule in content.get("exclude", ())):
            values = common | {key: value for _, level in cell for key, value in level.items()}
            labels = {_LABELS.get(name, name): label for name, label in named.items()}
            requests.append(_request(values, replace(given, labels=labels), path.parent))
    if not requests:
        raise UsageError(f"The grid {grid} excludes all of its runs.")
    if not all(request.questions for request in requests):
        raise UsageError(f"The grid {grid} names no questions; give them with --questions.")
    return requests


def _is_fixed(levels: list[dict[str, Any]], fixed: set[str]) -> bool:
    """Whether the command line fixes an axis: it sets a value that the axis varies, or makes all its levels alike."""
    named = {key for key in fixed if not key.endswith(("corpus", "base_url")) and all(key in one for one in levels)}
    rests = [{key: level[key] for key in level.keys() - fixed} for level in levels]
    alike = rests != levels and rests.count(rests[0]) == len(rests)
    return alike or any(level[key] != levels[0][key] for key in named for level in levels)


def _load_yaml(grid: str, path: Path) -> dict[str, Any]:
    try:
        content = yaml.safe_load(path.read_bytes())
    except OSError:
        names = ", ".join(sorted(file.stem for file in GRIDS.glob("*.yaml")))
        raise UsageError(f"{grid} is neither a readable file nor one of the grids {names}.") from None
    except yaml.YAMLError as error:
        raise UsageError(f"{grid} is not valid YAML: {' '.join(str(error).split())}.") from None
    if not isinstance(content, dict):
        raise UsageError(f"{grid} must hold `key: value` entries, such as `axes`.")
    for key in content.keys() - set(_KEYS):
        nearest = difflib.get_close_matches(str(key), _KEYS, n=1, cutoff=0)[0]
        raise UsageError(f"A grid has no entry {key!r}; the nearest is {nearest!r}.")
    rules = content.get("exclude", [])
    if not isinstance(rules, list) or not all(
        isinstance(part, dict) for part in (*rules, *(content.get(key, {}) for key in ("set", "axes")))
    ):
        raise UsageError(f"In {grid}, `set`, `axes` and each item of `exclude` must hold `key: value` entries.")
    for name in {name for rule in rules for name in rule} - content.get("axes", {}).keys():
        raise UsageError(f"{grid} excludes by {name!r}, which is not one of its axes.")
    return content


def _levels(grid: str, axis: str, values: Any) -> dict[str, dict[str, Any]]:
    """An axis's settings by label. An axis lists one setting's values, or gives settings for each of its labels."""
    if values and isinstance(values, list):
        return {_label(value): {axis: value} for value in values}
    if values and isinstance(values, dict) and all(isinstance(level, dict | None) for level in values.values()):
        return {_label(label): dict(_flat(level or {})) for label, level in values.items()}
    raise UsageError(
        f"The axis {axis} of {grid} must list a setting's values, or give settings for each of its labels."
    )


def _label(value: Any) -> str:
    return "all" if value is None else str(value)


def _excludes(rule: Mapping[str, Any], named: Mapping[str, str]) -> bool:
    listed = {name: value if isinstance(value, list) else [value] for name, value in rule.items()}
    return all(named.get(name, "") in map(_label, values) for name, values in listed.items())


def _flat(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in tree.items():
        if value and isinstance(value, dict):
            yield from _flat(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def _request(values: dict[str, Any], given: Request, folder: Path) -> Request:
    questions, corpus = (_resolve(folder, values.pop(name, "")) for name in ("questions", "corpus"))
    layers = values.pop("config", [])
    return Request(
        given.questions or questions,
        given.corpus or corpus or None,
        [*(_resolve(folder, layer) for layer in (layers if isinstance(layers, list) else [layers])), *given.config],
        retrieval_only=bool(values.pop("retrieval_only", False)) or given.retrieval_only,
        overrides=[*(f"{key}={json.dumps(value, default=str)}" for key, value in values.items()), *given.overrides],
        labels=given.labels,
    )


def _resolve(folder: Path, value: Any) -> str:
    """Resolves a relative path from the grid's folder if it exists there. Any other name stays as it is."""
    name = str(value or "")
    is_beside = name and name not in PROFILES and not is_remote(name) and (folder / name).exists()
    return str(folder / name) if is_beside else name
