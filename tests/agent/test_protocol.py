import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from drpixel.agent import Action
from drpixel.agent.protocol import as_text, read_turn, says_not_found, without_citations, write_turn
from drpixel.models.chat import Reply

CALL = '<call_tool name="search_page">'
TAGS = ["<think>", "</think>", CALL, "</call_tool>", "<answer>", "</answer>", "<tool_output>", "\n"]
TAG_SOUP = st.lists(st.sampled_from(TAGS) | st.text(max_size=5), max_size=12).map("".join)


@pytest.mark.parametrize(
    "text",
    [
        f"<think>Why</think>{CALL}bee dance</call_tool>",
        f"Why\n</think>\n\n{CALL}bee dance",
        f"Why {CALL} bee dance </call_tool>",
        f"<think>Why {CALL}bee dance</think>",
        f"<think>Why</think>{CALL}bee dance</call_tool><tool_output>x</tool_output><answer>No</answer>",
        f"<think>Why{CALL}bee dance</call_tool><tool_output>x<think>So</think><answer>No</answer>",
        f'<think>Why</think>{CALL}{{"query": "bee dance", "k": 3}}</call_tool>',
        f'<think>Why</think>{CALL}{{"name": "search_page", "arguments": {{"query": "bee dance"}}}}',
        f'<think>Why</think>{CALL}query="bee dance"</call_tool>',
        f'<think>Why</think>{CALL}"bee dance"</call_tool>',
        "<think>Why</think><call_tool name='search_page' query='bee dance'/>",
    ],
)
def test_a_search_is_read_however_it_arrives(text):
    assert read_turn(Reply(text)) == ("Why", Action("search_page", "bee dance"))


def test_an_action_mentioned_while_thinking_is_not_taken():
    _, action = read_turn(Reply(f"<think>Not <answer>7</answer> yet</think>{CALL}1999</call_tool>"))
    assert action == Action("search_page", "1999")


@pytest.mark.parametrize(
    "reply",
    [Reply(""), Reply("Seven."), Reply(f"{CALL} </call_tool>"), Reply("<answer>It is 7", truncated=True)],
)
def test_a_missing_empty_or_cut_action_is_none(reply):
    assert read_turn(reply)[1] is None


@settings(derandomize=True, max_examples=300)
@given(TAG_SOUP, TAG_SOUP)
def test_outside_text_cannot_change_a_turn(thought, answer):
    read_turn(Reply(thought))
    turn = as_text(f"a{thought}z"), Action("answer", as_text(f"a{answer}z"))
    assert read_turn(Reply(write_turn(*turn))) == turn


def test_citation_marks_leave_the_answer():
    assert without_citations('7 [P0_1], <cite id="P2_0">a[1]</cite> (P1_0, P1_2).') == "7, a[1]."


def test_only_a_plain_not_found_is_one():
    assert all(map(says_not_found, ["NOT FOUND", "Not found.", "**NOT FOUND** in these", "not found: no data"]))
    assert not any(map(says_not_found, ["The gene was not found.", "Not found in mice, only in rats."]))
