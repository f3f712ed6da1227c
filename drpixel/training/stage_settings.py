"""The settings that pass from stage to stage: a student must be shown what its trajectories showed."""

from collections.abc import Sequence
from typing import Any

import yaml

from drpixel.config import Settings, load_settings
from drpixel.errors import UsageError
from drpixel.storage import filesystem, storage_errors, write_whole

_FILE = "rollouts.yaml"
_PROTOCOL = ("pages_per_search", "skip_pages_in_view", "require_citation", "count_pages_from")


def protocol_of(settings: Settings) -> dict[str, Any]:
    return {name: getattr(settings.agent, name) for name in _PROTOCOL}


def require_base_model(settings: Settings) -> None:
    """Refuses an adapter: credit is measured with the base model, and training starts a new adapter on it."""
    if adapter := settings.reader.adapter:
        raise UsageError(
            f"The student must be a whole model, but reader.adapter names {adapter}; merge that into the model "
            "and name the result, or start from the base model with --set reader.adapter=null."
        )


def note_settings(folder: str, settings: Settings) -> None:
    noted = {"profile": settings.profile, "reader": {"model": settings.reader.model}, "agent": protocol_of(settings)}
    write_whole(f"{folder}/{_FILE}", [yaml.safe_dump(noted).encode()])


def pass_on(source: str, folder: str) -> None:
    """Copies rollouts.yaml to `folder`, for the next stage to find. A folder with its own rollouts keeps its own."""
    with storage_errors(f"read {source}"):
        own = source == folder or filesystem(folder).exists(f"{folder}/rollouts.lance")
        if not own and filesystem(source).exists(path := f"{source}/{_FILE}"):
            write_whole(f"{folder}/{_FILE}", [filesystem(path).cat_file(path)])


def inherited_settings(folder: str, config: Sequence[str], overrides: Sequence[str]) -> Settings:
    with storage_errors(f"read {folder}"):
        noted = filesystem(folder).exists(path := f"{folder}/{_FILE}")
        return load_settings(config, overrides, remembered=noted and yaml.safe_load(filesystem(path).cat_file(path)))
