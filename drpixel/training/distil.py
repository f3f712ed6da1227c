"""`distil`: runs rollouts, credit, weights and training in one folder."""

from dataclasses import asdict
from typing import Any, get_args

from drpixel.api import Location
from drpixel.config import Settings
from drpixel.config.training import Arm
from drpixel.corpus.store import Corpus
from drpixel.errors import DrpixelError
from drpixel.models.loading import require_vision
from drpixel.runtime.cluster import cluster
from drpixel.runtime.job import Bars, no_bars
from drpixel.storage import absolute
from drpixel.training.credit.job import write_credits
from drpixel.training.credit.training_file import mask_rates, write_weights
from drpixel.training.jsonl import ExampleFile
from drpixel.training.rollouts.job import TrainingQuestions, write_rollouts
from drpixel.training.sft.launch import has_begun, train
from drpixel.training.stage_settings import require_base_model

_TOLERATED = 0.05  # a few rollouts may fail every time, as on a page that the endpoint refuses


def distil(
    selection: TrainingQuestions, out: Location, corpus: Corpus, settings: Settings, bars: Bars = no_bars
) -> dict[str, Any]:
    """Runs the four stages and returns the report of each. Called again, it does only what is missing."""
    folder, arm = absolute(out), settings.weights.arm
    require_base_model(settings)  # both before the teacher is paid
    require_vision(settings.reader.model)
    with cluster():
        # Once training has begun, a failed rollout that now succeeds would change the data, and void the checkpoints.
        for retry in (False, True) if any(has_begun(f"{folder}/{name}") for name in get_args(Arm)) else (True,):
            rollouts = write_rollouts(selection, folder, corpus, settings, bars, retry)
            if len(rollouts.failed) <= _TOLERATED * rollouts.rollouts:
                break
        else:
            count, reason = len(rollouts.failed), rollouts.failed[0]["reason"]
            raise DrpixelError(f"{count} rollouts failed; run this again to finish them. {reason}")
        if rollouts.stopped:
            raise DrpixelError(rollouts.stopped)
        if not rollouts.kept:
            raise DrpixelError("The teacher answered no question correctly, so there is nothing to train on.")
        reports: dict[str, Any] = {"rollouts": asdict(rollouts)}
        file = ExampleFile(rollouts.out)
        if settings.weights.needs_credit:
            trajectories, file = file, ExampleFile(f"{folder}/credit.jsonl")
            reports["credit"] = asdict(write_credits(trajectories, file, settings, bars))
        training_file = ExampleFile(f"{folder}/train-{arm}.jsonl")
        weighed = write_weights(file, training_file, settings.weights)
        reports["weights"] = {name: asdict(rate) for name, rate in mask_rates(weighed).items()}
        with bars("steps") as progress:
            return reports | {"train": asdict(train(training_file, f"{folder}/{arm}", settings, progress))}
