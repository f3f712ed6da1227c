"""Runs drpixel as users do."""

import json
import os
import shutil
import subprocess
import sys

import pytest

DRPIXEL = [sys.executable, "-m", "drpixel"]


def drpixel(*arguments, status=0, **options):
    done = subprocess.run([*DRPIXEL, *map(str, arguments)], capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def drpixel_json(*arguments, **options):
    return json.loads(drpixel(*arguments, "--json", **options).stdout)


def program(name):
    """Its path. Without it a test skips, but fails in CI, which installs every program."""
    path = shutil.which(name)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return path
