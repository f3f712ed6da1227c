import threading
import time

import pytest

from drpixel.agent import Agent, Delta, Result, Tool, Trajectory, page_tools
from drpixel.agent.conversation import dialogue
from drpixel.agent.page_images import picture
from drpixel.agent.policies import style_for
from drpixel.agent.policies.tools import in_tags
from drpixel.agent.summary import outcome
from drpixel.agent.transcript import request
from drpixel.config import load_settings
from drpixel.config.agent import AgentSettings
from drpixel.models.chat import open_chat
from drpixel.models.chat.messages import PLAIN
from drpixel.models.chat.request_body import request_body
from tests.scripted import Refusal, ScriptedEndpoint, Shelf, Stream, answer, by_turn, function, search

SHELF = Shelf({"bees": [f"bees page{n}" for n in range(1, 41)], "ants": ["ants dig", "nests"]})
DONE = {"content": "They dig [P0_0]."}


def calls(*queries, **fields):
    return {"tool_calls": [function("search_page", f"id-{query}", query=query) for query in queries]} | fields


def run(script, *, tools=None, on_delta=None, **changes):
    settings = AgentSettings(**changes)
    with ScriptedEndpoint(script) as endpoint:
        agent = Agent(open_chat(endpoint.settings()), SHELF, tools or page_tools(SHELF, settings), settings)
        return agent.run("What do ants do?", on_delta=on_delta), endpoint.requests


def test_auto_picks_tools_for_an_endpoint_but_not_for_a_model_that_was_trained_on_tags(tmp_path):
    (prompt := tmp_path / "prompt.txt").write_text("Use tags.")
    endpoint = ["reader.model=big", "reader.base_url=http://127.0.0.1:9/v1"]
    cases = [
        ([], endpoint),
        (["paper"], endpoint),
        ([], [*endpoint, f"agent.system_prompt={prompt}"]),
        ([], endpoint[:1]),
    ]
    every = [load_settings(*case) for case in cases]
    assert [style_for(one.reader, one.agent) for one in every] == ["tools", "free", "free", "free"]


def test_images_follow_the_tool_messages_and_a_providers_fields_go_back_unchanged():
    turn = calls("ants", "page7", content="Notes: none.", reasoning_content="Hm.", reasoning_details=[{"type": "x"}])
    turn["tool_calls"][0]["extra_content"] = {"google": {"thought_signature": "signed"}}
    episode, requests = run([turn, {"content": "They dig [P0_0] [P1_0]."}])
    assert (episode.answer, [view.page for view in episode.citations]) == ("They dig.", [1, 7])
    _, _, said, *results, images = requests[1]["messages"]
    assert said == {"role": "assistant", **turn}
    assert [(one["role"], one["tool_call_id"], type(one["content"])) for one in results] == [
        ("tool", "id-ants", str),
        ("tool", "id-page7", str),
    ]
    assert (images["role"], str(images).count("data:image/png")) == ("user", 2)

    stored = Trajectory.from_json(episode.to_json())
    rebuilt = request(stored, 2, lambda view: picture(SHELF, view, stored.display))
    assert request_body(load_settings().reader, rebuilt, PLAIN, ())["messages"] == requests[1]["messages"]


def test_the_calls_of_a_turn_run_together():
    meeting = threading.Barrier(2, timeout=10)
    tool = Tool("search_page", "query", "", lambda query, episode: Result(note=str(meeting.wait())), True)
    episode, _ = run([calls("a", "b"), DONE], tools=[tool])
    assert {step.result.note for step in episode.searches} == {"0", "1"}


def test_each_call_counts_against_the_budget_and_a_page_comes_once():
    episode, requests = run([calls("ants", "dig", "bees"), DONE], max_searches=2)
    assert (episode.status, len(episode.searches), list(episode.views)) == ("answered", 2, ["P0_0"])
    assert ["budget" in message["content"] for message in requests[1]["messages"][3:6]] == [False, False, True]
    assert requests[1]["tool_choice"] == "none" and requests[1]["tools"] == requests[0]["tools"]


