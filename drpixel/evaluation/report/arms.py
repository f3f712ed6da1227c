"""Groups runs into arms, the rows of a report's tables. Runs that differ only by their seed make one arm."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations

from drpixel.evaluation.report.bootstrap import Estimate, estimate
from drpixel.evaluation.scores import Outcome, Scored, by_modality


@dataclass
class Arm:
    labels: dict[str, str]
    name: str  # by the labels that tell it from the other arms of its benchmark
    runs: list[Scored]
    _estimates: dict[tuple[str, str], Estimate | None] = field(default_factory=dict)

    @cached_property
    def groups(self) -> dict[str, list[Outcome]]:
        """The outcomes of "all" questions, and of each modality."""
        outcomes = [outcome for scored in self.runs for outcome in scored.outcomes]
        return {"all": outcomes, **by_modality(outcomes)}

    @cached_property
    def metrics(self) -> list[str]:
        return list(dict.fromkeys(name for outcome in self.groups["all"] for name in outcome.measures))

    def estimate(self, metric: str, group: str = "all") -> Estimate | None:
        if (metric, group) not in self._estimates:
            self._estimates[metric, group] = estimate(self.groups.get(group, ()), metric)
        return self._estimates[metric, group]


def arms_by_benchmark(scored: Sequence[Scored]) -> dict[str, list[Arm]]:
    pooled: dict[str, dict[frozenset[tuple[str, str]], Arm]] = defaultdict(dict)
    for one in scored:
        labels = {name: value for name, value in one.run.labels.items() if name not in ("benchmark", "seed")}
        pooled[one.run.labels["benchmark"]].setdefault(frozenset(labels.items()), Arm(labels, "", [])).runs.append(one)
    found = {benchmark: list(arms.values()) for benchmark, arms in pooled.items()}
    for arms in found.values():
        for arm in arms:
            arm.name = name_among(arm.labels, arms)
    return found


def name_among(labels: Mapping[str, str], arms: Sequence[Arm]) -> str:
    varied = [name for name in labels if name == "setting" or len({arm.labels.get(name) for arm in arms}) > 1]
    forms = {"setting": "{}", "model": "{}", "corpus_size": "{} documents"}
    return ", ".join(forms[name].format(labels[name]) if name in forms else f"{name} {labels[name]}" for name in varied)


def main_metric(arms: Sequence[Arm]) -> str:
    return "accuracy" if any("accuracy" in arm.metrics for arm in arms) else "recall@5"


def pairs(arms: Sequence[Arm]) -> Iterator[tuple[Arm, Arm]]:
    """The pairs of arms to compare: of arms that differ in one label only, the first with each of the others."""
    compared = set()
    for first, second in combinations(arms, 2):
        names = first.labels.keys() | second.labels.keys()
        differing = [name for name in names if first.labels.get(name) != second.labels.get(name)]
        if len(differing) == 1 and (differing[0], id(second)) not in compared:
            compared.add((differing[0], id(second)))
            yield first, second
