"""Loads settings by merging profiles, files and overrides into the typed defaults."""

import difflib
import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, cast

import yaml
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import ConfigAttributeError, ConfigKeyError, OmegaConfBaseException

from drpixel.config.settings import Settings
from drpixel.errors import UsageError, first_line
from drpixel.storage import local_copy

PROFILES = ("cpu", "gpu", "paper")
CONFIGS = Path(__file__).parent.parent / "configs"
_ADDRESSES = {"reader": "base_url", "judge": "base_url", "teacher": "base_url", "remote": "url"}


def load_settings(
    config: Sequence[str | Path] = (),
    overrides: Sequence[str] = (),
    *,
    remembered: Mapping[str, Any] | None = None,
    profile: str = "cpu",
) -> Settings:
    """From weakest to strongest: the profile, $DRPIXEL_CONFIG, how the corpus was built, `config`, `overrides`.

    `profile` applies where no layer names one.
    """
    from_environment = [_read(path)] if (path := os.environ.get("DRPIXEL_CONFIG")) else []
    built = [OmegaConf.create(dict(remembered))] if remembered else []
    given = [_read(name) for name in config] + [_parse(override) for override in overrides]
    for layer in from_environment + built + given:
        profile = layer.get("profile", profile)
    if profile not in PROFILES:
        raise UsageError(f"There is no profile {profile!r}; choose one of {', '.join(PROFILES)}.")
    if built and built[0].profile != profile:
        built = []  # the user asks for another way to build, which the old one must not cover up
    layers = [_read(CONFIGS / f"{profile}.yaml"), *from_environment, *built, *given]
    try:
        unset_keys = _unset_stale_api_keys(layers, files=len(layers) - len(overrides))
        merged = OmegaConf.merge(OmegaConf.structured(Settings), *layers, *unset_keys, {"profile": profile})
        return cast(Settings, OmegaConf.to_object(merged))
    except (ConfigKeyError, ConfigAttributeError) as error:
        key = str(error.full_key)
        raise UsageError(f"There is no setting {key!r}; the nearest is {_nearest(key)!r}.") from None
    except OmegaConfBaseException as error:
        raise UsageError(f"The setting {error.full_key or 'given'} is wrong: {first_line(error)}.") from None


def with_model(
    overrides: Sequence[str] | None,
    model: str | None,
    base_url: str | None,
    api_key_env: str | None = None,
    role: str = "reader",
) -> list[str]:
    """Adds --model, --base-url and --api-key-env to `overrides`, as the settings that they stand for."""
    given = {"model": model, "base_url": base_url, "api_key_env": api_key_env}
    quoted = {name: json.dumps(value.replace("${", r"\${")) for name, value in given.items() if value is not None}
    served = [f"{role}.adapter=null"] if base_url else []  # an endpoint knows an adapter as one of its models
    return [*served, *(overrides or ()), *(f"{role}.{name}={value}" for name, value in quoted.items())]


def _unset_stale_api_keys(layers: Sequence[DictConfig], files: int) -> Iterator[dict[str, Any]]:
    """Layers that unset a key which was named for one host, where a stronger layer names another host.

    The first `files` layers each stand alone. The rest are single overrides, which count as one layer until
    they set the address again.
    """
    for section, field in _ADDRESSES.items():
        host = keys_host = None  # the current one, and the one that the key was named with
        named: dict[str, Any] = {}
        for place, layer in enumerate(layers):
            own = cast(dict[str, Any], OmegaConf.to_container(layer, resolve=False)).get(section)
            own = own if isinstance(own, dict) else {}
            if place <= files or (field in own and field in named):
                named = {}
            named |= own
            if field in own:
                host = re.sub(r"(?<=[^/])/(?!/).*", "", str(own[field])).lower()
            if "api_key_env" in named:
                keys_host = host if field in named else None
        if keys_host not in (None, host):
            yield {section: {"api_key_env": None}}


def _read(name: str | Path) -> DictConfig:
    if name in PROFILES:
        return OmegaConf.create({"profile": name})
    try:
        content = yaml.safe_load(local_copy(name).read_bytes()) or {}
    except OSError as error:
        raise UsageError(
            f"{name} is neither a profile ({', '.join(PROFILES)}) nor a readable file: {error.strerror}."
        ) from None
    except yaml.YAMLError as error:
        raise UsageError(f"{name} is not valid YAML: {' '.join(str(error).split())}.") from None
    if not isinstance(content, dict):
        raise UsageError(f"{name} must hold `key: value` settings.")
    try:
        return OmegaConf.create(content)
    except OmegaConfBaseException as error:
        raise UsageError(f"In {name}, {error.full_key} is not valid ({first_line(error)}); quote it.") from None


def _parse(override: str) -> DictConfig:
    if "=" not in override:
        raise UsageError(f"--set takes key=value, not {override!r}.")
    try:
        return OmegaConf.from_dotlist([override])
    except (yaml.YAMLError, OmegaConfBaseException) as error:
        raise UsageError(f"--set {override} is not valid ({first_line(error)}); quote the value.") from None


def _nearest(key: str) -> str:
    known = list(_keys(asdict(Settings())))
    same_name = [name for name in known if name.endswith(f".{key.rpartition('.')[2]}")]
    return difflib.get_close_matches(key, same_name or known, n=1, cutoff=0)[0]


def _keys(tree: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for name, value in tree.items():
        yield prefix + name
        if isinstance(value, dict):
            yield from _keys(value, f"{prefix}{name}.")