def test_a_wrong_call_is_answered_and_does_not_spoil_the_others():
    broken = function("search_page", "b")
    broken["function"]["arguments"] = '{"query": '
    turn = {"tool_calls": [function("fly", "a", to="x"), broken, function("search_page", "c", query="ants")]}
    zoom = {"tool_calls": [function("zoom")]}
    zoom["tool_calls"][0]["function"]["arguments"] = '{"bottom": 1, "right": 1, "top": 0.5, "left": 0, "id": "P0_0"}'
    episode, requests = run([turn, zoom, {"content": "Dig [P1_0]"}])
    said, unknown, invalid, *_ = requests[1]["messages"][2:]
    assert "no such tool" in unknown["content"] and "valid arguments" in invalid["content"]
    assert said["tool_calls"][1]["function"]["arguments"] == "{}"
    assert episode.citations[0].box == (0, 0.5, 1, 1)


@pytest.mark.parametrize(
    "text",
    [
        '<call_tool name="search_page">ants dig</call_tool>',
        '<tool_call>\n{"name": "search_page", "arguments": {"query": "ants dig"}}\n</tool_call>',
        "<tool_call>\n<function=search_page>\n<parameter=query>\nants dig\n</parameter>\n</function>\n</tool_call>",
        '```json\n{"name": "search_page", "parameters": {"query": "ants dig"}}\n```',
        '[TOOL_CALLS][{"name": "search_page", "arguments": "{\\"query\\": \\"ants dig\\"}"}]',
        'search_page(query="ants dig")',
    ],
)
def test_a_call_that_is_written_as_text_is_understood(text):
    episode, requests = run([{"content": f"I will look.\n{text}"}, {"content": "<answer>They dig [P0_0].</answer>"}])
    assert (episode.steps[0].thought, episode.steps[0].action.argument) == ("I will look.", "ants dig")
    assert episode.answer == "They dig."
    assert [message["role"] for message in requests[1]["messages"][2:]] == ["assistant", "user"]


def test_a_server_that_refuses_tools_gets_the_tags():
    episode, requests = run([Refusal(400, "x does not support tools"), search("ants"), answer("Dig [P0_0]")])
    assert (episode.style, episode.answer) == ("free", "Dig")
    assert ["tools" in body for body in requests] == [True, False, False]


def test_a_teachers_calls_become_the_conversation_that_a_student_has_in_tags():
    settings = AgentSettings(navigate=False)
    taught, _ = run([{"content": "Guess"}, calls("ants", "page7", reasoning="Hm."), DONE], navigate=False)
    tags = [answer("Guess", ""), search("ants", "Hm."), search("page7", ""), answer(DONE["content"], "")]
    own, _ = run(tags, style="free", navigate=False)
    converted = in_tags(taught, page_tools(SHELF, settings), settings)
    assert dialogue(converted, lambda view: b"") == dialogue(own, lambda view: b"")


@pytest.mark.parametrize("style", ["tools", "free"])
def test_notes_on_a_page_that_has_left_are_in_no_message_that_a_template_drops(style):
    script = by_turn(search("page1"), search("bees", "P0_0 says 41."), search("bees"), answer("41 [P0_0]"))
    _, requests = run(script, style=style, max_images=4)
    others = [str([one for one in body["messages"] if one["role"] != "assistant"]) for body in requests]
    assert ["P0_0 says 41." in text for text in others] == [False, False, False, True]
    assert requests[2]["messages"][: len(requests[1]["messages"])] == requests[1]["messages"]


@pytest.mark.parametrize(
    ("turn", "status", "words"),
    [
        (Stream([{"reasoning": "Maybe <answer>7</answer>"}], "length"), "out_of_tokens", "raise reader.max_tokens"),
        (Stream([{"refusal": "No."}]), "refused", "refused to answer"),
    ],
)
def test_an_ending_is_named_for_what_it_is(turn, status, words):
    episode, _ = run(lambda messages: turn)
    assert (episode.status, episode.failed) == (status, False) and words in outcome(episode)


