import base64
import hashlib
import io
import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from drpixel.errors import DrpixelError
from drpixel.evaluation.benchmarks import read_benchmark
from drpixel.evaluation.benchmarks.images_to_pdfs import unpack
from drpixel.evaluation.grading import grade
from drpixel.evaluation.question import Evidence
from tests.commands import drpixel_json
from tests.scripted import png

PAGES = {7: ("report/2024", 2, "red"), 3: ("report/2024", 0, "green"), 5: ("slides", 0, "blue")}


def write_vidore(folder):
    tables = {
        "corpus": [
            {
                "corpus_id": id,
                "image": {"bytes": png(size=(301, 207), colour=colour)},
                "doc_id": doc,
                "page_number_in_doc": page,
            }
            for id, (doc, page, colour) in PAGES.items()
        ],
        "queries": [
            {
                "query_id": id,
                "query": "Which?",
                "language": language,
                "content_type": ["Text", "Chart"],
                "answer": "Red",
            }
            for id, language in enumerate(["english", "french"])
        ],
        "qrels": [
            {"query_id": query, "corpus_id": id, "score": score}
            for query, id, score in [(0, 7, 2), (0, 5, 1), (1, 3, 1)]
        ],
    }
    for name, rows in tables.items():
        (folder / name).mkdir(parents=True)
        for shard, row in enumerate(rows):
            pq.write_table(pa.Table.from_pylist([row]), folder / name / f"test-0000{shard}-of-0000{len(rows)}.parquet")
    return folder


def test_vidore_joins_its_tables_and_counts_pages_from_zero(tmp_path):
    source = str(write_vidore(tmp_path))
    [question] = read_benchmark(source).questions
    assert question.evidence == (Evidence("report_2024", 3, 2), Evidence("slides", 1, 1))
    assert (question.modality, question.grading) == ("figure", "strict")
    assert [question.id for question in read_benchmark(source, "French").questions] == ["1"]
    assert len(read_benchmark(source, "all").questions) == 2
    with pytest.raises(DrpixelError, match="one of english, french"):
        read_benchmark(source, "german")


def test_page_images_ingest_with_their_own_numbers_and_pixels(tmp_path, library):
    source = write_vidore(tmp_path / "vidore")
    assert drpixel_json("unpack", source, "--out", library.folder) == {"documents": 2}
    assert len(unpack(str(source), library.folder)) == 2  # again, and it finds its own files
    library.ingest("render.ocr=false")
    for doc, page, colour in PAGES.values():
        stored = Image.open(io.BytesIO(library.searcher().page(doc.replace("/", "_"), page + 1).image))
        assert stored.convert("RGB").tobytes() == Image.new("RGB", (301, 207), colour).tobytes()


def test_unpacking_never_overwrites_another_file(tmp_path):
    image = base64.b64encode(png()).decode()
    (tmp_path / "irpapers-docs.csv").write_text(f"pdf_id,page_number,base64_str\n4,1,{image}\n")
    (tmp_path / "4.pdf").write_text("mine")
    with pytest.raises(DrpixelError, match="is another file"):
        unpack(str(tmp_path), tmp_path)
    assert (tmp_path / "4.pdf").read_text() == "mine"
    assert unpack(str(tmp_path), tmp_path / "pdfs") == [tmp_path / "pdfs" / "4.pdf"]


def test_each_layout_has_its_own_first_page(tmp_path):
    records = {
        "drpixelbench": ({"qid": "q", "question": "Q", "gold_answer": "A", "doc": "17", "page": 4}, 5),
        "irpapers": ({"dataset_id": "17_4", "question": "Q", "pdf_id": 17, "page_number": 4}, 4),
        "own": ({"id": "q", "question": "Q", "doc": "17", "page": 4}, 4),
    }
    for name, (record, page) in records.items():
        (tmp_path / "own.json").write_text(json.dumps([record]))
        benchmark = read_benchmark(str(tmp_path / "own.json"))
        assert (benchmark.name, benchmark.questions[0].evidence) == (name, (Evidence("17", page),))


