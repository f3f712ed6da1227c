import json
import time
from dataclasses import replace

import pytest

from drpixel.agent import tools
from drpixel.config import load_settings
from drpixel.errors import DrpixelError, UsageError
from drpixel.evaluation import judge as judging
from drpixel.evaluation.planning import Planner, Request
from drpixel.evaluation.results_folder import Episode, Results
from drpixel.evaluation.sweep_grid import GRIDS, read_grid
from drpixel.evaluation.workflows import evaluate, regrade, sweep
from drpixel.runtime.ledger import Ledger
from drpixel.training.rollouts import job as rollouts
from tests.commands import drpixel, drpixel_json
from tests.library import Library
from tests.scripted import Refusal, ScriptedEndpoint, answer, png


def episode_row(key, episode):
    return key, episode.error, episode.to_record()


def write_questions(folder, *records):
    (folder / "q.jsonl").write_text("\n".join(map(json.dumps, records)))
    return str(folder / "q.jsonl")


def at(endpoint, role="reader"):
    return [f"{role}.model=scripted", f"{role}.base_url={endpoint.url}", f"{role}.retries=0", "limits.concurrency=4"]


def test_retrieval_only_reports_missing_gold_first_and_can_go_on_without_it(library, tmp_path):
    library.write("2310.10.pdf", "Otters hold hands.", "Herons stand still.", "Otters eat clams and otters swim.")
    library.write("2401.00001v2.pdf", "Beavers build dams.")
    library.write("copy.pdf", "Beavers build dams.")
    library.ingest()
    questions = write_questions(
        tmp_path,
        {"id": "two", "question": "otters", "doc": "2310.10.pdf", "pages": [1, 3], "modality": "table"},
        {"id": "version", "question": "beavers", "doc": "2401.00001", "pages": [1]},
        {"id": "copy", "question": "dams", "doc": "copy", "pages": [1]},
        {"id": "miss", "question": "walrus", "doc": "2310.10", "pages": [2]},
        {"id": "excel", "question": "otters", "doc": 2310.1},
        {"id": "beyond", "question": "otters", "doc": "copy", "pages": [2]},
    )
    command = ("eval", questions, "--retrieval-only", "--corpus", library.uri, "--out", tmp_path / "out")
    refusal = drpixel(*command, status=1).stderr
    assert "may have taken 2310.10 for a number" in refusal
    assert "no page 2" in refusal
    assert not (tmp_path / "out").exists()
    result = drpixel_json(*command, "--skip-missing", status=3)
    assert [result["metrics"][name] for name in ("recall@1", "hit@1", "recall@5")] == [2.5 / 4, 3 / 4, 3 / 4]
    assert result["by_modality"]["visual"]["recall@1"] == 0.5
    assert [item["id"] for item in result["missing"]] == ["excel", "beyond"]


def test_whatever_changes_an_episode_changes_its_key_and_nothing_else_does(library, tmp_path):
    library.write("a.pdf", "Otters.")
    library.ingest()
    prompt, adapter, image = tmp_path / "prompt.txt", tmp_path / "adapter", tmp_path / "image.png"
    adapter.mkdir()
    prompt.write_text("One.")
    image.write_bytes(png("one"))

    def key(*overrides, **changes):
        questions = write_questions(
            tmp_path, {"id": 1, "question": "Q", "answer": "A", "doc": "a", "image": "image.png"} | changes
        )
        base = [f"agent.system_prompt={prompt}", f"reader.adapter={adapter}"]
        return Planner().plan(Request(questions, str(library.uri), overrides=[*base, *overrides])).run.keys

    first = key()
    assert first == key("judge.model=other", "limits.concurrency=2", "reader.retries=1", answer="B", modality="table")
    changes = [
        "eval.seed=1",
        "eval.setting=text",
        "eval.within_doc=true",
        "eval.corpus_size=1",
        "agent.max_pixels=9999",
    ]
    keys = [
        first,
        key(question="R"),
        *map(key, [*changes, "search.text=0", "reader.model=other", "reader.temperature=1"]),
    ]
    for change in (
        lambda: prompt.write_text("Two."),
        lambda: (adapter / "weights").write_text("new"),
        lambda: image.write_bytes(png("two")),
        lambda: (library.write("a.pdf", "Herons."), library.ingest()),
    ):
        change()
        keys.append(key())
    assert len(set(keys)) == len(keys)


