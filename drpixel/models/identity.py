"""Tells one model, or one set of weights, from another, so that stored work can be keyed by it."""

import json
import re
from dataclasses import asdict
from pathlib import Path
from typing import Any

from drpixel.config.chat import ChatSettings
from drpixel.config.settings import Settings
from drpixel.storage import filesystem, is_remote, storage_errors

# These change how fast a reply comes, but not the reply. The rubric is keyed by its text.
_IGNORED_SETTINGS = ("api_key_env", "retries", "timeout_seconds", "rubric")


def model_identity(settings: ChatSettings) -> list[object]:
    """The settings and weight files of a chat model that could change its replies."""
    files = [model_stamp(name) for name in (settings.model, settings.adapter) if name and not settings.base_url]
    return [{name: value for name, value in recorded(settings).items() if name not in _IGNORED_SETTINGS}, files]


def recorded(settings: Settings | ChatSettings) -> dict[str, Any]:
    """Settings as they are stored: without a password that a URL may carry."""
    return json.loads(re.sub(r'(?<=://)[^/"@\s]+@', "", json.dumps(asdict(settings))))


def model_stamp(name: str) -> object:
    """Identifies a model by its files if it is a folder, else by name. Training again reuses a folder's name."""
    if is_remote(name):
        with storage_errors(f"read {name}"):
            return [filesystem(name).ukey(file) for file in sorted(filesystem(name).find(name))]
    if not (folder := Path(name).expanduser()).is_dir():
        return name
    files = sorted(file for file in folder.iterdir() if file.is_file())
    return [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
