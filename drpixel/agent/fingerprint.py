"""Collects all the wording that the agent puts before a model, so that stored episodes can be keyed by it."""

from collections.abc import Sequence

from drpixel.agent.opening import style_for, system_prompt
from drpixel.agent.protocol import STOP
from drpixel.agent.rules import NOTICES, Rules
from drpixel.agent.tools import NOTES, Tool
from drpixel.agent.trajectory import Action, Result, Step, Trajectory, View
from drpixel.agent.transcript import dialogue, reading
from drpixel.config.agent import AgentSettings, ChatSettings

_VIEWS = (View("a", "", 1, id="P0_0"), View("a", "", 1, box=(0, 0, 1, 1), id="P0_1"), View("a", "", 1, text="b"))
_SAMPLE = Trajectory("?", steps=(Step("c", Action("d", "e"), result=Result(_VIEWS, note="f"), notice="g"),))


def wording(model: ChatSettings, tools: Sequence[Tool], settings: AgentSettings, given: bool = False) -> list[object]:
    """The prompts, corrections and tool results of such an agent, rendered by the code that renders them for it."""
    if style_for(model, settings) == "guided":
        return [reading(_SAMPLE, _VIEWS, lambda view: b"")]
    notices = list(map(Rules(tools, settings).notice, NOTICES))
    return [system_prompt(tools, settings, given), notices, NOTES, STOP, dialogue(_SAMPLE, lambda view: b"", ["P0_0"])]
