"""The agent's tools: search, open a page and zoom. A tool is data, so a caller may offer any set of them."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from drpixel.agent.citations import VIEW_ID
from drpixel.agent.context import unseen
from drpixel.agent.trajectory import Result, Step, Trajectory, View
from drpixel.config.agent import AgentSettings
from drpixel.errors import NotFound
from drpixel.retrieval.hits import EVERYTHING, Filter, Hit, Retriever

MAX_QUERY = 2000  # characters; a model that rambles must not end its episode with a refused search
NOTES = {
    "seen": "Also matching, and shown before: {}.",
    "no_match": "No page matches. Try other words.",
    "page_form": "Give one result's id and one page number, as in `P0_1 7`.",
    "in_view": "That page is in view as {}.",
    "box_form": "Give an id, then left, top, right and bottom from 0 to 1, as in `P0_1 0.5 0 1 0.5`.",
    "small_box": "That region is too small to show anything.",
    "no_id": "No result has that id. Use the id of an earlier result, such as P0_0.",
}
"""What the tools tell the model, beside the pages."""
_ID = {"type": "string", "description": "The id of an earlier result, such as P0_1."}


@dataclass(frozen=True)
class Tool:
    name: str
    argument: str  # its form, for the system prompt
    description: str
    # Takes the argument and the episode, whose last step is the call. Raises NotFound to tell the model that
    # it asked for something that is not there; any other DrpixelError is an outage and ends the episode.
    run: Callable[[str, Trajectory], Result]
    is_search: bool = False
    # As a function: the JSON schema of each word of `argument`, in order. By default it takes one string.
    parameters: Mapping[str, dict[str, Any]] = field(default_factory=dict)
    function_description: str = ""  # for a function, where `description` speaks of the form of `argument`


def call_tool(tool: Tool, before: Trajectory, step: Step) -> Result:
    try:
        result = tool.run(step.action.argument if step.action else "", before.then(replace(step, result=None)))
    except NotFound as error:
        if tool.is_search:  # the model named nothing, so the fault is not its own
            raise
        result = Result(note=str(error))
    return replace(result, searched=tool.is_search)


def numbered(result: Result, episode: Trajectory, step: Step, settings: AgentSettings) -> Result:
    """Gives the views of `step`'s result their ids, and leaves out those that a call of the same turn has brought."""
    earlier = unseen(episode) if step.same_turn and settings.skip_pages_in_view else ()
    ids = {replace(view, id=""): view.id for view in earlier}
    again = [ids[view] for view in result.views if view in ids]
    call = sum(other.result is not None for other in episode.steps)
    views = (
        replace(view, id=f"P{call}_{rank}") for rank, view in enumerate(one for one in result.views if one not in ids)
    )
    note = f"{result.note} {NOTES['seen'].format(', '.join(again))}".strip() if again else result.note
    return replace(result, views=tuple(views), note=note)


def page_tools(retriever: Retriever, settings: AgentSettings, within: Filter = EVERYTHING) -> tuple[Tool, ...]:
    search = search_tool(retriever, settings, within)
    return (search, open_tool(retriever), zoom_tool()) if settings.navigate else (search,)


def search_tool(retriever: Retriever, settings: AgentSettings, within: Filter = EVERYTHING) -> Tool:
    description = f"Shows the {settings.pages_per_search} pages that best match the query, as images."
    if settings.skip_pages_in_view:
        description += " Pages that you can still see are skipped, so a repeated query brings new ones."
    return Tool("search_page", "query", description, partial(_search, retriever, settings, within), True)


def open_tool(retriever: Retriever) -> Tool:
    description = (
        "Shows a page of the document that a result came from: `P0_1 7` is page 7 of P0_1's document. "
        "Use it for a neighbouring page, or, with the id alone, for a page that was removed."
    )
    parameters = {
        "id": {"type": "string", "description": "An earlier result's id, such as P0_1, or its `doc`."},
        "page": {
            "type": "integer",
            "description": "Optional: the page's place in the file, like `page` in results, and not its printed number."
            " Without it, that result's own page is shown again.",
        },
    }
    as_function = "Shows any page of a document that a result came from. Past its end, you are told its length."
    return Tool("open_page", "id page", description, partial(_open, retriever), False, parameters, as_function)


