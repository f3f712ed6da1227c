"""The options that several commands share, in groups that a command takes as one parameter."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass, replace
from functools import wraps
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from drpixel.config import Settings
    from drpixel.corpus.store import Corpus

JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON value and nothing else.")]
OutOption = Annotated[str, typer.Option("--out", metavar="DIR", help="Where results go. The same one resumes.")]
LimitOption = Annotated[int | None, typer.Option("--limit", metavar="N", min=1, help="Only the first N questions.")]

StudentOption = Annotated[str | None, typer.Option("--model", metavar="NAME", help="The student. Default: the reader.")]
DocOption = Annotated[list[str] | None, typer.Option("--doc", metavar="ID", help="Only in this document.")]


@dataclass(frozen=True)
class SettingsOptions:
    config: Annotated[
        list[str] | None, typer.Option(metavar="NAME|FILE", help="A profile (cpu, gpu, paper) or a YAML file.")
    ] = None
    overrides: Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="One setting.")] = None

    def load(self, *stronger: str) -> Settings:
        from drpixel.config import load_settings

        return load_settings(self.config or (), [*(self.overrides or ()), *stronger])


@dataclass(frozen=True)
class CorpusOptions(SettingsOptions):
    corpus: Annotated[
        str | None, typer.Option(help="A path or s3:// URI. Default: $DRPIXEL_CORPUS, else ./corpus.")
    ] = None

    def open(self, *stronger: str) -> tuple[Corpus, Settings]:
        from drpixel.api import open_corpus

        return open_corpus(self.corpus, self.config, [*(self.overrides or ()), *stronger])


@dataclass(frozen=True)
class ModelOptions:
    model: Annotated[str | None, typer.Option(metavar="NAME", help="The chat model that does this work.")] = None
    base_url: Annotated[
        str | None, typer.Option(metavar="URL", help="An OpenAI-compatible endpoint. Pages are sent to it.")
    ] = None
    api_key_env: Annotated[
        str | None, typer.Option(metavar="NAME", help="The environment variable with the key of that endpoint.")
    ] = None

    def over[Given: SettingsOptions](self, given: Given, role: str = "reader") -> Given:
        """Returns `given` with these options added as overrides of that role's settings."""
        from drpixel.config import with_model

        return replace(given, overrides=with_model(given.overrides, self.model, self.base_url, self.api_key_env, role))


def command(app: typer.Typer, name: str | None = None) -> Callable[[Callable[..., None]], None]:
    """Registers a command. Each field of a parameter that is one of the groups above becomes an option."""

    def register(function: Callable[..., None]) -> None:
        own = inspect.signature(function).parameters
        groups: dict[str, Any] = {key: one.annotation for key, one in own.items() if is_dataclass(one.annotation)}
        shared = {key: inspect.signature(group).parameters for key, group in groups.items()}
        parameters = [one for key, one in own.items() if key not in groups]
        parameters += [one for fields in shared.values() for one in fields.values()]

        @wraps(function)
        def run(**given: Any) -> None:
            grouped = {key: group(*map(given.pop, shared[key])) for key, group in groups.items()}
            function(**given, **grouped)

        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {one.name: one.annotation for one in parameters}
        app.command(name)(run)

    return register
