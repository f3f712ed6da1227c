"""`weights`: from a credit file to a training file."""

from collections.abc import Sequence
from dataclasses import dataclass

from drpixel.config.training import WeightSettings
from drpixel.errors import DrpixelError, UsageError
from drpixel.training.credit.weights import Credit, Weight, Weights, weigh
from drpixel.training.example import Example, Turn
from drpixel.training.jsonl import ExampleFile, name_of
from drpixel.training.stage_settings import pass_on


@dataclass(frozen=True)
class Rate:
    masked: int
    of: int


@dataclass(frozen=True)
class Weighed:
    example: Example
    weights: Weights

    @property
    def steps(self) -> dict[int, Weight]:
        """The weight of each search, by the index of its turn among the messages."""
        return dict(zip(self.example.searches, self.weights.steps, strict=True))

    def for_training(self) -> Example:
        steps, turns = self.steps, []
        for place, turn in enumerate(self.example.messages):
            if turn.role != "assistant":
                turns.append(Turn(turn.role, turn.content))
            elif step := steps.get(place):
                if turn.reasoning:
                    turns.append(Turn("assistant", turn.reasoning, loss_scale=step.reasoning))
                turns.append(Turn("assistant", turn.call, loss_scale=step.search))
            else:  # the answer, or a turn without a valid action
                final = place == len(self.example.messages) - 1
                turns.append(Turn("assistant", turn.content, loss_scale=self.weights.answer if final else 0.0))
        return Example(tuple(turns), self.example.images)


def write_weights(source: ExampleFile, out: ExampleFile, settings: WeightSettings) -> list[Weighed]:
    if source == out:
        raise UsageError(f"--out would replace the credits in {source.uri}; name another file.")
    examples = source.read()
    credits = [_credits(f"{source.uri}, {name_of(line, one)},", one, settings) for line, one in examples.items()]
    weights = weigh(credits, [example.question for example in examples.values()], settings)
    weighed = list(map(Weighed, examples.values(), weights))
    out.write(source.moved((one.for_training() for one in weighed), out))
    pass_on(source.folder, out.folder)
    return weighed


def mask_rates(weighed: Sequence[Weighed]) -> dict[str, Rate]:
    """How many spans of each kind have no weight. The last two kinds are there where gold pages were known."""
    steps = [(one.example.messages[place], weight) for one in weighed for place, weight in one.steps.items()]
    kinds = {
        "reasoning": [weight.reasoning for turn, weight in steps if turn.reasons],
        "searches": [weight.search for _, weight in steps],
        "evidence_searches": [weight.search for turn, weight in steps if turn.finds_evidence],
        "other_searches": [weight.search for turn, weight in steps if turn.finds_evidence is False],
    }
    return {name: Rate(weights.count(0), len(weights)) for name, weights in kinds.items() if weights}


def _credits(name: str, example: Example, settings: WeightSettings) -> list[Credit]:
    if any(turn.loss_scale is not None for turn in example.messages):
        raise DrpixelError(f"{name} has weights already; give the credit file that it was made from.")
    turns = [example.messages[place] for place in example.searches]
    if not settings.needs_credit:  # such an arm need only know which searches have reasoning
        return [Credit(0, 0 if turn.reasons else None) for turn in turns]
    credits = []
    for turn in turns:
        if turn.cf_query is None or (turn.cf_think is None) != (turn.na_think is None):
            raise DrpixelError(f"{name} has a search that lacks cf_query, cf_think or na_think; run `drpixel credit`.")
        credits.append(Credit(turn.cf_query, turn.cf_think, turn.na_think))
    return credits
