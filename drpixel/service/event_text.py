"""Formats steps and answers as plain text, for clients that show nothing else."""

from drpixel.service.schemas import Answer, Seen, StepTaken


def answer_text(answer: Answer) -> str:
    text = "".join(part if isinstance(part, str) else f" [{part + 1}]" for part in answer.parts)
    sources = (f"[{number}] {_place(page)}" for number, page in enumerate(answer.citations, 1))
    closest = (f"{_place(page)}: {page.text}".removesuffix(": ") for page in answer.closest)
    return "\n\n".join(filter(None, [answer.error, text, *sources, *closest]))


def step_text(step: StepTaken) -> str:
    pages = "; ".join(map(_place, step.pages))
    if step.searched and step.action:
        return f'{step.thought}\nSearched for "{step.action.argument}": {pages or "no new page"}'.strip()
    return f"{step.thought}\nLooked at {pages}".strip() if pages else step.thought


def _place(page: Seen) -> str:
    return f"{page.doc}, p. {page.page}" + (f" ({page.paper})" if page.paper else "")
