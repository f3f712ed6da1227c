"""An invented corpus whose print a small model can read at one tile, and a rule-based teacher that wanders in it."""

import random
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import pymupdf

from drpixel.models.chat import Message

TOPICS = ("depth", "cranes", "berths", "pilots")
_SYLLABLES = [first + vowel for first in "bdfgklmnprstvz" for vowel in "aeiou"]
_ASKED = re.compile(r"What is the (\w+) figure of (\w+)")


@dataclass(frozen=True)
class Harbour:
    name: str
    figures: dict[str, int]

    def question(self, topic: str) -> dict[str, object]:
        return {
            "id": f"{self.name}-{topic}",
            "question": f"What is the {topic} figure of {self.name}?",
            "answer": str(self.figures[topic]),
            "doc": self.name,
            "pages": [TOPICS.index(topic) + 1],
        }


def write_harbours(folder: Path, count: int) -> list[Harbour]:
    """A report for each harbour, with one figure to a page. A page is 500 x 375 pixels at 150 dpi."""
    chance, names = random.Random(0), dict[str, None]()
    while len(names) < count:
        names["".join(chance.sample(_SYLLABLES, 3)).title() + "n"] = None
    harbours = [Harbour(name, {topic: chance.randrange(100, 1000) for topic in TOPICS}) for name in names]
    folder.mkdir(parents=True, exist_ok=True)
    for harbour in harbours:
        with pymupdf.open() as pdf:
            for topic, figure in harbour.figures.items():
                page = pdf.new_page(width=240, height=180)
                page.insert_text((20, 50), harbour.name, fontsize=24, fontname="hebo")
                page.insert_text((20, 115), f"{topic}: {figure}", fontsize=28)
            pdf.save(folder / f"{harbour.name}.pdf", no_new_id=True)
    return harbours


def teacher(
    harbours: Sequence[Harbour], before: Sequence[int], after: Sequence[int], seconds: float = 0, words: int = 0
) -> Callable[[list[Message]], str]:
    """Makes some idle searches, finds the page, makes some more, and answers. A turn takes `seconds`.

    The numbers of idle searches are drawn for each question from `before` and `after`. `words` pads each thought.
    """
    by_name = {harbour.name: harbour for harbour in harbours}

    def play(messages: list[Message]) -> str:
        time.sleep(seconds)
        topic, name = _ASKED.search(messages[1].text).groups()
        chance, turn = random.Random(messages[1].text), sum(message.role == "assistant" for message in messages)
        early, late = chance.choice(before), chance.choice(after)
        # An idle search is for another page of the same report, or for the same page of another.
        others = [(name, other) for other in TOPICS if other != topic]
        others += [(one, topic) for one in chance.sample(sorted(by_name.keys() - {name}), max(3, early + late))]
        idle = [" ".join(pair) for pair in chance.sample(others, early + late)]
        plan = [(f"Let me look at {query} first.", query) for query in idle[:early]]
        plan += [(f"I need the {topic} page of {name}.", f"{name} {topic}")]
        plan += [(f"Let me also check {query}.", query) for query in idle[early:]]
        padding = "".join(f" {chance.choice(('harbour', 'page', 'report', 'figure', 'the'))}" for _ in range(words))
        if turn < len(plan):
            return f'<think>{plan[turn][0]}{padding}</think><call_tool name="search_page">{plan[turn][1]}</call_tool>'
        return f"<think>I have seen it.{padding}</think><answer>{by_name[name].figures[topic]}</answer>"

    return play
