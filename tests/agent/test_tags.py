import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from drpixel.agent import Action
from drpixel.agent.tags import as_text, read_turn, says_not_found, write_turn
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


@pytest.mark.parametrize(
    "text",
    [
        "<think>I reply <answer>words</answer>. So.</think><answer>real</answer>",
        "I reply <answer>words</answer>. So.\n</think>\n\n<answer>real",
        "I reply <answer>words</answer>. So. <answer>real</answer>",
        "<think>I reply <answer>words</answer>. So. <answer>real</answer></think>",
        f"<think>Not {CALL}x</call_tool>, as <tool_output> has it.</think><answer>real</answer>",
        "<think>After <think>...</think> comes <answer>words</answer>.</think><answer>real</answer>",
        "<think>So.</think><answer>real</answer><think>Or?</think><answer>words</answer>",
    ],
)
def test_an_answer_within_the_reasoning_is_not_the_answer(text):
    assert read_turn(Reply(text))[1] == Action("answer", "real")


@pytest.mark.parametrize("ending", ["", "\n</think>\n\n"])
def test_a_reply_cut_off_while_reasoning_has_no_action(ending):
    assert read_turn(Reply(f"<think>Maybe <answer>7</answer>, but{ending}", truncated=True))[1] is None


def test_only_a_plain_not_found_is_one():
    assert all(
        map(
            says_not_found,
            ["NOT FOUND", "Not found.", "**NOT FOUND** in these", "not found: no data", "Only 2023. NOT FOUND"],
        )
    )
    assert not any(
        map(says_not_found, ["The gene was not found.", "Not found in mice, only in rats.", "404 NOT FOUND"])
    )
