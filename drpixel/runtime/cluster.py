"""Joins the Ray cluster that RAY_ADDRESS names, or starts a private one that talks only to loopback."""

import logging
import os
import secrets
import shutil
import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import Any

from drpixel.errors import DrpixelError, first_line
from drpixel.runtime import ray_internals
from drpixel.runtime.allocator import KEEP_FREED_MEMORY

CORES_PER_MODEL = 8  # torch gains little from more, and each copy of a model costs its memory
_MIN_FREE_DISK = 10 << 20  # bytes
_LOCAL = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on every system, this binds Ray to loopback
    "RAY_enable_worker_prestart": "0",  # those would have Ray's home, and never be used
    "RAY_task_events_report_interval_ms": "0",  # these two feed only the dashboard, which is off
    "RAY_enable_metrics_collection": "0",
    **KEEP_FREED_MEMORY,
    "RAY_AUTH_MODE": "token",  # other users of the machine can reach loopback
}


@contextmanager
def cluster() -> Iterator[None]:
    """Starts or joins Ray for the block. A connection or cluster that was there before is left as it is."""
    import ray

    with ExitStack() as stack:
        if not ray.is_initialized():
            stack.enter_context(_join(address) if (address := _address()) else _started())
        yield


def cores() -> int:
    """The cores that this process may use, a container's limit included."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, min(allowed, ray_internals.cpu_limit()))


def capacity() -> tuple[int, int]:
    """The connected cluster's CPUs and CUDA GPUs. Ray counts an Apple GPU too, which needs no reserving."""
    import ray

    resources = ray.cluster_resources()
    gpus = 0 if sys.platform == "darwin" and is_private() else int(resources.get("GPU", 0))
    return max(1, int(resources.get("CPU", 0))), gpus


def is_private() -> bool:
    """Whether the connected cluster is on loopback, so that no other machine can join it."""
    import ray

    return ray.util.get_node_ip_address() == "127.0.0.1"


def has_gpu() -> bool:
    """Whether Ray has a CUDA device, or would have. Starts no cluster."""
    import ray

    if ray.is_initialized() or _address():
        with cluster():
            return capacity()[1] > 0
    return ray_internals.sees_cuda()


def _address() -> str | None:
    address = os.environ.get("RAY_ADDRESS")
    return None if address == "local" else address


def _join(address: str) -> AbstractContextManager[None]:
    try:
        return _connect(address=address)
    except ConnectionError as error:
        raise DrpixelError(f"No Ray cluster answers at RAY_ADDRESS={address}: {first_line(error)}.") from error


@contextmanager
def _started() -> Iterator[None]:
    _require_disk_space()
    real_home = str(Path.home())
    with ExitStack() as stack:
        stack.callback(ray_internals.reread_environment)
        stack.enter_context(_environment(**_LOCAL, RAY_AUTH_TOKEN=secrets.token_hex(32)))
        ray_internals.reread_environment()
        stack.enter_context(ray_internals.on_loopback())
        # Even with usage statistics off, Ray asks the cloud metadata addresses who hosts it, unless it finds
        # this file in its home. So it gets a home of its own, and only its workers get the user's.
        home = stack.enter_context(tempfile.TemporaryDirectory(prefix="drpixel-ray-"))
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        with ray_internals.bare_start(), _environment(HOME=home):
            connection = _connect(
                address="local",
                num_cpus=cores() + 1,  # one to spare, as Ray Data waits forever if actors hold them all
                include_dashboard=False,
                runtime_env={"env_vars": {"HOME": real_home}},
            )
            stack.enter_context(connection)
        yield


def _require_disk_space() -> None:
    """Fails if the disk for Ray's logs is full. Ray itself would wait half a minute and then name no cause."""
    (folder := ray_internals.temp_folder()).mkdir(parents=True, exist_ok=True)
    if shutil.disk_usage(folder).free < _MIN_FREE_DISK:
        raise DrpixelError(f"The disk under {folder} is full, and Ray keeps its logs there; free it, or set $TMPDIR.")


def _connect(**options: Any) -> Any:
    import ray

    ray_internals.prepare_driver()
    # Ray's core would print an error about a harmless thing for each pool of actors. Told not to, it prints that.
    with warnings.catch_warnings(), _environment(RAY_BACKEND_LOG_LEVEL="fatal"), _muted_stderr():
        warnings.filterwarnings("ignore", "lance is not fork-safe")  # Ray forks only to run another program
        return ray.init(log_to_driver=False, logging_level=logging.ERROR, **options)


@contextmanager
def _muted_stderr() -> Iterator[None]:
    with open(os.dup(2), "wb") as real, open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(real.fileno(), 2)


@contextmanager
def _environment(**variables: str) -> Iterator[None]:
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(before)