def zoom_tool() -> Tool:
    description = (
        "Shows part of a result at a higher resolution, for small print and charts. The edges are shares of "
        "its width and height, from 0 to 1: `P0_1 0.5 0 1 0.5` is the top right quarter of P0_1."
    )
    edges = {edge: {"type": "number", "minimum": 0, "maximum": 1} for edge in ("left", "top", "right", "bottom")}
    as_function = (
        "Shows part of a result at a higher resolution, if its print is too small to read. The edges are shares of its "
        "width and height, from its top left corner. The part gets an id of its own, which cites the same page."
    )
    return Tool("zoom", "id left top right bottom", description, _zoom, False, {"id": _ID} | edges, as_function)


def _search(retriever: Retriever, settings: AgentSettings, within: Filter, query: str, episode: Trajectory) -> Result:
    skipped = _pages_in_view(episode) if settings.skip_pages_in_view else {}
    hits: list[Hit] = []
    views: list[View] = []
    for hit in retriever.search(query[:MAX_QUERY], settings.pages_per_search + len(skipped), within=within):
        if len(views) == settings.pages_per_search:
            break
        hits.append(hit)
        if (hit.doc, hit.page) not in skipped:
            views.append(View.of(retriever.page(hit.doc, hit.page)))
    again = [skipped[hit.doc, hit.page] for hit in hits if (hit.doc, hit.page) in skipped]
    note = NOTES["seen"].format(", ".join(again)) if again else ""
    return Result(tuple(views), tuple(hits), note if hits else NOTES["no_match"])


def _open(retriever: Retriever, argument: str, episode: Trajectory) -> Result:
    view, numbers = _target(argument, episode)
    if len(numbers) > 1 or not all(number.is_integer() for number in numbers):
        raise NotFound(NOTES["page_form"])
    page = int(numbers[0]) + 1 - episode.display.count_pages_from if numbers else view.page
    if name := _pages_in_view(episode).get((view.doc, page)):
        return Result(note=NOTES["in_view"].format(name))
    return Result((View.of(retriever.page(view.doc, page)),))


def _zoom(argument: str, episode: Trajectory) -> Result:
    view, edges = _target(argument, episode)
    if len(edges) != 4 or not (0 <= edges[0] < edges[2] <= 1 and 0 <= edges[1] < edges[3] <= 1):
        raise NotFound(NOTES["box_form"])
    left, top, right, bottom = view.box or (0, 0, 1, 1)
    x0, x1 = (round(left + share * (right - left), 4) for share in edges[::2])
    y0, y1 = (round(top + share * (bottom - top), 4) for share in edges[1::2])
    if min(x1 - x0, y1 - y0) < 0.005:
        raise NotFound(NOTES["small_box"])
    return Result((replace(view, box=(x0, y0, x1, y1), text=None),))


def _target(argument: str, episode: Trajectory) -> tuple[View, list[float]]:
    """The result that an argument names by its id or its document, and the numbers after that."""
    views = episode.views
    named = re.search(VIEW_ID, argument)
    if named and named[0] in views:
        view, rest = views[named[0]], argument[named.end() :]
    elif not named and (known := [view for view in reversed(views.values()) if view.doc in argument]):
        view = min(known, key=lambda view: (argument.index(view.doc), -len(view.doc)))
        rest = argument.partition(view.doc)[2]
    else:
        raise NotFound(NOTES["no_id"])
    return view, [float(number) for number in re.findall(r"-?(?:\d{1,9}\.?\d*|\.\d+)", rest)]


def _pages_in_view(episode: Trajectory) -> dict[tuple[str, int], str]:
    views = episode.views
    present = (views[name] for name in episode.steps[-1].in_view)
    return {(view.doc, view.page): view.id for view in present if view.is_page}
