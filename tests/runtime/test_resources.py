"""Work that can never be placed. The shared cluster, which has no GPU, passes for one that was joined."""

import json
import threading
from contextlib import contextmanager

import pytest
import ray
from ray.autoscaler.v2.instance_manager.config import NodeTypeConfig
from ray.autoscaler.v2.scheduler import ResourceDemandScheduler, SchedulingRequest
from ray.autoscaler.v2.sdk import get_cluster_resource_state, request_cluster_resources
from ray.core.generated.autoscaler_pb2 import AutoscalingState
from ray.experimental.internal_kv import internal_kv_get_gcs_client

from drpixel.errors import UsageError
from drpixel.runtime import resources
from drpixel.runtime.resources import fits, require

pytestmark = pytest.mark.slow


@pytest.fixture
def gcs(ray_cluster, monkeypatch):
    monkeypatch.setattr(resources, "is_private", lambda: False)
    monkeypatch.setattr(resources, "_GRACE_SECONDS", 3)
    return internal_kv_get_gcs_client()


@contextmanager
def autoscaler(gcs, gpu_nodes):
    """Ray's own scheduler, reporting as ray/autoscaler/v2/instance_manager/reconciler.py does. It starts no node."""
    kinds = {"gpu": NodeTypeConfig("gpu", 0, gpu_nodes, resources={"CPU": 8, "GPU": 1})}

    def report():
        while not stop.wait(0.2):
            state = get_cluster_resource_state(gcs)
            asked = SchedulingRequest(True, kinds, cluster_resource_constraints=state.cluster_resource_constraints)
            refused = ResourceDemandScheduler().schedule(asked).infeasible_cluster_resource_constraints
            verdict = AutoscalingState(
                last_seen_cluster_resource_state_version=state.cluster_resource_state_version,
                autoscaler_state_version=state.cluster_resource_state_version,
                infeasible_cluster_resource_constraints=refused,
            )
            gcs.report_autoscaling_state(verdict.SerializeToString())

    stop = threading.Event()
    (thread := threading.Thread(target=report)).start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


@pytest.mark.parametrize(
    ("amounts", "nodes", "expected"),
    [
        ([0.25, 0.75], [1], True),
        ([0.25, 0.25, 0.75, 0.75], [2], True),
        ([0.6, 0.6, 0.6], [2], False),
        ([2], [1, 1], False),
        ([1, 2], [2, 1], True),
    ],
)
def test_an_amount_lies_on_one_node_and_a_fraction_on_one_card(amounts, nodes, expected):
    assert fits(amounts, nodes, cards=True) == expected


def test_a_private_cluster_refuses_at_once(ray_cluster):
    require("CPU", [ray.cluster_resources()["CPU"]], "Work", "ask for less")
    with pytest.raises(UsageError, match=r"^Work needs 9999 CPU, and this machine has \d+; ask for less\.$"):
        require("CPU", [9999], "Work", "ask for less")


def test_a_joined_cluster_without_an_autoscaler_refuses(gcs):
    with pytest.raises(UsageError, match="1 GPU, and the cluster, which cannot grow to that, has none"):
        require("GPU", [1], "Work", "ask for less")


def test_an_autoscaler_is_waited_for_up_to_its_limit_and_keeps_its_earlier_request(gcs):
    with autoscaler(gcs, gpu_nodes=2):
        request_cluster_resources(gcs.address, [{"resources": {"CPU": 1}}])
        require("GPU", [1, 0.75, 0.25], "Work", "ask for less")
        with pytest.raises(UsageError, match="cannot grow"):
            require("GPU", [1, 1, 0.25], "Work", "ask for less")
    [constraint] = get_cluster_resource_state(gcs).cluster_resource_constraints
    request_cluster_resources(gcs.address, [])
    assert [dict(group.request.resources_bundle) for group in constraint.resource_requests] == [{"CPU": 1}]


def test_the_first_autoscaler_is_waited_for_unless_it_only_watches(gcs):
    """Its status is as in ray/autoscaler/_private/monitor.py, and the made-up types as in readonly/node_provider.py."""

    def report(types):
        status = json.dumps({"autoscaler_report": {"node_type_mapping": types}})
        gcs.internal_kv_put(b"__autoscaling_status", status.encode(), True, None)

    report({"10.0.0.1": "headgroup"})
    require("GPU", [1], "Work", "ask for less")
    report({"ab12": "node_ab12"})
    with pytest.raises(UsageError, match="cannot grow"):
        require("GPU", [1], "Work", "ask for less")
