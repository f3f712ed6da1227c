"""A sweep of 10,000 episodes against a local scripted endpoint, killed twice on its way.

    python benchmarks/sweep_soak.py FOLDER

It checks that every episode is stored once, and reports the repeated requests and the memory of all processes.
With --one-attempt it stops after each kill, and goes on from there when it is run again.
"""

import argparse
import contextlib
import json
import os
import statistics
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parent.parent))

from drpixel.evaluation.results_folder import Results
from drpixel.examples import write_examples
from tests.scripted import ScriptedEndpoint, answer, call

SEEDS = 5
SETTINGS = ("page", "text")
DRPIXEL = [sys.executable, "-m", "drpixel"]


def prepare(folder: Path, episodes: int) -> None:
    examples = [json.loads(line) for line in write_examples(folder / "pdfs").read_text().splitlines()]
    questions = (
        examples[number % len(examples)] | {"id": number} for number in range(episodes // SEEDS // len(SETTINGS))
    )
    (folder / "questions.jsonl").write_text("\n".join(map(json.dumps, questions)))
    grid = {
        "questions": "questions.jsonl",
        "corpus": "corpus",
        "set": {"agent.pages_per_search": 1},
        "axes": {"eval.setting": SETTINGS, "eval.seed": list(range(SEEDS))},
    }
    (folder / "grid.yaml").write_text(json.dumps(grid))
    for command in (["ingest", folder / "pdfs", "--set", "embedder=null"], ["baselines"]):
        subprocess.run([*DRPIXEL, *command, "--corpus", folder / "corpus"], check=True)


def family(root: psutil.Process) -> list[psutil.Process]:
    with contextlib.suppress(psutil.Error):
        return [root, *root.children(recursive=True)]
    return []


def megabytes(processes: list[psutil.Process]) -> int:
    total = 0
    for process in processes:
        with contextlib.suppress(psutil.Error):
            total += process.memory_full_info().pss
    return total >> 20


def attempt(command: list, results: Results, kill_at: int) -> dict:
    """Runs the sweep until it ends or has stored `kill_at` episodes, and then kills it and Ray outright."""
    started, samples = time.monotonic(), []
    sweep = psutil.Popen(command, stdout=subprocess.DEVNULL)
    while sweep.poll() is None:
        time.sleep(2)
        stored, processes = len(results.episodes.done()), family(sweep)
        samples.append({"stored": stored, "all": megabytes(processes), "driver": megabytes(processes[:1])})
        if stored >= kill_at:
            for process in processes:
                with contextlib.suppress(psutil.Error):
                    process.kill()
            sweep.wait()
    return {"seconds": round(time.monotonic() - started), "status": sweep.returncode, "samples": samples}


def summarise(state: dict, results: Results, episodes: int) -> None:
    for number, one in enumerate(state["attempts"], 1):
        first, last = one["samples"][0]["stored"], one["samples"][-1]["stored"]
        busy = [sample for sample in one["samples"] if first < sample["stored"] < last]
        quarters = [busy[part * len(busy) // 4 : (part + 1) * len(busy) // 4] for part in range(4)]
        print(f"Attempt {number}: episodes {first} to {last} in {one['seconds']} s, status {one['status']}")
        for name in ("all", "driver"):
            medians = [statistics.median(sample[name] for sample in part) for part in quarters if part]
            print(
                f"  median MB in each quarter, {name}: {medians}; peak {max(sample[name] for sample in one['samples'])}"
            )
    stored = Counter(results.episodes.table.open().to_table(["key"])["key"].to_pylist())
    wanted = Counter(key for run in results.runs() for key in run.keys)
    print(f"{stored.total()} rows, {len(stored)} episodes; {state['requests'] - 2 * episodes} requests were repeated")
    if stored != wanted or wanted.total() != episodes or state["attempts"][-1]["status"]:
        sys.exit("Not every episode is stored exactly once.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--episodes", type=int, default=10_000)
    parser.add_argument("--one-attempt", action="store_true")
    options = parser.parse_args()
    folder, episodes = options.folder.absolute(), options.episodes
    os.environ.pop("RAY_ADDRESS", None)  # the cluster must be its own to measure and to kill
    note, results = folder / "soak.json", Results(folder / "results")
    if not note.exists():
        prepare(folder, episodes)
    state = json.loads(note.read_text()) if note.exists() else {"port": 0, "requests": 0, "attempts": []}
    requests = []

    def play(messages):
        requests.append(None)
        tool = "search_page" if "search_page" in messages[0].fields["tools"] else "search_text"
        return call(tool, messages[1].text) if len(messages) == 2 else answer("42 [P0_0]")

    with ScriptedEndpoint(play, record=False, port=state["port"]) as endpoint:
        command = [*DRPIXEL, "sweep", folder / "grid.yaml", "--out", results.uri, "--model", "scripted"]
        for kill_at in (episodes // 3, 2 * episodes // 3, episodes + 1)[len(state["attempts"]) :]:
            state["attempts"].append(attempt([*command, "--base-url", endpoint.url], results, kill_at))
            state |= {"port": endpoint.server_port, "requests": state["requests"] + len(requests)}
            requests.clear()
            note.write_text(json.dumps(state))
            if options.one_attempt and kill_at <= episodes:
                return
    summarise(state, results, episodes)


if __name__ == "__main__":
    main()
