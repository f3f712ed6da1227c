"""Refuses work that needs more CPUs or GPUs than the cluster can ever have. Ray itself would wait without a word."""

import logging
import math
import time
from collections.abc import Sequence
from typing import Literal

from drpixel.errors import UsageError
from drpixel.runtime import ray_internals
from drpixel.runtime.cluster import capacity, is_private

log = logging.getLogger(__name__)

Resource = Literal["CPU", "GPU"]

_GRACE_SECONDS = 40  # for nodes that are about to join, and for the autoscaler to answer


def require(resource: Resource, amounts: Sequence[float], work: str, remedy: str) -> None:
    """Raises unless the cluster has room for all `amounts` at once, each on one node, or can grow to have it.

    What other work holds counts as room, as it will come free.
    """
    amounts = [amount for amount in amounts if amount]
    if _has_room(resource, amounts):
        return
    if not is_private():
        log.warning("%s is waiting for the cluster to have %g %s.", work, sum(amounts), resource)
        if _will_have_room(resource, amounts):
            return
    place = "this machine" if is_private() else "the cluster, which cannot grow to that,"
    asked, held = (" + ".join(f"{n:g}" for n in numbers) for numbers in (amounts, _node_totals(resource)))
    raise UsageError(f"{work} needs {asked} {resource}, and {place} has {held or 'none'}; {remedy}.")


def fits(amounts: Sequence[float], nodes: Sequence[float], *, cards: bool) -> bool:
    """Whether each amount finds room on one node, the largest first. With `cards`, a fraction cannot span two."""
    free = sorted(nodes)
    for amount in sorted(amounts, reverse=True):
        place = next((index for index, room in enumerate(free) if room >= amount), None)
        if place is None:
            return False
        taken = min(free[place], math.ceil(amount)) if cards else amount
        free[place] = round(free[place] - taken, 4)
        free = sorted([*free, round(taken - amount, 4)])  # the rest of a shared card
    return True


def _has_room(resource: Resource, amounts: Sequence[float]) -> bool:
    return not amounts or fits(amounts, _node_totals(resource), cards=resource == "GPU")


def _node_totals(resource: Resource) -> list[float]:
    import ray

    if resource == "GPU" and not capacity()[1]:
        return []
    return [total for node in ray.nodes() if node["Alive"] and (total := node["Resources"].get(resource))]


def _will_have_room(resource: Resource, amounts: Sequence[float]) -> bool:
    """Waits for nodes to join, and then goes by the autoscaler's word."""
    deadline, answers = time.monotonic() + _GRACE_SECONDS, []
    with ray_internals.asking_autoscaler([{resource: amount} for amount in amounts]) as ask:
        while time.monotonic() < deadline:
            if _has_room(resource, amounts):
                return True
            if (answer := ask()) is not None:
                answers.append(answer)
            time.sleep(0.5)
    # Ray Data replaces the request now and then, so a round may have judged another: one refusal outweighs it.
    return all(answers) if answers else ray_internals.has_first_autoscaler()
