import os
import secrets
import socket
from pathlib import Path

import pytest

from drpixel.api import open_corpus
from drpixel.examples import write_examples
from drpixel.index.chunks import build_units
from drpixel.runtime.cluster import cluster
from drpixel.storage import filesystem
from tests.commands import program
from tests.library import Library
from tests.minio import Minio
from tests.tiny_qwen import tiny_qwen3_5, tiny_qwen3_vl


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def pytest_configure():
    """Before Ray starts, since its workers inherit this. S3 can only mean the tests' own MinIO."""
    for name in [name for name in os.environ if name.startswith(("AWS_", "RAY_ADDRESS", "OPENAI_"))]:
        del os.environ[name]
    for name in ("DRPIXEL_CONFIG", "DRPIXEL_CORPUS"):
        os.environ.pop(name, None)
    os.environ.update(
        AWS_ENDPOINT_URL=f"http://127.0.0.1:{free_port()}",
        AWS_ACCESS_KEY_ID="drpixel-test",
        AWS_SECRET_ACCESS_KEY="drpixel-test",
        AWS_REGION="us-east-1",
        AWS_EC2_METADATA_DISABLED="true",
        CUDA_VISIBLE_DEVICES="",
        LANCE_LOG="error",
        RAY_worker_niceness="0",  # or a test in another process starves them
    )


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Marks the tests that `make check` leaves out, and gives one worker a whole folder, to share its servers."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group(item.path.relative_to(Path(__file__).parent).parts[0]))
        if {"ray_cluster", "minio", "tiny_models"} & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def test_data():
    folder = os.environ.get("DRPIXEL_TEST_DATA")
    if not folder:
        pytest.skip("DRPIXEL_TEST_DATA does not name the folder of real papers")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def ray_cluster():
    """One cluster for all tests. Commands run as subprocesses join it through RAY_ADDRESS."""
    import ray

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(Path(__file__).parent.parent))  # workers unpickle functions of tests/
        with cluster():
            patch.setenv("RAY_ADDRESS", ray.get_runtime_context().gcs_address)
            yield


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    with Minio(program("minio"), tmp_path_factory.mktemp("minio")) as server:
        yield server


@pytest.fixture
def bucket(minio):
    uri = f"s3://test-{secrets.token_hex(6)}"
    filesystem(uri).mkdir(uri)
    return uri


@pytest.fixture
def library(tmp_path, ray_cluster):
    return Library(tmp_path / "pdfs", tmp_path / "corpus")


@pytest.fixture(scope="session")
def tiny_models(tmp_path_factory):
    builders = {"Qwen3-VL": tiny_qwen3_vl, "Qwen3.5": tiny_qwen3_5}
    return {name: build(tmp_path_factory.mktemp("model")) for name, build in builders.items()}


@pytest.fixture(scope="session")
def papers(tmp_path_factory, ray_cluster):
    """The example collection, with its baselines. Tests only read it."""
    folder = tmp_path_factory.mktemp("papers")
    library = Library(folder / "pdfs", folder / "corpus")
    library.questions = write_examples(library.folder)
    library.ingest()
    build_units(*open_corpus(library.uri))
    return library
