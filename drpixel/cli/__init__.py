"""The command line: argument parsing and printing. Commands import their work late, to start quickly."""

import logging
import os
import sys

import typer

from drpixel.cli import ask, collect, corpus, evaluate, questions, serve, train
from drpixel.cli.common import err, plain
from drpixel.errors import DrpixelError, UsageError

app = typer.Typer(
    help="Page-native deep research: search and read PDFs as page images.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in (ask, corpus, collect, evaluate, questions, train, serve):
    app.add_typer(module.app)


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        err.print(plain(record.getMessage()), style="dim")


def main() -> None:
    os.environ.setdefault("LANCE_LOG", "error")
    log = logging.getLogger("drpixel")
    log.addHandler(_Notices())
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        app(prog_name="drpixel")
    except DrpixelError as error:
        err.print(plain(error), style="red")
        sys.exit(2 if isinstance(error, UsageError) else 1)
