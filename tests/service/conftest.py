import threading

import pytest

import drpixel
from tests.pdfs import write_pdf
from tests.scripted import Refusal, ScriptedEndpoint, Stream, answer, by_turn, call, search
from tests.service.server import serve, until

MARKUP = '<img src=x onerror="window.broken=1"><b>bold'
ODD_DOC = "<i>a&b=c #1? 100%"


class Reader:
    """The model's script, chosen by a word in the question. `held` episodes wait at their second turn."""

    def __init__(self):
        self.release = threading.Event()
        self.questions = []
        self.dropped = 0

    def __call__(self, messages):
        question = messages[1].text
        self.questions.append(question)
        if "held" in question:
            if len(messages) > 2:
                self.release.wait(60)
            return by_turn(search("otters"), search("herons"), answer("Late [P0_0]."))(messages)
        if "slowly" in question and len(messages) > 2:
            start = [{"reasoning": "I see it."}, {"content": "They eat crabs [P0_0], and "}]
            return Stream([*start, self._wait_for_release_or_leaving, {"content": "do so daily."}])
        if "outage" in question:
            return Refusal(404, "no such model")
        if "markup" in question:
            return by_turn(search(f"walrus {MARKUP}", MARKUP), answer(f"{MARKUP} [P0_0]"))(messages)
        if "unknown" in question:
            return by_turn(search("otters"), answer("NOT FOUND"))(messages)
        return by_turn(
            search("otters", "Find the otters."),
            call("zoom", "P0_0 0 0 0.5 0.5"),
            answer("They eat crabs [P1_0], daily."),
        )(messages)

    def _wait_for_release_or_leaving(self, handler):
        until(lambda: self.release.is_set() or handler.client_left(0))
        self.dropped += not self.release.is_set()

    def turns(self, question):
        return sum(question in asked for asked in self.questions)


@pytest.fixture(scope="package")
def corpus(ray_cluster, tmp_path_factory):
    folder = tmp_path_factory.mktemp("service")
    pages = ["A guide to the river.", "Otters eat crabs.", "Herons wade in the shallows.", "Index of the river."]
    write_pdf(folder / "pdfs/river.pdf", pages, title="River Life")
    write_pdf(folder / f"pdfs/{ODD_DOC}.pdf", ["The walrus has tusks."], title=MARKUP)
    drpixel.ingest(folder / "pdfs", corpus=folder / "corpus", overrides="embedder=null")
    return folder / "corpus"


@pytest.fixture(scope="package")
def endpoint():
    with ScriptedEndpoint(Reader(), record=False) as endpoint:
        yield endpoint


@pytest.fixture
def reader(endpoint):
    endpoint.play.release.clear()
    endpoint.play.questions.clear()
    yield endpoint.play
    endpoint.play.release.set()


@pytest.fixture(scope="package")
def server(corpus, endpoint):
    sizes = ("gateways=2", "retrievers=2", "episodes=3", "waiting_episodes=1")
    settings = [word for size in sizes for word in ("--set", f"service.{size}")]
    with serve("--corpus", corpus, "--model", "scripted", "--base-url", endpoint.url, *settings) as server:
        yield server
