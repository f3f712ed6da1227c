import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from drpixel.agent.citations import cited_ids, pieces, without_citations


@pytest.mark.parametrize(
    "mark",
    [
        "[P0_0]",
        "[P0_0, Table 3]",
        "[Table 3, P0_0]",
        '[P0_0: "41 m tall"]',
        "(P0_0)",
        "(see P0_0)",
        "(see [P0_0])",
        "(P0_0, p. 3, Fig. 2b)",
        "(Source: P0_0)",
        "(P0_0, abstract)",
        "(P0_0, Table 3: depth)",
        "as shown in [P0_0]",
        "（P0_0）",
        "【P0_0】",
        "【P0_0†source】",
        "[^P0_0]",
        "[[P0_0]]",
        "**[P0_0]**",
        "<sup>[P0_0]</sup>",
        "[P0_0](#P0_0)",
        r"[P0\_0]",
        "[p0_0]",
        r"\cite{P0_0}",
        "<cite id=P0_0>",
        '<cite id="P0_0"/>',
        "<cite>P0_0</cite>",
        "according to P0_0",
        "P0_0",
    ],
)
def test_a_mark_in_any_form_is_a_citation_and_leaves_the_text(mark):
    assert pieces(f"It is 41 m {mark}.") == ["It is 41 m", ("P0_0",), "."]


@pytest.mark.parametrize(
    ("answer", "text", "ids"),
    [
        ("Six [P0_0 and P0_1]", "Six", "P0_0 P0_1"),
        ("Six [P0_0], [P1_0].", "Six.", "P0_0 P1_0"),
        ("Six [P0_0-P0_2]", "Six", "P0_0 P0_1 P0_2"),
        ('7 [P0_1], <cite id="P2_0">a[1]</cite> (P1_0, P1_2).', "7, a[1].", "P0_1 P1_0 P1_2 P2_0"),
        ("Six[^P0_0]\n\n[^P0_0]: bees, page 2", "Six", "P0_0"),
        ("According to P0_0, it is six.", "it is six.", "P0_0"),
        ("Six. Source: P0_0.", "Six.", "P0_0"),
        ("P0_0 shows six.", "The source shows six.", "P0_0"),
        ("The tower (41 m, P0_0) is red [P0_1].", "The tower (41 m) is red.", "P0_0 P0_1"),
        ("| a | 1 [P0_0] |\n| b | 2 [P0_1] |", "| a | 1 |\n| b | 2 |", "P0_0 P0_1"),
        ("高さは41m【P0_0】です", "高さは41mです", "P0_0"),
        ("That is not reported in [P0_1]; this is 41 [P0_0].", "That is not reported in; this is 41.", "P0_0 P0_1"),
        ("The interval is [0.2, 0.5; P0_0].", "The interval is [0.2, 0.5].", "P0_0"),
        ("Six [P0_0] [not P0_1]", "Six", "P0_0"),
        ("The LED is on pin P0_1 [P0_0]", "The LED is on pin P0_1", "P0_0"),
        ("P0_1 is about ants. Six [P0_0]", "P0_1 is about ants. Six", "P0_0"),
        ("[1, 2] (in metres) [P0_0]", "[1, 2] (in metres)", "P0_0"),
        ('["a", "b" [P0_0]]', '["a", "b"]', "P0_0"),
    ],
)
def test_only_marks_leave_the_text_and_only_marks_cite(answer, text, ids):
    assert (without_citations(answer), sorted(cited_ids(answer))) == (text, ids.split())


@settings(derandomize=True, max_examples=300)
@given(st.text(st.sampled_from("ab [](){}.,*\n")))
def test_text_without_ids_stays_as_it_is(text):
    assert without_citations(text) == text.strip()
