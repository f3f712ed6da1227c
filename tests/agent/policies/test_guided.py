import math
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from drpixel.agent import Agent, Result, Tool, View, page_tools
from drpixel.agent.page_images import picture, to_png
from drpixel.agent.policies import style_for
from drpixel.agent.policies.guided import policy
from drpixel.agent.policies.guided.region_ranking import best_regions
from drpixel.agent.summary import outcome, summary
from drpixel.agent.trajectory import Trajectory
from drpixel.agent.transcript import request
from drpixel.config.agent import AgentSettings
from drpixel.config.chat import ChatSettings
from drpixel.documents.page import Block, Page
from drpixel.models.chat import Reply
from drpixel.models.span_reader import Span
from tests.scripted import ScriptedChat, Shelf, png

SHELF = Shelf({"coast": ["The lighthouse is 41 m tall.", "The lighthouse keeper is tall.", "Boats."]}, (1280, 1600))
CHART = Shelf({"coast": ["Figure 1: Height of each lighthouse in 2020."]}, (1280, 1600))
QUESTION = "How tall is the lighthouse?"
PROSE = "this is a long run of ordinary words that stands for a paragraph of the text on this page"


@pytest.fixture(autouse=True)
def second_opinions(monkeypatch):
    """The text model finds the first of two things that a passage has, and OCR finds a chart's labels."""

    def best_span(name, question, passage):
        return next((Span(text, 0.8) for text in ("41 m", "keeper") if text in passage), Span("", 0))

    monkeypatch.setattr(policy, "best_span", best_span)
    monkeypatch.setattr(policy, "read_lines", lambda image: [Block("North 41 South 7", (0, 0, 1, 1))])


def sure(text, confidence):
    return Reply(text, logprobs=(math.log(confidence),))


def guided(*replies, shelf=SHELF, **changes):
    options = AgentSettings(style="guided", **changes)
    return Agent(ScriptedChat(replies), shelf, page_tools(shelf, options), options)


def actions(episode):
    return [step.action.name for step in episode.steps]


def test_a_reading_of_the_image_that_the_text_confirms_is_the_answer():
    agent = guided(sure("41 m.", 0.5))
    episode = agent.run(QUESTION)
    assert (episode.answer, actions(episode)) == ("41 m", ["search_page", "zoom", "answer"])
    (message,) = agent.model.requests[0]
    assert message.images == [picture(SHELF, episode.citations[0], episode.display)]
    assert "41" not in message.text


def test_a_reasoning_model_gets_room_to_finish():
    agent = guided(Reply("<think>Let me", truncated=True), "<think>Let me see.</think>41 m")
    assert agent.run(QUESTION).answer == "41 m"
    assert [decoding.max_tokens for decoding in agent.model.decodings] == [48, None]


@pytest.mark.parametrize("reading", [sure("90 m", 0.99), sure("Tall", 0.99), sure("41 m", 0.05), sure("41.5 m", 0.99)])
def test_a_reading_that_is_not_confirmed_ends_unsure_with_the_closest_passages(reading):
    episode = guided(reading, sure("Keeper", 0.99)).run(QUESTION)
    assert (episode.status, episode.answer, episode.citations) == ("unsure", "", ())
    result = summary(Trajectory.from_json(episode.to_json()))
    assert (result["closest"][0]["page"], result["closest"][0]["passage"]) == (1, "The lighthouse is 41 m tall.")
    assert "--model NAME --base-url URL" in result["message"]


def test_a_later_reading_can_be_the_answer_and_takes_the_printed_spelling():
    agent = guided(sure("Yes", 0.9), sure("Keepr", 0.5))
    episode = agent.run("Who at the lighthouse is tall?")
    assert (episode.answer, [view.page for view in episode.citations]) == ("keeper", [2])
    rebuilt = [request(episode, turn, lambda view: picture(SHELF, view, episode.display)) for turn in range(4)]
    assert rebuilt == [[], [], *agent.model.requests]


@pytest.mark.parametrize(
    ("question", "reading", "answer"),
    [
        ("What is the height of the North lighthouse?", sure("41", 0.9), "41"),
        ("What is the height of the North lighthouse?", sure("41", 0.5), ""),
        ("What is the height of the North lighthouse?", sure("42", 0.9), ""),
        ("What is the height of the West lighthouse?", sure("41", 0.9), ""),
        ("What was the height of the North lighthouse in 2021?", sure("41", 0.9), ""),
        ("How many lighthouses have a height?", sure("7", 0.9), ""),
    ],
)
def test_a_chart_needs_a_sure_reading_that_is_printed_on_it_beside_what_was_asked(question, reading, answer):
    assert guided(reading, shelf=CHART).run(question).answer == answer


