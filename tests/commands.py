"""Runs drpixel as users do."""

import json
import os
import shutil
import signal
import subprocess
import sys

import psutil
import pytest
from typer.testing import CliRunner

from drpixel.cli import app

DRPIXEL = [sys.executable, "-m", "drpixel"]


def drpixel(*arguments, status=0, **options):
    done = subprocess.run([*DRPIXEL, *map(str, arguments)], capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def drpixel_json(*arguments, **options):
    return json.loads(drpixel(*arguments, "--json", **options).stdout)


def in_process(*arguments):
    """A command's stdout. It shares this process's Ray workers, where a process of its own would start new ones."""
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


def in_process_json(*arguments):
    return json.loads(in_process(*arguments, "--json"))


def interruptible(command, **options):
    """In a process group of its own, as in a terminal. A job in the background would inherit an ignored SIGINT."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        return psutil.Popen(list(map(str, command)), stderr=subprocess.PIPE, start_new_session=True, **options)
    finally:
        signal.signal(signal.SIGINT, before)


def program(name):
    """Its path. Without it a test skips, but fails in CI, which installs every program."""
    path = shutil.which(name)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return path
