"""The tools that each evaluation setting gives the agent."""

from collections.abc import Sequence

from drpixel.agent import Result, Tool, Trajectory, View, page_tools
from drpixel.agent.tools import MAX_QUERY, NOTES, zoom_tool
from drpixel.config import Settings
from drpixel.index.chunks import Kind
from drpixel.models.encoders import is_light
from drpixel.retrieval.baselines import Baselines
from drpixel.retrieval.hits import EVERYTHING, Filter, Hit, Retriever

KINDS_OF: dict[str, tuple[Kind, ...]] = {"text": ("text",), "text+figure": ("text", "figure")}
_DESCRIPTIONS = {
    "text": "Shows the {} passages of text that best match the query.",
    "figure": "Shows the {} figures that best match the query, as images.",
}


def tools_of(settings: Settings, pages: Retriever, baselines: Baselines, within: Filter = EVERYTHING) -> Sequence[Tool]:
    """The agent's tools in the configured setting. They use `pages` and `baselines` only when they are called."""
    setting = settings.eval.setting
    if setting == "page":
        return page_tools(pages, settings.agent, within)
    if setting == "oracle" and settings.agent.navigate:
        return [zoom_tool()]
    return [unit_tool(kind, baselines, settings.baselines.per_search, within) for kind in KINDS_OF.get(setting, ())]


def unit_tool(kind: Kind, baselines: Baselines, count: int, within: Filter) -> Tool:
    def search(query: str, episode: Trajectory) -> Result:
        found = baselines.search(kind, query[:MAX_QUERY], count, within=within)
        views = (
            View(hit.doc, hit.source, hit.page, hit.content, hit.box, None if hit.box else hit.text) for hit in found
        )
        hits = (Hit(hit.doc, hit.source, hit.page, hit.score) for hit in found)
        return Result(tuple(views), tuple(hits), "" if found else NOTES["no_match"])

    return Tool(f"search_{kind}", "query", _DESCRIPTIONS[kind].format(count), search, is_search=True)


def loads_large_encoder(settings: Settings) -> bool:
    """Whether an episode's searches load a large encoder, of which a job should hold a single copy."""
    if settings.remote.url or settings.eval.setting in ("oracle", "closed-book"):
        return False
    return any(one and not is_light(one) for one in (settings.embedder, settings.baselines.text_embedder))