def test_a_folder_with_several_question_files_asks_for_one(tmp_path):
    for name in ("train.jsonl", "dev.jsonl"):
        (tmp_path / name).write_text('{"question": "Q"}')
    with pytest.raises(DrpixelError, match=r"dev\.jsonl, train\.jsonl"):
        read_benchmark(str(tmp_path))


def test_the_published_samples_read(test_data):
    def read(name):
        return read_benchmark(str(test_data / "benchmarks" / name)).questions

    assert read("drpixelbench")[4].evidence == (Evidence("2504.02579", 1),)
    own = read_benchmark(str(test_data / "questions.jsonl")).questions
    assert [(one.question, one.evidence) for one in read("irpapers")] == [(one.question, one.evidence) for one in own]
    assert all(Path(one.image).is_file() and one.grading == "halves" for one in read("m3sciqa"))
    assert read("m3sciqa")[0].evidence == (Evidence("2110.09915"),)
    assert [item.page for item in read("vidore_v3/hr")[0].evidence] == [103]
    airqa = read("airqa")
    assert len(airqa) == 14
    assert any("Social Biases in Text-to-SQL" in one.prompt and one.instruction in one.prompt for one in airqa)
    for question in airqa:
        assert grade(question, right_answer(question.check), None) == 1, question.check
        assert grade(question, "Something else.", None) == 0


def right_answer(check):
    options = check["eval_kwargs"]
    if "eval_func_list" in options:
        parts = zip(options["eval_func_list"], options["eval_kwargs_list"], strict=True)
        return repr([right_answer({"eval_func": name, "eval_kwargs": kwargs}) for name, kwargs in parts])
    if check["eval_func"] == "eval_element_included":
        return options["gold"][-1]
    points = " ".join(options.get("scoring_points", ()))
    return str(options.get("gold", options.get("reference_answer") or options.get("formulas") or points))


class Hub(BaseHTTPRequestHandler):
    """As much of Hugging Face as a download needs, for the files under `server.folder`."""

    def do_GET(self):
        folder, path, commit = self.server.folder, urlsplit(self.path).path, "a" * 40
        names = [file.relative_to(folder).as_posix() for file in folder.rglob("*") if file.is_file()]
        if "/resolve/" in path:
            self.server.fetched.add(name := path.split("/", 6)[6])
            body = (folder / name).read_bytes()
        elif "/tree/" in path:
            sizes = {name: (folder / name).stat().st_size for name in names}
            body = json.dumps(
                [{"type": "file", "path": name, "size": sizes[name], "oid": name} for name in names]
            ).encode()
        else:
            body = json.dumps(
                {"id": "team/set", "sha": commit, "siblings": [{"rfilename": name} for name in names]}
            ).encode()
        self.send_response(200)
        for name, value in {
            "Content-Length": len(body),
            "ETag": hashlib.sha1(body).hexdigest(),
            "X-Repo-Commit": commit,
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


def test_a_name_on_the_hub_fetches_only_the_questions_and_then_works_offline(tmp_path, library):
    library.write("paper.pdf", "Nothing here.", "Otters hold hands.")
    library.ingest()
    record = {"qid": "q", "question": "otters", "gold_answer": "A", "doc": "paper", "page": 1}
    for name, text in {
        "bench/questions.json": json.dumps([record]),
        "index/page/rows.json": "[]",
        "corpus/pages/shard-0.tar": "x",
    }.items():
        (tmp_path / "hub" / name).parent.mkdir(parents=True)
        (tmp_path / "hub" / name).write_text(text)
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        hub.folder, hub.fetched = tmp_path / "hub", set()
        threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
        env = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
        env |= {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HOME": str(tmp_path / "cache")}
        command = ("eval", "team/set", "--retrieval-only", "--corpus", library.uri, "--out", tmp_path / "out")
        assert drpixel_json(*command, env=env)["metrics"]["recall@1"] == 1
        assert hub.fetched == {"bench/questions.json"}
        hub.shutdown()
    assert drpixel_json(*command, env=env | {"HF_HUB_OFFLINE": "1"})["metrics"]["recall@1"] == 1
