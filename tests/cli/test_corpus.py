import os
import re
import signal
import subprocess
import sys
import time

import psutil
import pytest

from tests.commands import DRPIXEL, drpixel, drpixel_json, interruptible
from tests.pdfs import write_endless_pdf, write_pdf


def imported(*arguments, **options):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "drpixel", *arguments], capture_output=True, **options
    )
    assert done.returncode == 0
    return set(re.findall(r"\| +(\w+)$", done.stderr.decode(), re.MULTILINE))


def without_ray(environment=os.environ):
    return {name: value for name, value in environment.items() if not name.startswith("RAY_")}


def test_the_commands_print_their_json_and_exit_statuses(tmp_path, ray_cluster):
    source = write_pdf(tmp_path / "pdfs/red\x1b[31m.pdf", ["apples", "pears"], title="[bold]On fruit")
    (tmp_path / "pdfs/empty.pdf").touch()
    failed = [{"source": str(tmp_path / "pdfs/empty.pdf"), "reason": "the file is empty"}]
    report = drpixel_json("ingest", "pdfs", cwd=tmp_path, status=3)
    assert report == {
        "added": 1,
        "updated": 0,
        "unchanged": 0,
        "removed": 0,
        "pages": 2,
        "failed": failed,
        "skipped": 0,
    }
    [hit] = drpixel_json("search", "pears", "-k", 1, cwd=tmp_path)
    assert (hit["doc"], hit["source"], hit["page"]) == (source.stem, str(source), 2) and hit["score"] > 0
    status = drpixel_json("status", env=os.environ | {"DRPIXEL_CORPUS": str(tmp_path / "corpus")})
    assert (status["documents"], status["pages"], status["failed"]) == (1, 2, failed)
    for command in (["search", "pears"], ["status"]):
        printed = drpixel(*command, cwd=tmp_path).stdout
        assert "[bold]On fruit" in printed and "\x1b" not in printed

    (tmp_path / "pdfs/empty.pdf").unlink()
    for command in (["search", "pears"], ["status"], ["ingest", "pdfs"], ["reindex"], ["remove", source.stem]):
        modules = imported(*command, cwd=tmp_path)
        assert "lance" in modules and not {"ray", "torch"} & modules
    assert drpixel_json("search", "pears", cwd=tmp_path) == []


def test_mistakes_get_one_sentence(tmp_path):
    for arguments, status, message in [
        (["search", "x"], 1, "There is no corpus"),
        (["ingest", "."], 1, "holds no PDFs"),
        (["ingest", ".", "--set", "embeder=null"], 2, "nearest is 'embedder'"),
        (["search", " "], 2, "Give words"),
    ]:
        done = drpixel(*arguments, "--json", cwd=tmp_path, status=status, env=without_ray())
        assert message in done.stderr and done.stderr.count("\n") == 1 and done.stdout == ""
    assert list(tmp_path.iterdir()) == []


def test_help_imports_nothing_heavy():
    modules = imported("--help")
    assert "typer" in modules and not {"ray", "torch", "lance", "numpy"} & modules


@pytest.mark.parametrize(
    "has_begun",
    [
        lambda child: child.name() == "raylet",
        lambda child: "MapBatches" in child.name() + " ".join(child.cmdline()) and child.children(),
    ],
    ids=["while Ray starts", "before the first result"],
)
@pytest.mark.slow
def test_ctrl_c_stops_an_ingest_and_leaves_no_process(tmp_path, has_begun):
    write_endless_pdf(tmp_path / "endless.pdf")
    command = [*DRPIXEL, "ingest", "endless.pdf", "--set", "embedder=null"]
    driver = interruptible(command, cwd=tmp_path, env=without_ray())
    while not any(map(has_begun, children(driver))):
        assert driver.poll() is None
        time.sleep(0.2)
    started = driver.children(recursive=True)
    os.killpg(driver.pid, signal.SIGINT)
    assert driver.wait(30) == 130 and b"Traceback" not in driver.stderr.read()
    assert [left for left in psutil.wait_procs(started, 15)[1] if left.status() != psutil.STATUS_ZOMBIE] == []


def children(process):
    return [child for child in process.children(recursive=True) if child.is_running() and child.status() != "zombie"]
