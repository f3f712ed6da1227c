"""Argument parsing and logging for the scripts in jobs/."""

import argparse
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from drpixel.errors import DrpixelError


def job_parser(description: str | None, *, needs_corpus: bool = False) -> argparse.ArgumentParser:
    """A parser with --corpus, --config and --set. Their values are the arguments of `open_corpus`."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--corpus", required=needs_corpus, help="a place that every node reaches")
    parser.add_argument("--config", action="append", default=[])
    parser.add_argument("--set", action="append", default=[], dest="overrides", metavar="KEY=VALUE")
    return parser


@contextmanager
def job_log() -> Iterator[None]:
    """Sets up logging for a job, and turns a DrpixelError into an exit with its message."""
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("drpixel").setLevel(logging.INFO)
    try:
        yield
    except DrpixelError as error:
        sys.exit(str(error))
