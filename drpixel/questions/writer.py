"""Prompts the model for facts, a question and answers to it. Every reply must fit a schema."""

from collections.abc import Sequence
from typing import Annotated

from jinja2 import Environment, PackageLoader, StrictUndefined
from pydantic import BaseModel, Field, StringConstraints, ValidationError

from drpixel.models.chat import ChatError, ChatModel, Decoding, JsonSchema, Message, Usage
from drpixel.questions.candidates import Candidate

_PROMPTS = Environment(
    loader=PackageLoader("drpixel.questions", "prompts"), undefined=StrictUndefined, trim_blocks=True
)

_Sentence = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=400)]
_Phrase = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=120)]


class Fact(BaseModel):
    fact: _Sentence
    stated_nearby: bool


class Facts(BaseModel):
    facts: list[Fact] = Field(max_length=4)


class Draft(BaseModel):
    wonder: _Sentence
    question: _Sentence
    answer: _Phrase


class Rewording(BaseModel):
    question: _Sentence


class Answer(BaseModel):
    answer: _Sentence


class Malformed(Exception):
    """A reply that does not fit its schema. It says nothing of the question's worth."""


class QuestionWriter:
    """Makes the model's requests for one candidate, and counts their tokens."""

    def __init__(self, model: ChatModel) -> None:
        self._model = model
        self.usage = Usage()

    def facts(self, candidate: Candidate, picture: bytes | None) -> list[str]:
        """Lists a candidate's facts. Of a table, figure or equation, only those that the prose does not give away."""
        found = self._ask(Facts, "facts", picture, candidate=candidate).facts
        return [item.fact for item in found if candidate.modality == "text" or not item.stated_nearby]

    def draft(self, title: str, summary: str, facts: Sequence[str]) -> Draft:
        """Writes and rewords a question. The model never sees the page, so it cannot borrow the page's words."""
        draft = self._ask(Draft, "draft", None, title=title, summary=summary, facts=facts)
        draft.question = self._ask(Rewording, "reword", None, question=draft.question).question
        return draft

    def answer(self, question: str, *, page: bytes | None = None, prose: str = "") -> str:
        return self._ask(Answer, "answer", page, question=question, page=bool(page), prose=prose).answer

    def _ask[Form: BaseModel](
        self, form: type[Form], prompt: str, picture: bytes | None, /, **variables: object
    ) -> Form:
        text = _PROMPTS.get_template(f"{prompt}.jinja").render(variables).strip()
        schema = form.model_json_schema()
        for part in (schema, *schema.get("$defs", {}).values()):
            part["additionalProperties"] = False  # or a weak model adds fields for ever
        message = Message("user", (picture, text) if picture else (text,))
        reply = self._model.reply([message], Decoding(constraint=JsonSchema(schema)))
        self.usage += reply.usage
        if reply.lost_in_thought:
            raise ChatError("The model was still reasoning at its limit; raise reader.max_tokens.")
        said = reply.conclusion  # an endpoint that ignores the schema may wrap the object in words or a fence
        try:
            return form.model_validate_json(said[max(0, said.find("{")) : said.rfind("}") + 1])
        except ValidationError:
            raise Malformed(f"The reply to the {prompt} prompt does not fit its schema: {said[:80]!r}.") from None
