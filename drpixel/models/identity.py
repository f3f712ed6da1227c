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
_PLUMBING = ("api_key_env", "retries", "timeout_seconds", "rubric")


def model_identity(settings: ChatSettings) -> list[object]:
    """All about a chat model that could change its replies."""
    files = [model_stamp(name) for name in (settings.model, settings.adapter) if name and not settings.base_url]
    return [{name: value for name, value in recorded(settings).items() if name not in _PLUMBING}, files]


def recorded(settings: Settings | ChatSettings) -> dict[str, Any]:
    """Settings as they are stored: without a password that a URL may carry."""
    return json.loads(re.sub(r'(?<=://)[^/"@\s]+@', "", json.dumps(asdict(settings))))


def model_stamp(name: str) -> object:
    """Training again writes new weights under the old name, so a model in a folder is known by its files."""
    if is_remote(name):
        with storage_errors(f"read {name}"):
            return [filesystem(name).ukey(file) for file in sorted(filesystem(name).find(name))]
    if not (folder := Path(name).expanduser()).is_dir():
        return name
    files = sorted(file for file in folder.iterdir() if file.is_file())
    return [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
