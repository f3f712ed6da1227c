import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from drpixel.errors import DrpixelError
from drpixel.evaluation.benchmarks import read_benchmark
from drpixel.evaluation.question import Evidence, Question

EXPECTED = (
    Question("007", 'Is "café", too?', "0.50", (Evidence("2310.10", 3), Evidence("2310.10", 4)), "table"),
    Question("2", "Two\nlines?", "", (Evidence("12"),)),
)
RECORDS = [
    {
        "id": "007",
        "question": 'Is "café", too?',
        "answer": "0.50",
        "doc": "2310.10",
        "pages": [3, 4],
        "modality": "table",
    },
    {"id": "2", "question": "Two\nlines?", "answer": None, "doc": "12", "pages": [], "modality": None},
]
HEADER = "id,question,answer,doc,pages,modality\n"
ROWS = '007,"Is ""café"", too?",0.50,2310.10,3;4,table\n2,"Two\nlines?",,12,,\n'


def read(folder, name, content):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_benchmark(str(folder / name)).questions


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("q.jsonl", "\n".join(map(json.dumps, RECORDS))),
        ("q.JSONL", "\ufeff" + "\r\n\r\n".join(map(json.dumps, [*RECORDS, {}, RECORDS[0]]))),
        ("q.jsonl", json.dumps(RECORDS, indent=2)),
        ("q.json", json.dumps({"questions": RECORDS})),
        ("q.json", json.dumps(RECORDS).replace('"2310.10"', "2310.10").replace('"0.50"', "0.50").replace('"12"', "12")),
        ("q.txt", "\n".join(map(json.dumps, RECORDS))),
        ("q.csv", HEADER + ROWS),
        ("q.csv", "\ufeff" + (HEADER + ROWS).replace("\n", "\r\n")),
        ("q.csv", "My questions, draft 2,,,,\n,,,,,\n" + HEADER + "\n" + ROWS + ",,,,,\n"),
        ("q.csv", HEADER + ROWS.replace("2310.10", '"=""2310.10"""').replace("3;4", "pp. 3 - 4")),
        (
            "q.csv",
            "sep=;\nID;Question ;Answer;Doc;Page;Modality;\n"
            '007;"Is ""café"", too?";0.50;2310.10;3, 4;Table;\n2;"Two\nlines?";;12\n',
        ),
        (
            "q.tsv",
            HEADER.replace(",", "\t")
            + '007\tIs "café", too?\t0.50\t2310.10\t[3.0, 4.0]\ttable\n2\t"Two\nlines?"\t\t12\n',
        ),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, name, content):
    assert read(tmp_path, name, content) == EXPECTED


def test_parquet_keeps_whole_numbers_whole(tmp_path):
    pq.write_table(pa.Table.from_pylist(RECORDS), tmp_path / "a.parquet")
    pq.write_table(pa.table({"id": [1.0], "question": ["Q"], "doc": [12.0], "pages": [3.0]}), tmp_path / "b.parquet")
    assert read_benchmark(str(tmp_path / "a.parquet")).questions == EXPECTED
    assert read_benchmark(str(tmp_path / "b.parquet")).questions == (Question("1", "Q", "", (Evidence("12", 3),)),)


def test_evidence_spans_documents_and_has_grades(tmp_path):
    evidence = [{"doc": "a", "page": 2, "grade": 2}, {"doc": "b"}, {"doc": "c", "page": 1, "grade": 0}]
    cell = json.dumps(evidence).replace('"', '""')
    [plain] = read(tmp_path, "q.jsonl", json.dumps({"id": 1, "question": "Q", "evidence": evidence}))
    [celled] = read(tmp_path, "q.csv", f'id,question,evidence\n1,Q,"{cell}"\n')
    assert plain.evidence == celled.evidence == (Evidence("a", 2, 2), Evidence("b"))


def test_ids_that_are_left_out_do_not_depend_on_the_order(tmp_path):
    first, second = read(tmp_path, "a.csv", "question\nOne, or two?\nThree?\n")
    assert first.question == "One, or two?"
    assert read(tmp_path, "b.csv", "question\nThree?\nOne, or two?\n") == (second, first)


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("q.jsonl", "", "holds no questions"),
        ("q.jsonl", '{"question": "A"}\n{"question": "B"\n', "line 3, is not valid JSON"),
        ("q.jsonl", '{"question": "A"}\n\n{"id": 2, "question": " "}', "line 3, has no question"),
        ("q.jsonl", '{"qestion": "A"}', "rename the field 'qestion'"),
        ("q.jsonl", '["A"]', "is not an object"),
        ("q.jsonl", '{"question": "A", "doc": "a", "pages": [0]}', "pages count up from 1"),
        ("q.jsonl", '{"question": "A", "pages": [1]}', "no doc"),
        ("q.jsonl", '{"id": 1, "question": "A"}{"id": 1, "question": "B"}', "the id '1'"),
        ("q.jsonl", '{"question": "A", "evidence": [{"doc": "a", "grade": "high"}]}', "grade 'high'"),
        ("q.csv", "question,doc,pages\nA,a,03-Apr\n", "line 2, has pages '03-Apr'"),
        ("q.csv", "question,doc,pages\nA,a,3.4\n", "has pages '3.4'"),
        ("q.csv", "question,doc\nA, or B,a\n", "line 2, has more cells"),
        ("q.csv", 'question,doc\n"A,a\nB,b\n', "line 2, opens a quotation mark"),
        ("q.csv", "question,doc,Doc\nA,a,b\n", "two columns named doc"),
        ("q.csv", "frage,doc\nA,a\n", "no header row"),
        ("q.csv", "question\ncafé\n".encode("cp1252"), "not UTF-8"),
        ("q.xlsx", b"PK", "save it as CSV"),
        ("q.parquet", b"PAR1", "not a Parquet file"),
    ],
)
def test_a_fault_is_named_with_its_place(tmp_path, name, content, words):
    with pytest.raises(DrpixelError, match=words):
        read(tmp_path, name, content)


def test_a_mistyped_path_is_not_looked_up_on_the_hub(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("drpixel.evaluation.benchmarks.find_files._fetched", None)
    (tmp_path / "data").mkdir()
    for source in ("data/questions", "elsewhere/questions.jsonl", "a/b/c"):
        with pytest.raises(DrpixelError, match="does not exist"):
            read_benchmark(source)