@pytest.mark.parametrize(("limit", "status"), [(4096, "answered"), (1024, "context_full")])
def test_pages_that_a_server_cut_away_are_never_taken_as_seen(limit, status):
    def ollama(messages):
        tokens = min(limit, 400 + 2000 * sum(len(message.images) for message in messages))
        turn = calls("bees") if len(messages) == 2 else {"content": "Six [P0_0] [P0_2]"}
        return Stream([turn, {"choices": [], "usage": {"prompt_tokens": tokens}}])

    shelf, settings = Shelf({"bees": ["bees"] * 3}, (1275, 1650)), AgentSettings()
    with ScriptedEndpoint(ollama) as endpoint:
        episode = Agent(open_chat(endpoint.settings()), shelf, page_tools(shelf, settings), settings).run("?")
    assert (episode.status, [view.id for view in episode.citations]) == (status, ["P0_0"] * (status == "answered"))
    assert ("OLLAMA_CONTEXT_LENGTH" in episode.error) == (status == "context_full")


@pytest.mark.parametrize(("style", "opening"), [("tools", ""), ("free", "<answer>")])
def test_the_answer_is_passed_on_as_it_is_written_with_its_marks_as_numbers(style, opening):
    deltas, seen = [], threading.Event()

    def on_delta(delta):
        deltas.append(delta)
        if "and" in delta.text:
            seen.set()

    words = [{"reasoning": "So."}, {"content": f"{opening}They dig [P0_0] and nest [P0"}, lambda _: seen.wait(10)]
    episode, _ = run([search("ants"), Stream([*words, {"content": "_0]."}])], style=style, on_delta=on_delta)
    assert episode.answer == "They dig and nest."
    assert Delta("reasoning", "So.") in deltas and Delta("answer", "They dig [1] and nest") in deltas


def test_a_page_opens_by_its_documents_name_though_the_pages_number_names_another_document():
    shelf, settings = Shelf({"5": ["ants"] + ["x"] * 12, "13": ["ants"]}), AgentSettings()
    opening = {"tool_calls": [function("open_page", "id", id="5", page=13)]}
    with ScriptedEndpoint([calls("ants"), opening, {"content": "They dig [P1_0]."}]) as endpoint:
        episode = Agent(open_chat(endpoint.settings()), shelf, page_tools(shelf, settings), settings).run("Ants?")
    assert [(view.doc, view.page) for view in episode.citations] == [("5", 13)]


@pytest.mark.parametrize(
    ("said", "text"),
    [
        ("Notes payable were 4 [P0_0].", "Notes payable were 4."),
        ("**Notes**: see [P1_0].\n\n**Answer**: 4 [P0_0].", "4."),
        ("Page [P1_0] is about other things.\n\nAnswer: 4 [P0_0].", "4."),
    ],
)
def test_an_answer_is_told_from_the_notes_before_it(said, text):
    episode, _ = run([calls("ants", "bees"), {"content": said}])
    assert (episode.answer, [view.id for view in episode.citations]) == (text, ["P0_0"])


@pytest.mark.parametrize("ending", [", according to [P0_0].", " as shown in [P0_0].", ". Source: [P0_0]"])
def test_words_that_go_with_a_mark_are_never_streamed_and_taken_back(ending):
    deltas = []
    words = [step for word in f"Answer: They dig{ending}".split() for step in ({"content": f"{word} "}, pause)]
    run([calls("ants"), Stream(words)], on_delta=deltas.append)
    assert "".join(delta.text for delta in deltas if delta.kind == "answer").strip(".") in (
        "They dig [1]",
        "They dig. [1]",
    )


def pause(handler):
    time.sleep(0.08)  # longer than the client gathers words


@pytest.mark.parametrize(("model", "restated"), [("Qwen/Qwen3.6-27B", False), ("Qwen/Qwen3.5-4B", True)])
def test_notes_are_restated_unless_the_template_can_keep_them(model, restated):
    with ScriptedEndpoint([search("ants"), answer("x [P0_0]")]) as endpoint:
        settings = load_settings(["paper"], [f"reader.base_url={endpoint.url}", f"reader.model={model}"])
        episode = Agent(open_chat(settings.reader), SHELF, page_tools(SHELF, settings.agent), settings.agent).run("?")
    assert episode.display.restate_notes is restated
