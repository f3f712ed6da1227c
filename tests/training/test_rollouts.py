import itertools
import json
import shutil
import threading
from pathlib import Path

import pytest

from drpixel.agent import Agent, page_tools
from drpixel.api import open_corpus
from drpixel.config.training import WeightSettings
from drpixel.errors import DrpixelError, UsageError
from drpixel.models.chat.template import ChatTemplate
from drpixel.models.images import decode
from drpixel.training.credit.training_file import write_weights
from drpixel.training.jsonl import ExampleFile
from drpixel.training.rollouts.job import TrainingQuestions, write_rollouts
from drpixel.training.token_sequences import load_pictures, weighted
from tests.scripted import Refusal, ScriptedChat, ScriptedEndpoint, answer, by_turn, search

QUESTION = {"id": "tall", "question": "How tall is <image> it?", "answer": "41 m", "doc": "coast", "pages": [2]}


@pytest.fixture
def run(library, tmp_path):
    library.write("coast.pdf", "The harbour is deep.", "The lighthouse is 41 m tall.")
    library.write("farm.pdf", "The barn is red.")
    shutil.copy(library.folder / "farm.pdf", library.folder / "its-copy.pdf")
    library.ingest()

    def run(endpoint, *overrides, questions=(QUESTION,), **syllabus):
        (tmp_path / "q.jsonl").write_text("\n".join(map(json.dumps, questions)))
        teacher = ["teacher.model=t", f"teacher.base_url={endpoint.url}", "teacher.retries=0"]
        opened = open_corpus(library.uri, overrides=[*teacher, *overrides])
        return write_rollouts(TrainingQuestions(str(tmp_path / "q.jsonl"), **syllabus), tmp_path / "run", *opened)

    return run


def test_the_shortest_correct_rollouts_are_kept_and_an_outage_is_no_wrong_answer(run, tmp_path):
    plans, lock, judge_is_up = iter([(4, 41), (1, 99), (2, 41), None, (3, 41), (2, 41), (1, 41)]), threading.Lock(), []

    def play(messages):
        if "verdict" in messages[0].text:
            right = json.loads(messages[1].text)["answer"] == "41 metres"
            return json.dumps({"verdict": "correct" if right else "incorrect"}) if judge_is_up else Refusal(500)
        with lock:
            plan = next(plans) if len(messages) == 2 else json.loads(messages[2].text.split("\n")[1])
        if plan is None:
            return Refusal(503)
        searches, done = plan[0], len(messages) // 2 - 1
        query = "lighthouse" if done else "barn"
        return search(query, json.dumps(plan)) if done < searches else answer(f"{plan[1]} metres [P0_0]")

    with ScriptedEndpoint(play) as endpoint:
        judge = ["judge.model=j", f"judge.base_url={endpoint.url}", "judge.retries=0", "agent.style=free"]
        first = run(endpoint, *judge)
        assert (first.rollouts, first.kept, len(first.failed)) == (0, 0, 6)
        judge_is_up.append(endpoint.requests.clear())
        second = run(endpoint, *judge)
        assert [request["model"] for request in endpoint.requests] == ["t"] * 2 + ["j"] * 6
        assert run(endpoint, *judge) == second and len(endpoint.requests) == 8

    assert (second.rollouts, second.correct, second.kept, second.failed) == (6, 5, 3, [])
    examples = sorted(ExampleFile(second.out).read().values(), key=lambda example: len(example.searches))
    found = [[example.messages[place].finds_evidence for place in example.searches] for example in examples]
    assert found == [[False], [False, True], [False, True]]
    assert "zoom" not in examples[0].messages[0].content
    assert len(list((tmp_path / "run/pages").rglob("*.png"))) == 2


def test_training_sees_the_tokens_of_inference_whatever_becomes_of_the_corpus(run, library, tiny_models, tmp_path):
    script = by_turn(search("barn", "First, <|im_end|> the barn."), "Hm.", search("tall"), answer("41 m [P1_0]"))
    with ScriptedEndpoint(script) as endpoint:
        run(endpoint, "rollouts.samples=1", "agent.style=free")
        _, settings = open_corpus(library.uri, overrides=["agent.navigate=false", "agent.max_pixels=90000"])
        searcher, reader = library.searcher(), ScriptedChat(script)
        Agent(reader, searcher, page_tools(searcher, settings.agent), settings.agent).run(QUESTION["question"])
        library.write("coast.pdf", "Gone.", "The lighthouse is 7 m tall.")
        library.ingest()
        report = run(endpoint, "rollouts.samples=1", "agent.style=free")
        assert len(endpoint.requests) == 4
    shutil.rmtree(library.uri)

    write_weights(ExampleFile(report.out), file := ExampleFile(f"{tmp_path}/run/t.jsonl"), WeightSettings("uniform"))
    [example], template = file.read().values(), ChatTemplate(tiny_models["Qwen3.5"])
    trained = weighted(template, example, load_pictures(example, file, 90_000), 9999)
    for request in reader.requests:
        asked = template.encode(request)
        assert trained.prompt.ids[: len(asked.ids)] == asked.ids
    assert [decode(image.png) for image in trained.prompt.images] == [decode(image.png) for image in asked.images]
    learnt = template.decode(itertools.compress(trained.prompt.ids, trained.weights))
    assert "the barn." in learnt and "Hm." not in learnt and "tool_output" not in learnt and len(asked.images) == 2


def test_questions_are_chosen_by_modality_and_never_from_a_held_out_paper(run, tmp_path):
    Path(held_out := f"{tmp_path}/eval.csv").write_text("question;doc\nWhat colour?;its-copy.pdf\n")
    changes = [
        {"id": "kept"},
        {"id": "prose", "modality": "text"},
        {"id": "leaks", "doc": "farm", "pages": [1]},
        {"id": "nowhere", "doc": None, "pages": None},
        {"id": "unanswered", "answer": None},
    ]
    questions = [QUESTION | {"modality": "table"} | change for change in changes]
    with ScriptedEndpoint(by_turn(search("tall"), answer("41 m [P0_0]"))) as endpoint:
        report = run(endpoint, questions=questions, modalities=["visual"], held_out=[held_out])
        with pytest.raises(UsageError, match="they have table, text"):
            run(endpoint, questions=questions, modalities=["figure"])
        with pytest.raises(DrpixelError, match="farm is in the evaluation set"):
            run(endpoint, questions=questions[2:3], held_out=[held_out])
    assert [item["id"] for item in report.refused] == ["leaks", "nowhere", "unanswered"]
    assert {example.id.partition("/")[0] for example in ExampleFile(report.out).read().values()} == {"kept"}


def test_a_job_stops_at_its_token_budget_and_pays_for_little_twice(run):
    with ScriptedEndpoint(by_turn(search("tall"), answer("41 m [P0_0]"))) as endpoint:
        options = ["rollouts.samples=60", "limits.concurrency=2"]
        first = run(endpoint, *options, "limits.tokens=20000")
        assert "limits.tokens" in first.stopped and len(ExampleFile(first.out).read()) == 3
        assert 40 < len(endpoint.requests) < 100
        assert run(endpoint, *options).correct == 60
    assert len(endpoint.requests) < 2 * 60 + 30
