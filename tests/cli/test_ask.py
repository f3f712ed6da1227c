import base64
import io
import json
import re

import pytest
from PIL import Image
from typer.testing import CliRunner

import drpixel as api
from drpixel.agent.loop import Agent
from drpixel.agent.tools import page_tools
from drpixel.api import open_corpus
from drpixel.cli import app
from drpixel.documents.ocr import read_lines
from drpixel.errors import DrpixelError, NotFound, UsageError
from drpixel.examples import write_examples
from drpixel.models.chat import open_chat
from tests.commands import drpixel_json
from tests.pdfs import write_pdf
from tests.scripted import Refusal, ScriptedEndpoint, answer, by_turn, call, search

MARKUP = "<script>alert(1)</script> [bold]x[/bold] \x1b[2J"
RESEARCH = by_turn(search("lighthouse", f"Hm {MARKUP}"), call("zoom", "P0_0 0 0 1 .5"), answer(f"41 m {MARKUP} [P1_0]"))


@pytest.fixture(scope="module")
def folder(tmp_path_factory, ray_cluster):
    folder = tmp_path_factory.mktemp("ask")
    write_pdf(folder / "pdfs" / "<b>coast.pdf", ["The harbour is deep.", "The lighthouse is 41 m tall."])
    write_pdf(folder / "pdfs" / "farm.pdf", ["The barn is tall."])
    api.ingest(folder / "pdfs", corpus=folder / "corpus", overrides="embedder=null")
    return folder


def invoke(folder, script, *arguments):
    with ScriptedEndpoint(script) as endpoint:
        options = ["--corpus", str(folder / "corpus"), "--model", "any:1", "--base-url", endpoint.url]
        return CliRunner().invoke(app, [*map(str, arguments), *options]), endpoint.requests


def test_ask_streams_its_steps_and_prints_a_cited_answer(folder):
    done, requests = invoke(folder, RESEARCH, "ask", "How tall is the lighthouse?")
    assert done.exit_code == 0
    assert "Search page: lighthouse" in done.stderr
    assert done.stdout.startswith("41 m <script>alert(1)</script> [bold]x[/bold]")
    assert "coast, page 2" in done.stdout
    assert "\x1b" not in done.output
    assert requests[0]["model"] == "any:1"


def test_json_is_one_value_and_failed_files_give_status_3(folder, tmp_path):
    write_pdf(tmp_path / "pdfs" / "coast.pdf", ["The lighthouse is 41 m tall."])
    (tmp_path / "pdfs" / "broken.pdf").write_text("no PDF")
    with ScriptedEndpoint(RESEARCH) as endpoint:
        options = ["--pdfs", "pdfs", "--set", "embedder=null", "--model", "any", "--base-url", endpoint.url]
        result = drpixel_json("ask", "How tall?", *options, cwd=tmp_path, status=3)
    assert result.keys() == {"answer", "status", "citations", "steps", "usage"}
    assert result["citations"] == [{"doc": "coast", "source": str(tmp_path / "pdfs" / "coast.pdf"), "page": 1}]
    assert [step["action"] for step in result["steps"]] == ["search_page", "zoom", "answer"]
    assert result["usage"]["input_tokens"] > 0


def test_the_report_holds_the_reasoning_and_the_cited_page_and_no_foreign_markup(folder, tmp_path):
    invoke(folder, RESEARCH, "ask", f"How tall? {MARKUP}", "--html", tmp_path / "new" / "report.html")
    html = (tmp_path / "new" / "report.html").read_text()
    assert "Hm &lt;script&gt;" in html
    assert "<script" not in html and "<b>" not in html
    assert all(link.startswith(("data:image/", "#")) for link in re.findall(r'(?:src|href)="([^"]*)', html))
    cited = base64.b64decode(re.search(r'id="cited-1".*?base64,([^"]+)', html, re.DOTALL)[1])
    assert Image.open(io.BytesIO(cited)).size == (875, 625)


def test_an_image_and_a_document_go_with_the_question(folder, tmp_path):
    Image.new("RGB", (90, 70), "red").save(tmp_path / "photo.jpg")
    script = by_turn(search("tall"), answer("Red [P0_0]"))
    arguments = ["ask", "Which?", "--image", tmp_path / "photo.jpg", "--doc", "farm", "--json"]
    done, requests = invoke(folder, script, *arguments)
    assert requests[0]["messages"][1]["content"][0]["type"] == "image_url"
    assert [page["doc"] for page in json.loads(done.stdout)["steps"][0]["pages"]] == ["farm"]


def test_not_found_is_a_success_and_no_answer_is_not(folder):
    done, _ = invoke(folder, by_turn(search("whales"), answer("NOT FOUND")), "ask", "Whales?")
    assert (done.exit_code, done.stdout.strip()) == (0, "The answer was not found in the documents.")
    done, _ = invoke(folder, by_turn("Hello!"), "ask", "Whales?")
    assert (done.exit_code, done.stdout) == (1, "")


