import os
import time

import pytest

from drpixel.errors import DrpixelError
from drpixel.runtime.pipeline import Stage, resumable_map


def test_items_run_through_tasks_and_actors(ray_cluster):
    results = []
    stages = [Stage(lambda: lambda item: 10 * item), Stage(lambda: lambda item: (item, os.getpid()), actors=1)]
    resumable_map([0, 2, 3, 5], stages, commit=results.extend)
    assert sorted(item for item, _ in results) == [0, 20, 30, 50]
    assert len({worker for _, worker in results}) == 1


def test_finished_work_is_committed_while_a_slow_item_runs_and_an_error_ends_the_job(ray_cluster, tmp_path):
    def work(item):
        while item == "slow" and not (tmp_path / "quick").exists():
            time.sleep(0.05)
        if item == "slow":
            raise DrpixelError("The disk is full.")
        return item

    with pytest.raises(DrpixelError, match=r"^The disk is full\.$"):
        commit = lambda wave: (tmp_path / wave[0]).touch()  # noqa: E731
        resumable_map(["slow", "quick"], [Stage(lambda: work)], commit=commit, wave_seconds=0.2)


def test_an_actor_that_cannot_start_gives_its_error(ray_cluster):
    def start():
        raise DrpixelError("No such model.")

    with pytest.raises(DrpixelError, match="No such model"):
        resumable_map([1], [Stage(start, actors=1)], commit=print)


def test_a_library_s_error_in_a_worker_is_one_sentence(ray_cluster):
    with pytest.raises(DrpixelError, match=r"^A worker could not go on \(ZeroDivisionError: division by zero\)\.$"):
        resumable_map([0], [Stage(lambda: lambda item: 1 / item)], commit=print)


def test_work_for_a_gpu_that_is_not_there_is_refused(ray_cluster):
    with pytest.raises(DrpixelError, match="this machine has none"):
        resumable_map([1], [Stage(lambda: str, actors=1, gpus=1)], commit=print)
