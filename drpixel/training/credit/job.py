"""`credit`: scores a file of trajectories on Ray actors that hold the frozen model."""

import json
import math
from collections.abc import Callable
from dataclasses import asdict, astuple, dataclass, replace
from functools import partial

from drpixel.config import Settings
from drpixel.errors import DrpixelError, UsageError, first_line
from drpixel.models.identity import model_stamp
from drpixel.runtime.job import Bars, ItemResult, Job, no_bars
from drpixel.runtime.ledger import Ledger, digest
from drpixel.runtime.limits import Pace
from drpixel.training.example import Example
from drpixel.training.jsonl import ExampleFile, as_json, name_of
from drpixel.training.stage_settings import pass_on, require_base_model
from drpixel.training.token_sequences import Unusable, load_pictures


@dataclass(frozen=True)
class CreditReport:
    out: str
    trajectories: int
    failed: list[dict[str, str]]


def write_credits(source: ExampleFile, out: ExampleFile, settings: Settings, bars: Bars = no_bars) -> CreditReport:
    """Writes the trajectories to `out` with their credits. Scores are stored as they come, so a rerun resumes."""
    require_base_model(settings)
    if source == out:
        raise UsageError(f"--out would replace the trajectories in {source.uri}; name another file.")
    examples = source.read()
    if any(turn.loss_scale is not None for example in examples.values() for turn in example.messages):
        raise DrpixelError(f"{source.uri} is a training file; give the trajectories that it was made from.")
    scorer = digest(model_stamp(settings.reader.model), asdict(settings.student))
    keys = {line: digest(scorer, source.folder, as_json(example).decode()) for line, example in examples.items()}
    ledger = Ledger(f"{out.uri.removesuffix('.jsonl')}.lance")
    with Job([settings.limits], bars) as job:
        keyed = {keys[line]: example for line, example in examples.items()}
        job.run("trajectories", keyed, partial(_start, source, out.folder, settings), ledger, local_model=True)

    rows = {key: (error, record) for key, error, record in ledger.read(set(keys.values()))}
    errors = {line: rows[key][0] for line, key in keys.items() if rows[key][0]}
    failed = [{"id": name_of(line, examples[line]), "reason": error} for line, error in errors.items()]
    if len(failed) == len(examples):
        first = failed[0]
        raise DrpixelError(f"No trajectory of {source.uri} could be scored. At {first['id']}: {first['reason']}")
    scored = (_credited(examples[line], json.loads(rows[key][1])) for line, key in keys.items() if line not in errors)
    out.write(source.moved(scored, out))
    pass_on(source.folder, out.folder)
    return CreditReport(out.uri, len(examples) - len(failed), failed)


def _credited(example: Example, credits: list[list[float]]) -> Example:
    turns = list(example.messages)
    for place, (search, reasoning, gain) in zip(example.searches, credits, strict=True):
        turns[place] = replace(turns[place], cf_query=search, cf_think=reasoning, na_think=gain)
    return replace(example, messages=tuple(turns))


def _start(source: ExampleFile, folder: str, settings: Settings, _: Pace) -> Callable[[Example], ItemResult]:
    import torch

    from drpixel.training.credit.definitions import credits, from_shared_prefix
    from drpixel.training.student import Student

    student = Student(settings, folder, scores=True)
    scorer, uses_gold = partial(from_shared_prefix, student), settings.student.answer == "gold"

    def score(example: Example) -> ItemResult:
        try:
            if not (answer := example.gold if uses_gold else example.answer):
                lack = "field `gold`, which student.answer=gold needs" if uses_gold else "<answer> in its last turn"
                raise Unusable(f"It has no {lack}.")
            pictures = load_pictures(example, source, settings.student.max_pixels)
            rows = list(map(astuple, credits(example, pictures, answer, student.template, scorer, student.max_tokens)))
            if not all(math.isfinite(value or 0) for row in rows for value in row):
                raise Unusable("The model gave it a score that is not finite; try student.float32=true.")
        except (Unusable, torch.OutOfMemoryError) as error:
            return ItemResult(error=f"{first_line(error)}.", is_outage=False)
        return ItemResult(json.dumps(rows))

    return score
