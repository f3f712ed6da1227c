import json
import re
from pathlib import Path

import pytest

from tests.scripted import answer, call


@pytest.fixture(scope="session")
def researcher(papers):
    """A script that uses each search tool once, and is right only about text when it has no documents."""
    questions = [json.loads(line) for line in Path(papers.questions).read_text().splitlines()]

    def play(messages):
        tools = re.findall(r'<call_tool name="(search_\w+)"', messages[0].text)
        tools += [name for name in messages[0].fields.get("tools", ()) if name.startswith("search_")]
        [question] = [one for one in questions if one["question"] in messages[1].text]
        if (turn := sum(message.role == "assistant" for message in messages)) < len(tools):
            return call(tools[turn], question["question"])
        knows = tools or messages[1].images or question["modality"] == "text"
        return answer(
            f"{question['answer']} [P0_0] [G0_0]" if knows else '=HYPERLINK("x") <img src=x onerror=alert(1)>'
        )

    return play
