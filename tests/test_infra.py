"""The deployment files, checked by the programs that will read them. No container is started."""

import gzip
import json
import os
import re
import shlex
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest
import yaml

from drpixel.config import load_settings
from tests.commands import program
from tests.conftest import free_port
from tests.service.server import until

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parent.parent
OVERLAYS = ("", "ingest", "distil")


def output(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@cache
def built(overlay):
    text = output(program("kustomize"), "build", ROOT / "infra/kuberay" / overlay)
    return {resource["kind"]: resource for resource in yaml.safe_load_all(text)}, text


@pytest.mark.parametrize("path", sorted((ROOT / "serve").iterdir()), ids=lambda path: path.name)
def test_a_serve_config_fits_rays_schema_and_the_application(path, tmp_path, monkeypatch):
    from ray._common.utils import import_attr
    from ray.serve._private.build_app import build_app
    from ray.serve.schema import ServeDeploySchema

    from drpixel.corpus.catalog import State
    from drpixel.corpus.store import Corpus
    from drpixel.index import create_indexes

    written = yaml.safe_load(path.read_text())
    [config] = ServeDeploySchema.model_validate(written).applications
    for deployment, given in zip(config.deployments, written["applications"][0]["deployments"], strict=True):
        assert set(given) <= set(type(deployment).model_fields)  # the schema passes over a misspelt key

    Corpus(tmp_path).create(State(path.stem, {}), create_indexes)
    monkeypatch.setenv("DRPIXEL_CORPUS", str(tmp_path))
    application = import_attr(config.import_path)(config.args | {"set": ["service.engine=transformers"]})
    deployments = build_app(application, name=config.name, make_deployment_handle=lambda *_: None).deployments
    assert {deployment.name for deployment in deployments} == {deployment.name for deployment in config.deployments}
    [retriever] = [deployment for deployment in config.deployments if deployment.name == "retriever"]
    assert (retriever.ray_actor_options.num_gpus or 0) == load_settings([path.stem]).service.retriever_gpus


def test_the_ray_service_deploys_the_gpu_config():
    service = built("")[0]["RayService"]["spec"]
    assert yaml.safe_load(service["serveConfigV2"]) == yaml.safe_load((ROOT / "serve/gpu.yaml").read_text())


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_every_cluster_is_authenticated_silent_and_of_our_ray(overlay):
    import ray

    resources, text = built(overlay)
    cluster = (
        resources["RayJob"]["spec"]["rayClusterSpec"]
        if overlay
        else resources["RayService"]["spec"]["rayClusterConfig"]
    )
    assert cluster["authOptions"] == {"mode": "token"}
    assert cluster["headGroupSpec"]["rayStartParams"]["disable-usage-stats"] == "true"
    assert cluster["rayVersion"].split(".")[:2] == ray.__version__.split(".")[:2]
    assert [group["groupName"] for group in cluster["workerGroupSpecs"]] == ["cpu", "gpu"]
    assert set(re.findall(r"image: (\S+)", text)) == {"registry.example.com/drpixel:0.2.0"}
    assert "RayCluster" not in resources


def test_the_image_reports_no_usage_and_has_all_that_it_copies():
    dockerfile = (ROOT / "infra/Dockerfile").read_text()
    for words in ("RAY_USAGE_STATS_ENABLED=0", "VLLM_NO_USAGE_STATS=1", "> /home/drpixel/ray_bootstrap_config.yaml"):
        assert words in dockerfile
    allowed = (ROOT / "infra/Dockerfile.dockerignore").read_text().split()
    for source in " ".join(re.findall(r"^COPY (.+) \S+$", dockerfile, re.MULTILINE)).split():
        assert (ROOT / source).exists()
        assert f"!{source}" in allowed


def test_the_jobs_take_the_options_that_they_are_given_and_nightly_runs_never_overlap():
    nightly = built("")[0]["CronJob"]["spec"]
    job = nightly["jobTemplate"]["spec"]
    assert (nightly["concurrencyPolicy"], job["podReplacementPolicy"]) == ("Forbid", "Failed")
    jobs = [shlex.split(built(name)[0]["RayJob"]["spec"]["entrypoint"]) for name in ("ingest", "distil")]
    for _, script, *arguments in (*jobs, job["template"]["spec"]["containers"][0]["command"]):
        usage = output(sys.executable, script, "--help", cwd=ROOT)
        assert all(f"{word} " in usage for word in arguments if word.startswith("--"))
    load_settings([ROOT / "infra/kuberay/distil/settings.yaml"])


def test_compose_publishes_one_port_on_loopback_and_has_no_default_secret(tmp_path):
    command = [program("docker-compose"), "-f", ROOT / "infra/compose.yaml", "config", "--format", "json"]
    given = {"PATH": os.defpath, "PDFS": str(tmp_path), "DRPIXEL_API_KEY": "key", "S3_PASSWORD": "password"}
    services = json.loads(output(*command, env=given))["services"]
    ports = [(name, port["host_ip"]) for name, service in services.items() for port in service.get("ports", ())]
    assert ports == [("serve", "127.0.0.1")]
    for secret in ("DRPIXEL_API_KEY", "S3_PASSWORD"):
        assert secret in subprocess.run(command, env=given | {secret: ""}, capture_output=True, text=True).stderr


@pytest.fixture
def kubectl(test_data, tmp_path):
    """A real API server on loopback that knows KubeRay's resources. It has no nodes, so nothing ever runs."""
    store, peers, port = (f"http://127.0.0.1:{free_port()}", f"http://127.0.0.1:{free_port()}", free_port())
    key, tokens = tmp_path / "key.pem", tmp_path / "tokens.csv"
    key.write_text(output(program("openssl"), "genrsa", "2048"))
    tokens.write_text(f"{(token := os.urandom(16).hex())},test,test,system:masters\n")
    etcd = f"""--data-dir={tmp_path}/etcd --unsafe-no-fsync --listen-client-urls={store} --advertise-client-urls={store}
        --listen-peer-urls={peers} --initial-advertise-peer-urls={peers} --initial-cluster=default={peers}"""
    api = f"""--etcd-servers={store} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port={port}
        --endpoint-reconciler-type=none --cert-dir={tmp_path} --token-auth-file={tokens} --anonymous-auth=false
        --service-account-key-file={key} --service-account-signing-key-file={key} --service-account-issuer=test
        --service-cluster-ip-range=10.0.0.0/24"""
    client = f"""--server=https://127.0.0.1:{port} --token={token} --certificate-authority={tmp_path}/apiserver.crt
        --kubeconfig={os.devnull} --cache-dir={tmp_path}/cache"""
    commands = [[program("etcd"), *etcd.split()], [program("kube-apiserver"), *api.split()]]
    client_command = [program("kubectl"), *client.split()]

    def kubectl(*arguments, text=None):
        return subprocess.run([*client_command, *arguments], input=text, capture_output=True, text=True, timeout=120)

    servers = [subprocess.Popen(command, stderr=subprocess.DEVNULL) for command in commands]
    try:
        until(lambda: kubectl("get", "namespace", "default").returncode == 0)
        for name in ("rayservices", "rayjobs"):
            definition = gzip.decompress((test_data / f"kuberay/{name}.yaml.gz").read_bytes()).decode()
            kubectl("create", "-f", "-", text=definition).check_returncode()
            until(lambda name=name: kubectl("get", name).returncode == 0)
        yield kubectl
    finally:
        for server in servers:
            server.kill()
            server.wait()


def test_kubernetes_accepts_every_manifest(kubectl):
    dry_run = ("create", "--dry-run=server", "--validate=strict", "-f", "-")
    for overlay in OVERLAYS:
        result = kubectl(*dry_run, text=built(overlay)[1])
        assert (result.returncode, result.stderr) == (0, "")
    misspelt = kubectl(*dry_run, text=built("ingest")[1].replace("maxReplicas", "maxReplica"))
    assert "unknown field" in misspelt.stderr
