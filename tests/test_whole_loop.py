"""From generated PDFs to a trained reader that is evaluated and served, by the commands of the docs."""

import json
import re
import subprocess
import sys
from pathlib import Path

from tests.commands import in_process, in_process_json
from tests.questions.writer import writer
from tests.scripted import ScriptedEndpoint, answer, by_turn, search
from tests.service.server import serve


def teacher(messages):
    code = re.search(r"code (\w+)", messages[1].text)[1]
    return by_turn(search("coral"), search("results"), answer(f"x{code} [P1_0]"))(messages)


def test_a_corpus_goes_through_questions_rollouts_credit_training_and_evaluation(papers, tiny_models, tmp_path):
    questions, run = tmp_path / "questions", tmp_path / "run"
    (tmp_path / "small.yaml").write_text(
        json.dumps(
            {
                "reader": {"model": str(tiny_models["Qwen3.5"]), "max_tokens": 300},
                "agent": {"pages_per_search": 1, "style": "grammar", "max_searches": 2},
                "rollouts": {"samples": 1},
                "student": {"max_pixels": 20_000},
                "train": {"batch": 2},
            }
        )
    )
    small, corpus = ("--config", tmp_path / "small.yaml"), ("--corpus", papers.uri)
    with ScriptedEndpoint(writer()) as endpoint:
        options = ("--count", 6, "--mix", "table,figure", "--model", "w", "--base-url", endpoint.url)
        assert "not in prose" in in_process("questions", "--out", questions, *options, *corpus)

    with ScriptedEndpoint(teacher) as endpoint:
        named = ("--set=teacher.model=t", f"--set=teacher.base_url={endpoint.url}")
        given = (
            questions / "train.jsonl",
            "--held-out",
            questions / "eval.jsonl",
            "--out",
            run,
            *named,
            *small,
            *corpus,
        )
        job = [sys.executable, Path(__file__).parent.parent / "jobs/distil.py", *given]
        report = json.loads(subprocess.run(job, stdout=subprocess.PIPE, check=True).stdout)
        asked = len(endpoint.requests)
        assert in_process_json("rollouts", *given) == report["rollouts"] and len(endpoint.requests) == asked
    assert report["rollouts"]["kept"] == report["credit"]["trajectories"] >= 3
    assert in_process_json("credit", run, "--out", run, *small) == report["credit"]
    assert in_process_json("weights", run, "--out", run)["masked"] == report["weights"]
    assert in_process_json("train", run, "--out", run / "full", *small) == report["train"]

    tuned = (*small, "--config", report["train"]["settings"], *corpus)
    scored = in_process_json("eval", questions / "eval.jsonl", "--limit", 1, "--out", tmp_path / "eval", *tuned)
    assert scored["graded"] == 1 and scored["run"]["model"].endswith("full/adapter")
    with serve(*tuned) as server:
        reply = server.http.post("/api/ask", json={"question": "Which site?", "stream": False})
        assert reply.raise_for_status().json()["usage"]["output_tokens"] > 0
