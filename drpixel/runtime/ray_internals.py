"""Every use of a private name of Ray's. A test looks each one up, so a Ray that has moved one fails plainly."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

NAMES = {
    "auth_token": "ray._raylet:AuthenticationTokenLoader",
    "core_config": "ray._raylet:Config",
    "cpu_count": "ray._private.utils:get_num_cpus",
    "cuda": "ray._private.accelerators:NvidiaGPUAcceleratorManager",
    "defer_interrupt": "ray._private.utils:DeferSigint.create_if_main_thread",
    "temp_folder": "ray._common.utils:get_default_system_temp_dir",
    "node": "ray._private.worker:_global_node",
    "print_news": "ray._private.worker:print_to_stdstream",
    "uv_environment": "ray._private.ray_constants:RAY_ENABLE_UV_RUN_RUNTIME_ENV",
    "open_to_others": "ray._private.ray_constants:ENABLE_RAY_CLUSTER",
    "start_autoscaler": "ray._private.node:Node.start_monitor",
    "start_log_forwarder": "ray._private.node:Node.start_log_monitor",
    "start_usage_reporter": "ray._private.node:Node.start_api_server",
    "gcs": "ray.experimental.internal_kv:internal_kv_get_gcs_client",
    "cluster_status": "ray.core.generated.autoscaler_pb2:GetClusterStatusReply",
    "request_resources": "ray.autoscaler.v2.sdk:request_cluster_resources",
    "first_autoscaler_key": "ray._private.ray_constants:DEBUG_AUTOSCALING_STATUS",
    "fixed_node_type": "ray.autoscaler._private.util:format_readonly_node_type",
    "create_executor": "ray.data:Dataset._create_executor",
    "iterate_bundles": "ray.data:Dataset._build_bundle_iterator",
    "handle_interrupt": "ray.train.torch:TorchTrainer._register_sigint_handler",
    "open_grpc_port": "ray.serve._private.replica:add_port_to_grpc_server",
}


def cpu_limit() -> int:
    """The CPUs that a container allows."""
    return int(_get("cpu_count")(override_docker_cpu_warning=True))


def sees_cuda() -> bool:
    cuda = _get("cuda")
    visible = cuda.get_current_process_visible_accelerator_ids()
    return visible not in ([], ["-1"]) and cuda.get_current_node_num_accelerators() > 0


def temp_folder() -> Path:
    return Path(_get("temp_folder")())


def logs_folder() -> Path:
    return Path(_get("node").get_logs_dir_path())


def prepare_driver() -> None:
    """Keeps news of dead workers off stdout, and `uv run` from making Ray build a second environment."""
    _set("print_news", _do_nothing)
    _set("uv_environment", False)


def reread_environment() -> None:
    """Has Ray's core read its settings and its token again, which it does only when it is imported."""
    _get("core_config").initialize("")
    _get("auth_token").instance().reset_cache()


def on_loopback() -> AbstractContextManager[None]:
    return _replaced(open_to_others=False)


@contextmanager
def bare_start() -> Iterator[None]:
    """Inside, `ray.init` leaves out three processes that it has no options for, and does not swallow Ctrl-C."""
    needless = dict.fromkeys(("start_autoscaler", "start_log_forwarder", "start_usage_reporter"), _do_nothing)
    with _get("defer_interrupt")(), _replaced(**needless):
        yield


@contextmanager
def stoppable_bundles(dataset: Any) -> Iterator[Iterable[Any]]:
    """Iterates over a dataset's results, and stops it on exit. Ray's own iterators cannot stop before a result."""
    executor = _get("create_executor")(dataset)
    try:
        yield _get("iterate_bundles")(dataset, executor)
    finally:
        executor.shutdown(force=True)


@contextmanager
def asking_autoscaler(bundles: list[dict[str, float]]) -> Iterator[Callable[[], bool | None]]:
    """Requests `bundles` for the block, and yields a function that says whether the cluster can grow to them.

    That is None until an autoscaler of version 2 has seen the request. A cluster has one such request at a time,
    so the earlier one is put back afterwards.
    """
    gcs = _get("gcs")()

    def status() -> Any:
        return _get("cluster_status").FromString(gcs.get_cluster_status(timeout_s=10))

    def answer() -> bool | None:
        _get("request_resources")(gcs.address, [{"resources": bundle} for bundle in bundles])
        state = status().autoscaling_state
        if state.last_seen_cluster_resource_state_version <= before.cluster_resource_state_version:
            return None
        refused = _requests(state.infeasible_cluster_resource_constraints)
        return Counter(str(request["resources"]) for request in refused) != Counter(map(str, bundles))

    bundles = [{name: float(amount) for name, amount in bundle.items()} for bundle in bundles]
    before = status().cluster_resource_state
    try:
        yield answer
    finally:
        _get("request_resources")(gcs.address, _requests(before.cluster_resource_constraints))


def _requests(constraints: Iterable[Any]) -> list[dict[str, Any]]:
    groups = (group for constraint in constraints for group in constraint.resource_requests)
    return [{"resources": dict(group.request.resources_bundle)} for group in groups for _ in range(group.count)]


def has_first_autoscaler() -> bool:
    """Whether an autoscaler of version 1 manages the nodes. It does not tell how far the cluster can grow."""
    status = json.loads(_get("gcs")().internal_kv_get(_get("first_autoscaler_key").encode(), None) or "{}")
    types = status.get("autoscaler_report", {}).get("node_type_mapping") or {}
    # It runs on a cluster that was started by hand too, where it only makes up a type for each node.
    return any(kind != _get("fixed_node_type")(node) for node, kind in types.items())


def note_controllers(trainer: Any, controllers: list[Any]) -> None:
    """Collects Ray Train's controllers for the caller to kill on Ctrl-C. Ray's handler takes 15 s, and exits with 0."""
    setattr(trainer, NAMES["handle_interrupt"].rpartition(".")[2], controllers.append)


def keep_grpc_on_loopback() -> None:
    """Binds a Serve replica's gRPC port to loopback. Once constructed, it would open one on every interface."""
    open_port = _get("open_grpc_port")
    _set("open_grpc_port", lambda server, _: open_port(server, "127.0.0.1:0"))


def _get(name: str) -> Any:
    return resolve_name(NAMES[name])


def _set(name: str, value: object) -> None:
    module, _, path = NAMES[name].partition(":")
    owner, _, attribute = path.rpartition(".")
    setattr(resolve_name(f"{module}:{owner}"), attribute, value)


@contextmanager
def _replaced(**values: object) -> Iterator[None]:
    with ExitStack() as stack:
        for name, value in values.items():
            stack.callback(_set, name, _get(name))
            _set(name, value)
        yield


def _do_nothing(*_: object, **__: object) -> None:
    pass
