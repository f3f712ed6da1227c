"""What one episode adds to each metric. Every metric is a ratio of two sums over episodes."""

from collections.abc import Iterable, Sequence

from drpixel.agent import Step, Trajectory, View
from drpixel.evaluation.question import Evidence

Measures = dict[str, tuple[float, float]]
"""A numerator and a denominator by metric. An episode that a metric does not apply to has no entry."""


def episode_measures(
    episode: Trajectory, evidence: Sequence[Evidence], score: float | None, max_searches: int
) -> Measures:
    searches, usage = episode.searches, episode.usage
    last = next((step.usage for step in reversed(episode.steps) if step.usage.input_tokens), usage)
    values: dict[str, float | None] = {
        "accuracy": score,
        "searches": len(searches),
        "budget_exhausted": len(searches) >= max_searches or episode.status == "out_of_turns",
        "input_tokens": usage.input_tokens,
        "output_tokens": usage.output_tokens,
        "context_tokens": last.input_tokens + last.output_tokens,
        "seconds": episode.seconds,
    }
    retrieved, pages = _views(episode.steps), [item for item in evidence if item.page]
    if evidence:
        values["doc_hit"] = any(view.doc == item.doc for view in retrieved for item in evidence)
    if pages:
        values["page_hit"] = found = _shows(retrieved, pages)
        if figures := [step for step in searches if step.action and step.action.name == "search_figure"]:
            values["figure_page_hit"] = _shows(_views(figures), pages)
        if found and searches:
            latest = episode.steps[episode.steps.index(searches[-1]) :]  # with the pages opened from it
            values["accuracy_given_page"] = score
            values["accuracy_gold_last" if _shows(_views(latest), pages) else "accuracy_gold_earlier"] = score
    measures: Measures = {name: (float(value), 1) for name, value in values.items() if value is not None}
    if searches:
        queries = {(step.action.name, *step.action.argument.casefold().split()) for step in searches if step.action}
        measures["repeated_queries"] = len(searches) - len(queries), len(searches)
    return measures


def summed(ratios: Iterable[tuple[str, tuple[float, float]]]) -> Measures:
    """Adds up the numerators, and the denominators, that have the same name."""
    sums: Measures = {}
    for name, (value, weight) in ratios:
        values, weights = sums.get(name, (0, 0))
        sums[name] = values + value, weights + weight
    return sums


def stopping(searches: Sequence[int]) -> dict[int, float]:
    """For each n, the share of the episodes with at least n searches that stopped at exactly n."""
    steps = range(1, max(searches, default=0) + 1)
    return {step: searches.count(step) / sum(count >= step for count in searches) for step in steps}


def _views(steps: Iterable[Step]) -> list[View]:
    return [view for step in steps if step.result for view in step.result.views]


def _shows(views: Sequence[View], evidence: Sequence[Evidence]) -> bool:
    return any(item.covers(view.doc, view.page) for view in views for item in evidence)
