"""Commands that serve a corpus."""

import signal
import time
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer

from drpixel.cli.options import CorpusOptions, ModelOptions, command
from drpixel.cli.printing import out, plain

if TYPE_CHECKING:
    from drpixel.config import Settings
    from drpixel.corpus.store import Corpus

app = typer.Typer()


@command(app)
def serve(
    chat: ModelOptions,
    given: CorpusOptions,
    host: Annotated[str, typer.Option(help="Any address but loopback needs a key in $DRPIXEL_API_KEY.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 8765,
) -> None:
    """Serve the web page, the HTTP API, a chat API and MCP."""
    opened = _open(chat, given)
    from drpixel.service.launch import serving

    with suppress(KeyboardInterrupt), serving(*opened, host, port) as url:
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # after Ray has set its own
        out.print(plain(f"Serving {opened[0].uri} at {url}"), style="bold")
        while True:
            time.sleep(3600)


@command(app)
def mcp(chat: ModelOptions, given: CorpusOptions) -> None:
    """Serve search, open_page and ask to an MCP client on stdio."""
    from drpixel.service.backend import LocalBackend
    from drpixel.service.mcp_tools import mcp_server

    signal.signal(signal.SIGINT, signal.SIG_DFL)  # the SDK would first wait for another line of input
    mcp_server(LocalBackend(*_open(chat, given))).run("stdio")


def _open(chat: ModelOptions, given: CorpusOptions) -> tuple[Corpus, Settings]:
    engine = ["service.engine=endpoint"] if chat.base_url else []  # whatever the profile would run
    return chat.over(given).open(*engine)
