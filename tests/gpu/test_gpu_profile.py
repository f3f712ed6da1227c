"""The gpu profile from PDFs to a served adapter, with real weights, on a card of 24 GB. `make test-gpu` runs it.

With DRPIXEL_TEST_TINY=1 the same commands run on a CPU, with random weights and without vLLM, and no answer is judged.
"""

import json
import math
import os
import subprocess

import pytest

from drpixel.errors import DrpixelError
from drpixel.examples import write_examples
from drpixel.models.loading import best_device
from tests.commands import DRPIXEL
from tests.scripted import ScriptedEndpoint, answer, by_turn, search
from tests.service.server import serve
from tests.tiny_qwen import tiny_qwen3_5, tiny_qwen3_vl

TINY = os.environ.get("DRPIXEL_TEST_TINY") == "1"
QUESTION, ANSWER = "Which optimizer is used to fine-tune Kestrel?", "Adafactor"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    try:
        if not TINY and best_device() != "cuda":
            pytest.exit("These tests need an NVIDIA GPU, and torch sees none; run them on a machine with one.", 1)
    except DrpixelError as error:
        pytest.exit(str(error), 1)
    return tmp_path_factory.mktemp("gpu")


@pytest.fixture(scope="module")
def profile(folder):
    changes = {"rollouts": {"samples": 1}, "train": {"batch": 2, "epochs": 2}}
    if TINY:
        changes |= {
            "embedder": {"model": str(tiny_qwen3_vl(folder / "encoder")), "max_pixels": 20_000},
            "reader": {"model": str(tiny_qwen3_5(folder / "reader")), "max_tokens": 300},
            "agent": {"style": "grammar", "max_searches": 1, "max_turns": 2, "max_pixels": 20_000},
            "student": {"max_pixels": 20_000},
        }
    (folder / "changes.yaml").write_text(json.dumps(changes))
    return "--config", "gpu", "--config", folder / "changes.yaml"


@pytest.fixture(scope="module")
def questions(folder):
    return [json.loads(line) for line in write_examples(folder / "pdfs").read_text().splitlines()]


@pytest.fixture(scope="module")
def corpus(folder, profile, questions):
    assert run("ingest", folder / "pdfs", "--corpus", folder / "corpus", *profile)["pages"]
    return "--corpus", folder / "corpus", *profile


@pytest.fixture(scope="module")
def credited(folder, profile, corpus, questions):
    """A run with credits. A scripted teacher searches twice, and then gives the known answer."""

    def teacher(messages):
        asked = next(one for one in questions if one["question"] in messages[1].text)
        return by_turn(search("results"), search(asked["question"]), answer(f"{asked['answer']} [P1_0]"))(messages)

    with ScriptedEndpoint(teacher) as endpoint:
        options = ("--model", "teacher", "--base-url", endpoint.url, "--set", "agent.max_searches=3", "--limit", 4)
        turns = ("--set", "agent.max_turns=4")
        run("rollouts", folder / "pdfs/questions.jsonl", "--out", folder / "run", *corpus, *options, *turns)
    assert run("credit", folder / "run", "--out", folder / "run", *profile)["trajectories"] == 4
    return folder / "run"


@pytest.fixture(scope="module")
def trained(profile, credited):
    run("weights", credited, "--out", credited)
    return run("train", credited, "--out", credited / "tuned", *profile)


def run(*arguments, statuses=(0,)):
    """Runs a command without a time limit, since the first to need a model downloads it."""
    done = subprocess.run([*DRPIXEL, *map(str, arguments), "--json"], capture_output=True, text=True)
    assert done.returncode in statuses and "Traceback" not in done.stderr, done.stderr
    return json.loads(done.stdout)


def check_served(folder, *options):
    with (folder / "serve.log").open("w") as log, serve(*options, stderr=log) as server:
        reply = server.http.post("/api/ask", json={"question": QUESTION, "stream": False}, timeout=600)
    episode, log = reply.raise_for_status().json(), (folder / "serve.log").read_text()
    assert episode["usage"]["output_tokens"] > 0, episode["error"]
    assert ("(transformers)" if TINY else "(vllm)") in log
    assert TINY or (ANSWER in episode["answer"] and episode["citations"])


def test_a_page_is_found_by_its_image_alone(corpus, questions):
    [asked] = [one for one in questions if one["question"] == QUESTION]
    hits = run("search", QUESTION, "-k", 3, "--set", "search.keywords=0", *corpus)
    assert TINY or (asked["doc"], asked["pages"][0]) in [(hit["doc"], hit["page"]) for hit in hits]


def test_the_reader_answers_in_process(corpus):
    episode = run("ask", QUESTION, *corpus, statuses=(0, 1) if TINY else (0,))
    assert episode["usage"]["output_tokens"] > 0
    assert TINY or ANSWER in episode["answer"]


def test_the_reader_answers_on_vllm_beside_the_encoder(folder, corpus):
    check_served(folder, *corpus)


def test_credit_is_a_finite_number(credited):
    def refuse(constant):
        pytest.fail(f"A credit is {constant}.")

    assert [json.loads(line, parse_constant=refuse) for line in (credited / "credit.jsonl").read_text().splitlines()]


def test_training_lowers_the_loss(trained):
    assert trained["steps"] == 4 and math.isfinite(trained["last_loss"])
    assert TINY or trained["last_loss"] < trained["first_loss"]


def test_the_adapter_answers_on_vllm(folder, corpus, trained):
    """Requests name the adapter, and vLLM refuses a name that it has not loaded."""
    check_served(folder, *corpus, "--config", trained["settings"])