@pytest.mark.parametrize(
    ("question", "need"),
    [
        ("How many pictures show the lighthouse keeper?", "counting"),
        ("How much higher is the lighthouse than the keeper?", "arithmetic"),
        ("Explain the tall lighthouse.", "an explanation"),
        ("Is the lighthouse tall?", "a judgement"),
    ],
)
def test_a_question_that_needs_more_than_one_fact_is_not_put_to_the_model(question, need):
    episode = guided().run(question)
    assert episode.status == "unsure" and need in outcome(episode)


@pytest.mark.parametrize("question", ["Where do whales breed?", "Which lighthouse did Peru build in 1900?"])
def test_a_question_that_the_pages_do_not_cover_is_not_found(question):
    assert guided().run(question).status == "not_found"


def test_a_question_about_its_own_image_is_answered_without_a_citation():
    episode = guided(sure("Red", 0.9)).run("What colour?", image=png(colour="red"))
    assert (episode.answer, episode.citations) == ("Red", ())
    assert guided(sure("Red", 0.3)).run("What colour?", image=png(colour="red")).status == "unsure"


@pytest.mark.parametrize("changes", [{"navigate": False}, {"max_turns": 2}, {"max_searches": 1}])
def test_without_zoom_the_best_page_is_read_whole(changes):
    (cited,) = guided(sure("41 m", 0.5), **changes).run(QUESTION).citations
    assert (cited.page, cited.box) == (1, None)


def test_a_chunk_is_read_as_text_and_cited():
    chunks = tuple(View("coast", "", page, text=SHELF.page("coast", page).text) for page in (3, 1))
    tool = Tool("search_text", "query", "", lambda query, episode: Result(chunks), True)
    assert replace(guided(sure("41 m", 0.5)), tools=[tool]).run(QUESTION).citations[0].page == 1


def test_only_an_untrained_smolvlm_is_guided_by_default():
    models = [ChatSettings(), ChatSettings(adapter="tuned"), ChatSettings(model="Qwen/Qwen3.5-4B")]
    assert [style_for(model, AgentSettings()) for model in models] == ["guided", "grammar", "free"]


def page(*blocks):
    return Page("doc", "", 1, png(), tuple(Block(text, box) for text, box in blocks))


def regions_on(question, page):
    return best_regions(question, [page], [View.of(page)])


def test_a_caption_brings_its_figure_and_stays_in_its_column():
    two_columns = page(
        (PROSE, (0.1, 0.1, 0.48, 0.2)),
        ("Figure 2: Rainfall by month.", (0.15, 0.5, 0.43, 0.52)),
        (PROSE, (0.1, 0.55, 0.48, 0.9)),
        (PROSE, (0.52, 0.1, 0.9, 0.9)),
    )
    best = regions_on("Which month has most rainfall?", two_columns)[0]
    assert best.region.box == pytest.approx((0.09, 0.2, 0.49, 0.53), abs=0.011)


def test_a_chart_without_a_caption_comes_with_its_heading():
    image = Image.new("RGB", (400, 400), "white")
    image.paste("navy", (80, 80, 320, 280))
    slide = replace(page(("Rainfall by month", (0.1, 0.1, 0.5, 0.15))), image=to_png(image))
    best = regions_on("Which month has most rainfall?", slide)[0]
    assert best.region.box == pytest.approx((0.09, 0.09, 0.81, 0.71), abs=0.011)


def test_a_page_without_text_is_read_in_halves():
    assert [match.region.box for match in regions_on("?", page())] == [(0, 0, 1, 0.55), (0, 0.45, 1, 1)]


EDGES = st.lists(st.floats(0, 1), min_size=2, max_size=2).map(sorted)
BOXES = st.tuples(EDGES, EDGES).map(lambda pair: (pair[0][0], pair[1][0], pair[0][1], pair[1][1]))


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.tuples(st.sampled_from([PROSE, "Table 1: x", "Fig. 2. Y", "7"]), BOXES), max_size=12))
def test_any_layout_gives_regions_that_can_be_zoomed_on(blocks):
    regions = regions_on("ordinary table", page(*blocks))
    assert regions[0].match == 1
    for left, top, right, bottom in (match.region.box for match in regions):
        assert 0 <= left <= right - 0.005 and right <= 1
        assert 0 <= top <= bottom - 0.005 and bottom <= 1
