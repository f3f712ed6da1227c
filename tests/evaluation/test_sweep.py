import csv
import json
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from drpixel.evaluation.report.spreadsheets import as_csv
from drpixel.evaluation.report.tables import Table
from drpixel.evaluation.results_folder import Results
from tests.commands import drpixel, in_process, in_process_json
from tests.scripted import ScriptedEndpoint
from tests.service.browser import chromium


@pytest.fixture(scope="module")
def swept(papers, researcher, tmp_path_factory):
    out = tmp_path_factory.mktemp("sweep")
    with ScriptedEndpoint(researcher, record=False) as endpoint:
        options = ["--questions", papers.questions, "--corpus", papers.uri, "--out", out, "--limit", 6]
        options += ["--set", "reader.model=scripted", "--set", f"reader.base_url={endpoint.url}"]
        runs = in_process_json("sweep", "main", *options)["runs"]
    return out, {run["run"]["setting"]: run for run in runs}, options


def rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_each_setting_shows_the_agent_its_own_kind_of_evidence(swept):
    out, runs, _ = swept
    kinds = {}
    for run in Results(out).runs():
        views = [
            view for _, episode in Results(out).read_episodes(run.keys) for view in episode.trajectory.shown.values()
        ]
        kinds[run.labels["setting"]] = {"page" if view.is_page else "figure" if view.box else "chunk" for view in views}
    assert kinds == {
        "page": {"page"},
        "text": {"chunk"},
        "text+figure": {"chunk", "figure"},
        "oracle": {"page"},
        "closed-book": set(),
    }
    assert [run["metrics"]["searches"] for run in runs.values()] == [1, 1, 2, 0, 0]
    assert [run["metrics"].get("page_hit") for run in runs.values()] == [1, 1, 1, None, None]
    assert runs["oracle"]["metrics"]["accuracy"] == 1
    closed = runs["closed-book"]["by_modality"]
    assert (closed["text"]["accuracy"], closed["visual"]["accuracy"]) == (1, 0)


def test_the_job_script_finds_the_sweep_finished(swept):
    job = [sys.executable, Path(__file__).parents[2] / "jobs" / "sweep.py", "main", *map(str, swept[2])]
    done = subprocess.run(job, capture_output=True, text=True, check=True)
    assert "page − closed-book" in done.stdout
    assert Results(swept[0]).episodes.table.open().count_rows() == 30


def test_the_report_has_the_same_figures_in_every_form(swept):
    out, runs, _ = swept
    accuracy = runs["closed-book"]["metrics"]["accuracy"]
    assert f"| closed-book | {100 * accuracy:.1f} (" in in_process("report", out)
    [row] = [
        row
        for row in rows(out / "report.csv")
        if (row["setting"], row["modality"], row["metric"]) == ("closed-book", "all", "accuracy")
    ]
    assert float(row["low"]) < float(row["value"]) == pytest.approx(accuracy, abs=1e-6)
    gains = {
        row["modality"]: float(row["value"])
        for row in rows(out / "differences.csv")
        if (row["second"], row["metric"]) == ("closed-book", "accuracy")
    }
    assert gains == pytest.approx({"all": 1 - accuracy, "visual": 1}, abs=1e-6)
    assert {row["answer"][:3] for row in rows(out / "episodes.csv") if row["accuracy"] == "0.0"} == {"'=H"}


def test_any_episode_opens_with_its_pages(swept):
    with chromium() as browser:
        page = browser.new_page()
        page.goto((swept[0] / "report.html").as_uri())
        expect(page.locator(".plots img")).to_have_count(3)
        page.locator("#list button").first.click()
        expect(page.locator("figure.gold img").first).not_to_have_js_property("naturalWidth", 0)
        page.keyboard.press("Escape")
        page.select_option("[name=run]", index=4)
        page.select_option("[name=mark]", "wrong")
        expect(page.locator("#list tr").first).to_contain_text("<img src=x")
        page.locator("#list button").first.click()
        expect(page.locator("dialog")).to_contain_text("Gold:")
        expect(page.locator("img[src=x]")).to_have_count(0)


def test_a_later_sweep_of_a_grid_replaces_its_runs_and_plots_corpus_size(papers, tmp_path):
    (grid := tmp_path / "grid.yaml").write_text("retrieval_only: true\naxes: {search.keywords: [1, 2]}")
    options = ("--questions", papers.questions, "--corpus", papers.uri, "--out", tmp_path, "--limit", 2, "--no-pages")
    in_process("sweep", grid, *options)
    docs = len(papers.docs())
    (tmp_path / "one.jsonl").write_text(json.dumps({"question": "results", "doc": next(iter(papers.docs()))}))
    grid.write_text(f"retrieval_only: true\naxes: {{eval.corpus_size: [1, null, {docs + 1}]}}")
    assert (
        "Left out 1 of the grid's runs"
        in drpixel("sweep", grid, *options, "--questions", tmp_path / "one.jsonl").stderr
    )
    assert [run.documents for run in Results(tmp_path).runs()] == [1, docs]
    assert "Recall@5 against corpus size" in (tmp_path / "report.md").read_text()
    assert not (tmp_path / "report_files" / "pages").exists()


def test_text_stays_text_in_spreadsheets_and_markdown():
    cells = {"a": "=1+1", "b": " @SUM(A1)", "c": "x;=2", "d": -0.5, "e": "fine - really"}
    [_, row] = csv.reader(as_csv([cells]).decode("utf-8-sig").splitlines())
    assert row == ["'=1+1", "' @SUM(A1)", "x;'=2", "-0.5", "fine - really"]
    assert r"| a\|b \<i\> [x\](y) |" in Table("T", ["h"], [["a|b\n<i> [x](y)"]]).markdown()
