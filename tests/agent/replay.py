"""Long scripted episodes, and what they would cost a server with a prefix cache."""

import io
import operator
import random
from itertools import takewhile

from PIL import Image

from drpixel.agent import Agent, page_tools
from tests.scripted import ScriptedChat, Shelf, answer, search

WORDS = ["the", "table", "shows", "no", "result", "for", "this", "model", "so", "I", "try", "another", "query"]


def topics(size):
    return Shelf({f"paper{number}": [f"topic{number}"] * 6 for number in range(20)}, size)


def replay(shelf, settings, seed):
    """The requests of a 20-search episode with 40 to 160 words of reasoning a turn."""
    draw = random.Random(seed)
    turns = [
        search(f"topic{number}", " ".join(draw.choices(WORDS, k=draw.randint(40, 160))))
        for number in draw.sample(range(20), 20)
    ]
    model = ScriptedChat([*turns, answer("Seven [P19_0]")])
    episode = Agent(model, shelf, page_tools(shelf, settings), settings).run("Which result is best?")
    assert (episode.status, len(episode.searches)) == ("answered", 20)
    return model.requests


def uncached_tokens(requests, tokenize):
    def tokens(part):
        if isinstance(part, str):
            return tokenize(part)
        width, height = Image.open(io.BytesIO(part)).size
        return [hash(part)] * (round(width / 32) * round(height / 32))

    total, earlier = 0, [[]]
    for messages in requests:
        sent = [token for message in messages for part in (message.role, *message.parts) for token in tokens(part)]
        total += len(sent) - max(sum(takewhile(bool, map(operator.eq, sent, other, strict=False))) for other in earlier)
        earlier.append(sent)
    return total
