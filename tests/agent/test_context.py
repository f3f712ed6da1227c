import pytest

from drpixel.agent import Agent, page_tools
from drpixel.agent.page_images import picture
from drpixel.agent.transcript import request
from drpixel.config.agent import AgentSettings
from drpixel.models.chat import ContextOverflow, open_chat
from tests.agent.replay import replay, topics, uncached_tokens
from tests.scripted import Refusal, ScriptedChat, ScriptedEndpoint, answer, by_turn, call, search

SHELF = topics((640, 800))
SEARCHES = [search(f"topic{number}") for number in range(20)]


def run(model, **changes):
    settings = AgentSettings(**changes)
    return Agent(model, SHELF, page_tools(SHELF, settings), settings).run("?")


def count_images(messages):
    return sum(len(message.images) for message in messages)


def test_blocks_cost_under_half_the_uncached_tokens_of_keeping_the_newest():
    blocks, newest = (replay(SHELF, AgentSettings(keep_share=share), 0) for share in (0.5, 1))
    assert [count_images(messages) for messages in newest] == [min(24, 3 * turn) for turn in range(21)]
    assert max(map(count_images, blocks)) == 24
    assert uncached_tokens(blocks, str.split) <= 0.5 * uncached_tokens(newest, str.split)


@pytest.mark.parametrize("cap", [1, 2, 3, 4, 7, 24])
def test_the_cap_holds_and_the_best_new_pages_are_always_shown(cap):
    episode = run(ScriptedChat([*SEARCHES, answer("x [P19_0]")]), max_images=cap)
    for turn, step in enumerate(episode.steps[1:]):
        assert len(step.in_view) <= cap
        assert {f"P{turn}_{rank}" for rank in range(min(cap, 3))} <= set(step.in_view)


def test_a_result_that_never_fitted_cannot_be_cited():
    episode = run(ScriptedChat([search("topic0"), answer("x [P0_0] [P0_2]")]), max_images=1)
    assert [view.id for view in episode.citations] == ["P0_0"]


def test_a_page_that_left_can_be_opened_again():
    model = ScriptedChat([*SEARCHES[:3], call("open_page", "P0_1"), answer("x [P3_0]")])
    episode = run(model, max_images=4)
    assert "page=2>(removed" in model.requests[3][3].text
    assert model.requests[4][-1].images == [SHELF.page("paper0", 2).image]
    assert episode.citations[0].page == 2


@pytest.mark.parametrize("limit", [1, 5])
def test_an_endpoints_image_limit_is_learnt_instead_of_ending_the_episode(limit):
    turns = by_turn(*SEARCHES, answer("x [P19_0]"))
    refusal = Refusal(400, f"At most {limit} image(s) may be provided in one prompt.")
    with ScriptedEndpoint(lambda sent: refusal if count_images(sent) > limit else turns(sent)) as endpoint:
        episode = run(open_chat(endpoint.settings()))
    assert (episode.status, len(episode.searches)) == ("answered", 20)
    assert len(endpoint.requests) <= 21 + 2


def test_old_turns_leave_when_text_alone_fills_the_context():
    turns = iter([*(search(f"topic{number}", "word " * 200) for number in range(20)), answer("x [P19_0]")])
    accepted = []

    def script(messages):
        if sum(len(message.text) for message in messages) + 500 * count_images(messages) > 9000:
            return ContextOverflow("Too long.")
        accepted.append(messages)
        return next(turns)

    episode = run(ScriptedChat(script))
    assert episode.status == "answered"
    assert episode.steps[-1].first_step > 0
    rebuilt = [request(episode, turn, lambda view: picture(SHELF, view, episode.display)) for turn in range(21)]
    assert rebuilt == accepted