def test_keys_follow_the_words_that_the_reader_and_the_judge_are_sent(papers, monkeypatch):
    def keys():
        overrides = ["reader.model=big", "judge.model=judge"]
        run = Planner(limit=1).plan(Request(str(papers.questions), str(papers.uri), overrides=overrides)).run
        teacher = load_settings(overrides=["teacher.model=big"])
        return run.keys, next(rollouts._assignments(run.questions, teacher)).key, run.grader

    first, real = keys(), tools.search_tool
    monkeypatch.setattr(tools, "search_tool", lambda *given: replace(real(*given), description="Other words."))
    second = keys()
    monkeypatch.setitem(tools.NOTES, "no_match", "Other words.")
    third = keys()
    assert len({key for one in (first, second, third) for key in one[:2]}) == 6 and first[2] == third[2]
    monkeypatch.setitem(judging._SCORES, "binary", {"right": 1, "wrong": 0})
    assert keys()[2] != first[2]


def test_a_sample_ranks_as_a_corpus_of_its_documents_alone(library, tmp_path):
    library.write("gold.pdf", "Nothing here.", "Otters swim.", "Clams open, and clams close, as clams do.")
    alone = Library(library.folder, tmp_path / "alone")
    alone.ingest()
    library.write("other.pdf", *[f"Clams of bay {number}." for number in range(9)])
    library.ingest()
    questions = write_questions(tmp_path, {"question": "otters clams", "doc": "gold", "pages": [1]})

    def ranking(corpus, *overrides):
        request = Request(
            questions, str(corpus.uri), overrides=["search.reread=false", *overrides], retrieval_only=True
        )
        scored = evaluate(request, tmp_path / "out")
        assert scored.summary()["metrics"]["recall@20"] == 0
        return next(Results(tmp_path / "out").read_episodes(scored.run.keys))[1].ranking

    assert ranking(library, "eval.corpus_size=1") == ranking(alone) == [("gold", 3), ("gold", 2)]
    assert ranking(library, "eval.within_doc=true") == [("gold", 2), ("gold", 3)]


def test_question_files_of_one_name_are_two_runs_and_a_repeat_is_one(papers, tmp_path):
    for folder, question in [("a", "coral"), ("b", "bees"), ("b", "bumblebees")]:
        (tmp_path / folder).mkdir(exist_ok=True)
        questions = write_questions(tmp_path / folder, {"question": question, "doc": "alpine-bumblebees"})
        evaluate(Request(questions, str(papers.uri), retrieval_only=True), tmp_path / "out")
    runs = drpixel_json("report", tmp_path / "out", "--no-pages")["runs"]
    assert [run["run"]["benchmark"] for run in runs] == ["a/q.jsonl", "b/q.jsonl"]


def test_corpus_sizes_nest_and_keep_the_gold_documents(papers, tmp_path):
    gold = sorted(papers.docs())[2]
    questions = write_questions(tmp_path, {"question": "invented paper", "doc": gold})

    def request(size):
        return Request(questions, str(papers.uri), overrides=[f"eval.corpus_size={size}"], retrieval_only=True)

    small, large = (set(Planner().plan(request(size)).docs) for size in (2, 4))
    assert {gold} < small < large
    assert (len(small), len(large)) == (2, 4)
    scored = evaluate(request(2), tmp_path)
    [(_, episode)] = Results(tmp_path).read_episodes(scored.run.keys)
    assert {doc for doc, _ in episode.ranking} == small
    with pytest.raises(UsageError, match="from 1 "):
        Planner().plan(request(99))


