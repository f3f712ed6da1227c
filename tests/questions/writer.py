"""A scripted writer of questions. Each question carries a code, by which the later prompts know it."""

import hashlib
import json
import re

from tests.scripted import Refusal


def writer(fate=lambda code: "good"):
    def play(messages):
        text, images = messages[-1].text, messages[-1].images
        if "List up to four facts" in text:
            code = hashlib.sha256(text.encode() + b"".join(images)).hexdigest()[:24]
            facts = [{"fact": f"code {code}", "stated_nearby": False}] * (fate(code) != "no facts")
            return {"malformed": "Sorry.", "outage": Refusal(500)}.get(fate(code), json.dumps({"facts": facts}))
        code = re.search(r"code ([0-9a-f]{24})", text)[1]
        gold = "twin" if fate(code) == "twin" else f"x{code}"
        if "would most want to know" in text:
            return f"```json\n{json.dumps({'wonder': '?', 'question': f'code {code}', 'answer': gold})}\n```"
        if "Reword" in text:
            tail = {"dependent": " in Table 2", "twin": " and so on" * 20}.get(fate(code), "")
            return json.dumps({"question": f"What are the results for code {code}{tail}?"})
        source = "page" if images else "prose" if "<document>" in text else "memory"
        knows = {
            "page": fate(code) != "unanswerable",
            "prose": fate(code) == "in prose",
            "memory": fate(code) == "known",
        }
        return json.dumps({"answer": gold if knows[source] else "unknown"})

    return play
