"""What release 0.1 stored opens whole, with its PDFs gone.

The archive was written by commit 1d1f303, from two of the example papers and scripted models.
"""

import json
import shutil
from pathlib import Path

import pytest

import drpixel
from drpixel.api import open_corpus
from drpixel.evaluation.results_folder import Results
from drpixel.models.images import decode
from drpixel.questions.question_set import QuestionSet
from drpixel.retrieval.search import Searcher
from drpixel.training.jsonl import ExampleFile
from drpixel.training.token_sequences import load_pictures
from tests.commands import in_process_json


@pytest.fixture
def stored(tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).with_name("format-1.tar.xz"), tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_a_corpus_is_searched_and_read(stored):
    [hit] = drpixel.search("Adafactor", 1, corpus="corpus")
    page = Searcher(*open_corpus("corpus")).page(hit.doc, hit.page)
    assert (page.doc, page.page, decode(page.image).width) == ("kestrel-sparse-attention", 2, 425)
    assert in_process_json("status", "--corpus", "corpus")["documents"] == 2


def test_a_run_has_the_figures_that_it_had(stored):
    [before] = json.loads((stored / "answers/summary.json").read_text())
    [run] = Results("answers").runs()
    episodes = [episode.trajectory for _, episode in Results("answers").read_episodes(run.keys)]
    assert [(one.answer, len(one.citations)) for one in episodes] == [("Adafactor", 1)] * 5
    assert in_process_json("report", "answers", "--no-pages")["runs"][0]["metrics"] == pytest.approx(before["metrics"])


def test_a_run_that_is_made_again_takes_the_place_of_the_stored_one(stored):
    again = in_process_json("eval", "asked.jsonl", "--retrieval-only", "--out", "retrieval", "--corpus", "corpus")
    assert (again["finished"], again["metrics"]["recall@1"]) == (5, 0.8)
    assert len(Results("retrieval").runs()) == 1


def test_rollouts_have_their_pages(stored):
    file = ExampleFile("rollouts/trajectories.jsonl")
    assert [len(load_pictures(example, file, 20_000)) for example in file.read().values()] == [2, 2]


def test_a_question_set_is_read(stored):
    assert len(QuestionSet("questions").entries()) == 3