def test_a_run_resumes_and_outages_are_never_wrong_answers(papers, researcher, tmp_path, monkeypatch):
    questions = [json.loads(line) for line in papers.questions.read_text().splitlines()]
    down = {"reader": questions[1]["question"], "judge": questions[2]["question"]}

    def read(messages):
        return Refusal(503) if down["reader"] in messages[1].text else researcher(messages)

    def judge(messages):
        if down["judge"] in messages[1].text:
            return Refusal(503)
        return json.dumps({"verdict": "incorrect" if questions[0]["question"] in messages[1].text else "correct"})

    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret")
    with ScriptedEndpoint(read) as reader, ScriptedEndpoint(judge) as judged:
        request = Request(
            str(papers.questions),
            str(papers.uri),
            overrides=[*at(reader), "reader.api_key_env=OPENAI_API_KEY", *at(judged, "judge")],
        )
        first = evaluate(request, tmp_path, limit=4).summary()
        assert [failure["id"] for failure in first["failed"]] == [questions[1]["id"], questions[2]["id"]]
        assert (first["graded"], first["metrics"]["accuracy"], first["graded_by"]) == (2, 0.5, "scripted, 3 votes")
        assert first["tokens"]["projected"] == round(first["tokens"]["used"] / 2 * len(questions))

        down.update(reader="nothing", judge="nothing")
        reader.requests.clear()
        judged.requests.clear()
        second = evaluate(request, tmp_path, limit=5).summary()
        assert (second["failed"], second["metrics"]["accuracy"]) == ([], 0.8)
        assert (len(reader.requests), len(judged.requests)) == (2 * 2, 3 * 3)

    # Both endpoints are gone, and neither is needed.
    assert evaluate(request, tmp_path, limit=5).summary() == second
    [matched] = regrade(tmp_path, load_settings())
    assert (matched.summary()["metrics"]["accuracy"], matched.graded_by) == (1, "normalised match")
    assert [run.grader for run in Results(tmp_path).runs()] == [""]
    assert not any(b"sk-secret" in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())


def test_the_runs_of_a_sweep_share_one_request_rate_and_one_token_budget(ray_cluster, tmp_path):
    questions = write_questions(tmp_path, *({"id": id, "question": f"Q{id}", "answer": "A"} for id in range(20)))
    (tmp_path / "grid.yaml").write_text("set: {eval.setting: closed-book}\naxes: {eval.seed: [0, 1, 2]}")
    arrivals = []
    with ScriptedEndpoint(lambda messages: arrivals.append(time.monotonic()) or answer("A")) as endpoint:
        limits = ["limits.concurrency=10", "limits.requests_per_minute=600", "limits.tokens=1500"]
        with pytest.raises(DrpixelError, match=r"limits\.tokens"):
            sweep(str(tmp_path / "grid.yaml"), tmp_path, Request(questions, overrides=[*at(endpoint), *limits]))
    assert 10 < len(Results(tmp_path).episodes.done()) <= len(arrivals) < 60
    assert max(arrivals) - min(arrivals) > 0.1 * (len(arrivals) - 1) * 0.6  # the first requests may be late


def test_a_keys_last_success_counts(tmp_path):
    results = Results(tmp_path)
    results.episodes.add([episode_row("a", Episode(error="down")), episode_row("b", Episode(error="down"))])
    results.episodes.add([episode_row("a", Episode([("x", 1)])), episode_row("a", Episode([("y", 2)]))])
    results.episodes.add([episode_row("a", Episode(error="down again"))])
    assert results.episodes.done() == {"a"}
    assert dict(results.read_episodes({"a", "b", "c"})) == {"a": Episode([("y", 2)]), "b": Episode(error="down")}


def test_results_live_in_object_storage_too(papers, bucket):
    drpixel(
        "eval", papers.questions, "--retrieval-only", "--corpus", papers.uri, "--out", f"{bucket}/out", "--limit", 2
    )
    [run] = drpixel_json("report", f"{bucket}/out")["runs"]
    assert run["finished"] == 2
    assert Results(f"{bucket}/out").names("report_files/pages")


def test_a_newer_record_is_refused(tmp_path):
    Results(tmp_path).write("runs/a.json", '{"format": 99}')
    with pytest.raises(DrpixelError, match="format version 99"):
        Results(tmp_path).runs()