def test_what_the_model_did_find_comes_with_not_found(folder, tmp_path):
    script = by_turn(search("lighthouse"), answer("NOT FOUND. Only its height is given [P0_0]."))
    done, _ = invoke(folder, script, "ask", "How old?", "--html", tmp_path / "report.html")
    assert done.stdout.startswith(
        "The answer was not found in the documents. Only its height is given.\n  <b>coast, page 2"
    )
    assert re.search('height is given.*id="cited-1"', (tmp_path / "report.html").read_text(), re.DOTALL)
    result = json.loads(invoke(folder, script, "ask", "How old?", "--json")[0].stdout)
    assert (result["status"], result["answer"], len(result["citations"])) == (
        "not_found",
        "Only its height is given.",
        1,
    )


def test_an_answer_in_the_reasoning_does_not_stop_the_reply(folder):
    script = by_turn(search("lighthouse"), answer("41 m [P0_0]", "The form is <answer>words</answer>, so:"))
    assert invoke(folder, script, "ask", "How tall?", "--set", "agent.style=free")[0].stdout.startswith("41 m\n")


def test_an_outage_is_an_error(folder):
    done, _ = invoke(folder, [search("lighthouse"), Refusal(404, "no such model")], "ask", "How tall?")
    assert isinstance(done.exception, DrpixelError)
    assert "no such model" in str(done.exception)


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"question": ""}, UsageError),
        ({"image": b"no image"}, UsageError),
        ({"html": "."}, UsageError),
        ({"doc": "absent"}, NotFound),
        ({"overrides": "reader.base_url=localhost:8000"}, UsageError),
    ],
)
def test_a_wrong_request_is_refused_before_a_model_loads(folder, options, error):
    with pytest.raises(error):
        api.ask(**{"question": "?", "corpus": folder / "corpus", "overrides": f"reader.model={folder}"} | options)


def test_doctor_notices_a_model_that_does_not_see(folder):
    done, _ = invoke(folder, ["Hello", "I see no image."], "doctor", "--json")
    checks = {check["name"]: check["ok"] for check in json.loads(done.stdout)["checks"]}
    assert (done.exit_code, checks) == (1, {"corpus": True, "reader": True, "vision": False})


def test_doctor_notices_a_server_that_loses_the_start_of_a_prompt_of_real_size(folder):
    def forgetful(messages):
        return "".join(line.text for image in messages[-1].images[:1] for line in read_lines(image)) or "Hello"

    done, requests = invoke(folder, forgetful, "doctor")
    assert re.search(r"ok +vision.*\nFAILED context: .*OLLAMA_CONTEXT_LENGTH", done.stdout)
    assert str(requests[-1]).count("data:image") == 9


def test_doctor_names_a_missing_corpus_and_a_refused_key(tmp_path):
    done, _ = invoke(tmp_path, [Refusal(401)], "doctor")
    assert done.exit_code == 1
    assert re.search(r"FAILED corpus: .*\nFAILED reader: .*--api-key-env", done.stdout)


def test_the_default_model_passes_doctor_and_reads_a_chart_of_the_examples(tmp_path, ray_cluster):
    questions = map(json.loads, write_examples(tmp_path / "all").read_text().splitlines())
    gold = next(question for question in questions if question["modality"] == "figure")
    options = {"pdfs": tmp_path / "all" / f"{gold['doc']}.pdf", "corpus": tmp_path / "corpus"}
    episode = api.ask(gold["question"], overrides="embedder=null", **options)
    assert gold["answer"] in episode.answer
    assert [view.page for view in episode.citations] == gold["pages"]
    done = CliRunner().invoke(app, ["doctor", "--corpus", str(tmp_path / "corpus")])
    assert (done.exit_code, done.stdout.count("ok ")) == (0, 3)


def test_the_default_model_answers_from_a_passage_and_not_what_the_documents_do_not_say(library):
    library.write("a.pdf", "Melbourne is a large city of Australia. Venture capital there reached 41 million in 2020.")
    library.ingest()
    store, settings = open_corpus(library.uri)
    searcher = library.searcher()
    agent = Agent(open_chat(settings.reader), searcher, page_tools(searcher, settings.agent), settings.agent)
    assert "41 million" in agent.run("How much venture capital was there in 2020?").answer
    done = CliRunner().invoke(app, ["ask", "What is the capital of Australia?", "--corpus", store.uri])
    assert done.exit_code == 0
    assert re.match(r"The reader is unsure.*--model NAME.*\n  a, page 1.*\n    Melbourne is a large", done.stdout)
