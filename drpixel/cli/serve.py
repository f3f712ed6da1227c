"""Commands that serve a corpus."""

import signal
import time
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer

from drpixel.cli.common import BaseUrlOption, ConfigOption, CorpusOption, KeyOption, ModelOption, SetOption, out, plain

if TYPE_CHECKING:
    from drpixel.config import Settings
    from drpixel.corpus.store import Corpus

app = typer.Typer()


@app.command()
def serve(
    host: Annotated[str, typer.Option(help="Any address but loopback needs a key in $DRPIXEL_API_KEY.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 8765,
    model: ModelOption = None,
    base_url: BaseUrlOption = None,
    api_key_env: KeyOption = None,
    corpus: CorpusOption = None,
    config: ConfigOption = None,
    overrides: SetOption = None,
) -> None:
    """Serve the web page, the HTTP API, a chat API and MCP."""
    opened = _open(corpus, config, overrides, model, base_url, api_key_env)
    from drpixel.service.launch import serving

    with suppress(KeyboardInterrupt), serving(*opened, host, port) as url:
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # after Ray has set its own
        out.print(plain(f"Serving {opened[0].uri} at {url}"), style="bold")
        while True:
            time.sleep(3600)


@app.command()
def mcp(
    model: ModelOption = None,
    base_url: BaseUrlOption = None,
    api_key_env: KeyOption = None,
    corpus: CorpusOption = None,
    config: ConfigOption = None,
    overrides: SetOption = None,
) -> None:
    """Serve search, open_page and ask to an MCP client on stdio."""
    from drpixel.service.backend import LocalBackend
    from drpixel.service.mcp_tools import mcp_server

    signal.signal(signal.SIGINT, signal.SIG_DFL)  # the SDK would first wait for another line of input
    mcp_server(LocalBackend(*_open(corpus, config, overrides, model, base_url, api_key_env))).run("stdio")


def _open(
    corpus: str | None,
    config: list[str] | None,
    overrides: list[str] | None,
    model: str | None,
    base_url: str | None,
    api_key_env: str | None,
) -> tuple[Corpus, Settings]:
    from drpixel import api
    from drpixel.config import with_model

    engine = ["service.engine=endpoint"] if base_url else []  # whatever the profile would run
    return api.open_corpus(corpus, config, [*with_model(overrides, model, base_url, api_key_env), *engine])
