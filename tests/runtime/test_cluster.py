from types import SimpleNamespace

import pytest

from drpixel.errors import DrpixelError
from drpixel.runtime.cluster import cluster


def test_a_full_temporary_folder_is_named_before_ray_starts(monkeypatch):
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    monkeypatch.setattr("ray.is_initialized", lambda: False)
    monkeypatch.setattr("shutil.disk_usage", lambda folder: SimpleNamespace(free=0))
    with pytest.raises(DrpixelError, match="is full"), cluster():
        pass
