import pyarrow as pa
import pytest

from drpixel.corpus.doc_ids import nearest_id

IDS = sorted(["attention", "zebra-crossings", *(f"report-{number:05}" for number in range(0, 20_000, 7))])


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("xttention", "attention"),
        ("ttention", "attention"),
        ("erport-07007", "report-07007"),
        ("Report-07007", "report-07007"),
        ("report-07007.pdf", "report-07007"),
        ("zebra-cross", "zebra-crossings"),
        ("something else", None),
        ("", None),
    ],
)
def test_a_misspelt_id_finds_the_one_that_was_meant(typed, meant):
    assert nearest_id(typed, set(IDS), pa.chunked_array([IDS])) == meant
