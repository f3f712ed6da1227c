"""The command line: argument parsing and printing. Commands import their work late, to start quickly."""

import logging
import os
import sys

import typer

from drpixel.cli import arxiv_and_import, ask, corpus, evaluate, questions, serve, train
from drpixel.cli.printing import err, plain
from drpixel.errors import DrpixelError, UsageError, first_line

app = typer.Typer(
    help="Page-native deep research: search and read PDFs as page images.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in (ask, corpus, arxiv_and_import, evaluate, questions, train, serve):
    app.add_typer(module.app)


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        err.print(plain(record.getMessage()), style="dim")


def main() -> None:
    os.environ.setdefault("LANCE_LOG", "error")
    os.environ["RAY_ENABLE_AUTO_CONNECT"] = "0"  # or a late thread of Ray's could start a cluster with its defaults
    log = logging.getLogger("drpixel")
    log.addHandler(_Notices())
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        app(prog_name="drpixel")
    except DrpixelError as error:
        err.print(plain(error), style="red")
        sys.exit(2 if isinstance(error, UsageError) else 1)
    except OSError as error:  # such as a full disk under the temporary folder
        place = f" at {error.filename}" if error.filename else ""
        err.print(plain(f"The system refused{place}: {error.strerror or first_line(error)}."), style="red")
        sys.exit(1)
