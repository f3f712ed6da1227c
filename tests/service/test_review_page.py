"""The review page in Chromium."""

import json
import subprocess
from contextlib import contextmanager
from dataclasses import replace

import httpx
import pytest
from playwright.sync_api import expect

from drpixel.questions.question_set import Entry, QuestionSet
from tests.commands import DRPIXEL
from tests.service.browser import chromium

MARKUP = "<img src=x onerror=alert(1)>"


@contextmanager
def reviewing(folder):
    """The server is killed outright at the end."""
    with subprocess.Popen([*DRPIXEL, "review", folder, "--port", "0"], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().split()[-1]
        finally:
            process.kill()


def test_decisions_by_keyboard_are_saved_at_once_and_survive_a_restart(papers, tmp_path):
    doc = "reefnet-coral-surveys"
    content = papers.searcher().page(doc, 1).content
    first = Entry("q0", "Which site?", "Lagoon", doc, (2,), "figure", (0.1, 0.2, 0.6, 0.5), MARKUP, doc, content)
    entries = [replace(first, id=f"q{number}", question=f"Site {number}?", answer=f"{number}") for number in range(4)]
    entries[3] = replace(entries[3], content="other")
    QuestionSet(tmp_path).draft(entries, str(papers.uri), 0)

    with chromium() as browser:
        page, faults = browser.new_page(), []
        page.on("pageerror", faults.append)
        with reviewing(tmp_path) as url:
            page.goto(url)
            expect(page.locator("#about")).to_contain_text(MARKUP)
            sheet, mark = (page.locator(part).bounding_box() for part in ("figure img", ".evidence"))
            edges = (mark["x"] - sheet["x"]) / sheet["width"], (mark["y"] - sheet["y"]) / sheet["height"]
            assert (*edges, mark["width"] / sheet["width"]) == pytest.approx((0.1, 0.2, 0.5), abs=0.01)
            page.keyboard.press("a")
            expect(page.locator("#place")).to_have_text("Question 2")
            page.keyboard.press("e")
            page.keyboard.press("ControlOrMeta+a")
            page.keyboard.type("Which reef, rather?")
            page.keyboard.press("Enter")
            expect(page.locator("#place")).to_have_text("Question 3")
            page.keyboard.press("r")
            expect(page.get_by_role("alert")).to_contain_text("has changed")
            assert httpx.get(f"{url}/api/questions", headers={"Host": "elsewhere.test"}).status_code == 403
        page.keyboard.press("a")
        expect(page.locator("#message")).to_contain_text("Not saved")

        with reviewing(tmp_path) as url:
            page.goto(url)
            expect(page.locator("#tally")).to_have_text("3 of 4 reviewed")
            expect(page.locator("#place")).to_have_text("Question 4")
            page.keyboard.press("k")
            expect(page.locator("#review")).to_have_text("rejected")
    assert faults == []

    QuestionSet(tmp_path).draft([replace(entries[2], question="Anew?")], str(papers.uri), 0)  # by another model
    rows = sorted(map(json.loads, (tmp_path / "train.jsonl").open()), key=lambda row: row["id"])
    assert [(row["question"], row["review"]) for row in rows] == [
        ("Site 0?", "accepted"),
        ("Which reef, rather?", "edited"),
        ("Site 3?", "model-labelled"),
    ]
