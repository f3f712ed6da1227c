from hypothesis import given, settings
from hypothesis import strategies as st

from drpixel.documents.text import clean, passages


def test_ligatures_and_split_words_are_mended():
    assert clean("eﬃcient re-\ntrieval with GPT-\n4\x00\ud800\n") == "efficient retrieval with GPT- 4"


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.tuples(st.text("ab語 \n", min_size=1, max_size=8), st.integers(1, 400)), max_size=6))
def test_passages_are_short_and_lose_nothing(runs):
    text = "".join(piece * times for piece, times in runs)
    assert all(len(passage) <= 900 for passage in passages(text))
    assert "".join("".join(passages(text)).split()) == "".join(text.split())