def test_a_grid_is_the_product_of_its_axes(tmp_path):
    (tmp_path / "q.jsonl").touch()
    (grid := tmp_path / "grid.yaml").write_text(
        """
        questions: q.jsonl
        set: {agent: {max_searches: 5}}
        axes:
          model: {small: {reader.model: "1.10"}, large: {reader: {model: l}, config: paper}}
          eval.corpus_size: [null, 10]
        exclude: [{model: large, eval.corpus_size: 10}]
        """
    )
    requests = read_grid(str(grid), Request())
    assert [tuple(request.labels.values()) for request in requests] == [
        ("small", "all"),
        ("small", "10"),
        ("large", "all"),
    ]
    settings = [load_settings(request.config, request.overrides) for request in requests]
    assert [(one.reader.model, one.profile, one.agent.max_searches) for one in settings[1:]] == [
        ("1.10", "cpu", 5),
        ("l", "paper", 5),
    ]
    assert requests[0].questions == str(tmp_path / "q.jsonl")
    assert len(read_grid(str(grid), Request(overrides=["reader.model=mine"]))) == 2


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("axis: {}", "nearest is 'axes'"),
        ("axes: {a: 3}", "The axis a"),
        ("axes: []", "must hold"),
        ("exclude: [{a: 1}]", "not one of its axes"),
    ],
)
def test_a_wrong_grid_is_explained(tmp_path, content, words):
    (tmp_path / "grid.yaml").write_text(content)
    with pytest.raises(UsageError, match=words):
        read_grid(str(tmp_path / "grid.yaml"), Request("q"))


@pytest.mark.parametrize("grid", sorted(file.stem for file in GRIDS.iterdir()))
def test_every_built_in_grid_has_valid_and_distinct_runs(grid):
    requests = read_grid(grid, Request("q"))
    assert len({repr(load_settings(request.config, request.overrides)) for request in requests}) == len(requests) > 1


def test_a_ledger_merges_its_files_and_keeps_its_order(tmp_path):
    ledger = Ledger(f"{tmp_path}/ledger.lance")
    for number in range(120):
        ledger.add([(f"key {number % 2}", "", str(number))])
    assert len(ledger.table.open().get_fragments()) < 30
    assert list(ledger.read()) == [("key 0", "", "118"), ("key 1", "", "119")]


def test_questions_that_always_fail_keep_no_later_run_from_the_others(ray_cluster, tmp_path):
    records = [{"id": id, "question": "Refused" if id < 30 else "Q", "answer": "A"} for id in range(36)]

    def play(messages):
        return Refusal(400, "maximum context length") if "Refused" in messages[1].text else answer("A")

    with ScriptedEndpoint(play) as endpoint:
        overrides = [*at(endpoint), "limits.concurrency=1", "eval.setting=closed-book"]
        request = Request(write_questions(tmp_path, *records), overrides=overrides)
        with pytest.raises(DrpixelError, match="25 failures in a row"):
            evaluate(request, tmp_path)
        summary = evaluate(request, tmp_path).summary()
    assert (len(summary["failed"]), summary["finished"], summary["metrics"]["accuracy"]) == (30, 6, 1)


def test_the_command_line_drops_only_an_axis_that_it_fixes(tmp_path):
    levels = {name: {"reader.model": name, "reader.base_url": "http://old"} for name in "ab"}
    (grid := tmp_path / "grid.yaml").write_text(json.dumps({"axes": {"model": levels}}))

    def readers(grid, override):
        requests = read_grid(str(grid), Request("q", overrides=[override]))
        found = (load_settings(overrides=request.overrides).reader for request in requests)
        return [(reader.model, reader.base_url) for reader in found]

    assert readers(grid, "reader.base_url=http://new") == [("a", "http://new"), ("b", "http://new")]
    assert readers(grid, "reader.model=c") == [("c", "http://old")]
    grid.write_text("axes: {arm: {page: {eval.setting: page, eval.seed: 1}, text: {eval.setting: text}}}")
    assert len(readers(grid, "eval.setting=text")) == 1
    assert len(readers("training", "reader.model=c")) == 3  # its seeds
