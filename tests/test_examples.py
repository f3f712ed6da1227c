import json
import re

import pymupdf
import pytest

from drpixel.examples import write_examples


@pytest.mark.slow
def test_each_answer_is_only_where_its_question_says(tmp_path):
    questions = [json.loads(line) for line in write_examples(tmp_path).read_text().splitlines()]
    assert len(questions) >= 16
    assert 2 * sum(question["modality"] != "text" for question in questions) >= len(questions)
    scanned = 0
    for question in questions:
        texts = [" ".join(page.get_text().split()) for page in pymupdf.open(tmp_path / f"{question['doc']}.pdf")]
        pattern = rf"(?<![\d.]){re.escape(question['answer'])}(?!\d)"
        found = [number for number, text in enumerate(texts, 1) if re.search(pattern, text)]
        if not texts[question["pages"][0] - 1]:
            scanned += 1
            assert not found
        elif question["modality"] == "figure":
            assert question["pages"][0] not in found
        else:
            assert found == question["pages"]
    assert scanned == 1

    before = {path: path.stat().st_mtime_ns for path in tmp_path.iterdir()}
    write_examples(tmp_path)
    assert before == {path: path.stat().st_mtime_ns for path in tmp_path.iterdir()}
