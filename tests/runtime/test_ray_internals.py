import re
from pathlib import Path
from pkgutil import resolve_name

import pytest

from drpixel.runtime import ray_internals


@pytest.mark.parametrize("name", ray_internals.NAMES.values())
def test_ray_still_has_each_private_name(name):
    try:
        resolve_name(name)
    except ImportError, AttributeError:
        pytest.fail(f"This Ray has no {name}; update drpixel/runtime/ray_internals.py.")


def test_no_other_source_file_reaches_into_ray():
    files = Path(ray_internals.__file__).parent.parent.rglob("*.py")
    assert [file.name for file in files if re.search(r"\bray(\.\w+)*\._|unittest", file.read_text())] == [
        "ray_internals.py"
    ]
