"""Ingests on a head without CPUs and two nodes, each with a working directory of its own."""

import contextlib
import sys
import tempfile
from unittest import mock

import ray
from ray._private.node import Node
from ray._private.parameter import RayParams

import drpixel
from drpixel.runtime import cluster

with mock.patch.object(cluster, "cores", return_value=-1), cluster.cluster():
    for _ in range(2):
        with contextlib.chdir(tempfile.mkdtemp(dir=".")):
            address = ray.get_runtime_context().gcs_address
            Node(RayParams(gcs_address=address, num_cpus=1, object_store_memory=1 << 27, node_ip_address="127.0.0.1"))
    with mock.patch("drpixel.runtime.pipeline.is_private", return_value=False):
        report = drpixel.ingest(sys.argv[1], corpus=sys.argv[2], overrides="embedder=null")
    assert sorted(node["Resources"].get("CPU", 0) for node in ray.nodes()) == [0, 1, 1]
    assert not report.failed
