import math
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from drpixel.agent import Agent, Result, Tool, View, page_tools
from drpixel.agent.page_images import picture, to_png
from drpixel.agent.policies import style_for
from drpixel.agent.policies.guided.region_ranking import best_regions
from drpixel.agent.transcript import request
from drpixel.config.agent import AgentSettings
from drpixel.config.chat import ChatSettings
from drpixel.documents.page import Block, Page
from drpixel.models.chat import Reply
from tests.scripted import ScriptedChat, Shelf, png

SHELF = Shelf({"coast": ["The lighthouse is 41 m tall.", "The lighthouse keeper is tall.", "Boats."]}, (1280, 1600))
QUESTION = "How tall is the lighthouse?"
PROSE = "this is a long run of ordinary words that stands for a paragraph of the text on this page"


def sure(text, confidence):
    return Reply(text, logprobs=(math.log(confidence),))


def guided(*replies, shelf=SHELF, **changes):
    options = AgentSettings(style="guided", **changes)
    return Agent(ScriptedChat(replies), shelf, page_tools(shelf, options), options)


def actions(episode):
    return [step.action.name for step in episode.steps]


def test_the_answer_is_what_the_model_read_in_an_image_and_never_the_text_layer():
    agent = guided(sure("7 cubits.", 0.99), sure("Yes", 0.1))
    episode = agent.run(QUESTION)
    assert (episode.answer, actions(episode)) == ("7 cubits", ["search_page", "zoom", "zoom", "answer"])
    (message,) = agent.model.requests[0]
    assert message.images == [picture(SHELF, episode.citations[0], episode.display)]
    assert "41" not in message.text


def test_a_reasoning_model_gets_room_to_finish():
    agent = guided(Reply("<think>Let me", truncated=True), "<think>Let me see.</think>41 m")
    assert agent.run(QUESTION).answer == "41 m"
    assert [decoding.max_tokens for decoding in agent.model.decodings] == [48, None]


def test_a_sure_reading_that_is_on_its_page_ends_the_search():
    assert actions(guided(sure("41 m", 0.99)).run(QUESTION)) == ["search_page", "zoom", "answer"]


@pytest.mark.parametrize("suspect", ["Tall", "90 m"])
def test_an_echo_of_the_question_or_words_not_on_the_page_count_for_less(suspect):
    assert guided(sure(suspect, 0.99), sure("Keeper", 0.8)).run(QUESTION).answer == "Keeper"


def test_a_question_in_other_words_needs_a_sure_reading():
    question = "What height is the lighthouse?"
    assert guided(sure("41 m", 0.9)).run(question).answer == "41 m"
    assert guided(sure("41 m", 0.3), sure("90 m", 0.9)).run(question).status == "not_found"


def test_a_doubtful_reading_gives_way_to_a_surer_one_whose_page_is_cited():
    agent = guided(sure("Yes", 0.1), sure("2 m", 0.9))
    episode = agent.run(QUESTION)
    assert (episode.answer, [view.page for view in episode.citations]) == ("2 m", [2])
    rebuilt = [request(episode, turn, lambda view: picture(SHELF, view, episode.display)) for turn in range(4)]
    assert rebuilt == [[], [], *agent.model.requests]


@pytest.mark.parametrize("question", ["Where do whales breed?", "Which lighthouse did Peru build in 1900?"])
def test_a_question_that_the_pages_do_not_cover_is_not_found(question):
    assert guided().run(question).status == "not_found"


def test_a_question_about_its_own_image_is_answered_without_a_citation():
    episode = guided(sure("Red", 0.9)).run("What colour?", image=png(colour="red"))
    assert (episode.answer, episode.citations) == ("Red", ())


@pytest.mark.parametrize("changes", [{"navigate": False}, {"max_turns": 2}, {"max_searches": 1}])
def test_without_zoom_the_best_page_is_read_whole(changes):
    (cited,) = guided(sure("41 m", 0.1), **changes).run(QUESTION).citations
    assert (cited.page, cited.box) == (1, None)


def test_chunks_are_read_together_and_the_one_with_the_answer_is_cited():
    chunks = tuple(View("coast", "", page, text=SHELF.page("coast", page).text) for page in (2, 1))
    tool = Tool("search_text", "query", "", lambda query, episode: Result(chunks), True)
    assert replace(guided(sure("41 m", 0.5)), tools=[tool]).run(QUESTION).citations[0].page == 1


def test_only_an_untrained_smolvlm_is_guided_by_default():
    models = [ChatSettings(), ChatSettings(adapter="tuned"), ChatSettings(model="Qwen/Qwen3.5-4B")]
    assert [style_for(model, AgentSettings()) for model in models] == ["guided", "grammar", "free"]


def page(*blocks):
    return Page("doc", "", 1, png(), tuple(Block(text, box) for text, box in blocks))


def test_a_caption_brings_its_figure_and_stays_in_its_column():
    two_columns = page(
        (PROSE, (0.1, 0.1, 0.48, 0.2)),
        ("Figure 2: Rainfall by month.", (0.15, 0.5, 0.43, 0.52)),
        (PROSE, (0.1, 0.55, 0.48, 0.9)),
        (PROSE, (0.52, 0.1, 0.9, 0.9)),
    )
    best = best_regions("Which month has most rainfall?", [two_columns])[0]
    assert best.box == pytest.approx((0.09, 0.2, 0.49, 0.53), abs=0.011)


def test_a_chart_without_a_caption_comes_with_its_heading():
    image = Image.new("RGB", (400, 400), "white")
    image.paste("navy", (80, 80, 320, 280))
    slide = replace(page(("Rainfall by month", (0.1, 0.1, 0.5, 0.15))), image=to_png(image))
    best = best_regions("Which month has most rainfall?", [slide])[0]
    assert best.box == pytest.approx((0.09, 0.09, 0.81, 0.71), abs=0.011)


def test_a_page_without_text_is_read_in_halves():
    assert [region.box for region in best_regions("?", [page()])] == [(0, 0, 1, 0.55), (0, 0.45, 1, 1)]


EDGES = st.lists(st.floats(0, 1), min_size=2, max_size=2).map(sorted)
BOXES = st.tuples(EDGES, EDGES).map(lambda pair: (pair[0][0], pair[1][0], pair[0][1], pair[1][1]))


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.tuples(st.sampled_from([PROSE, "Table 1: x", "Fig. 2. Y", "7"]), BOXES), max_size=12))
def test_any_layout_gives_regions_that_can_be_zoomed_on(blocks):
    regions = best_regions("ordinary table", [page(*blocks)])
    assert regions[0].match == 1
    for left, top, right, bottom in (region.box for region in regions):
        assert 0 <= left <= right - 0.005 and right <= 1
        assert 0 <= top <= bottom - 0.005 and bottom <= 1
