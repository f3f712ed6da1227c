"""How the next step is chosen, a module for each style. To add one, write its module and list it in POLICIES."""

from collections.abc import Sequence
from typing import Protocol

from drpixel.agent.conversation import Pictures
from drpixel.agent.policies.free import FreePolicy
from drpixel.agent.policies.grammar import GrammarPolicy
from drpixel.agent.policies.guided.policy import GuidedPolicy
from drpixel.agent.policies.tools import ToolsPolicy
from drpixel.agent.tools import Tool
from drpixel.agent.trajectory import Step, Trajectory
from drpixel.config.agent import AgentSettings
from drpixel.config.chat import ChatSettings
from drpixel.errors import DrpixelError
from drpixel.models.chat.messages import ChatModel, Message, NoFunctions
from drpixel.retrieval.hits import Retriever


class Policy(Protocol):
    """Chooses the steps of one episode. The loop checks each step, and runs its tool."""

    notices: str  # the template of what the loop tells the model

    def __init__(
        self, model: ChatModel, retriever: Retriever, tools: Sequence[Tool], settings: AgentSettings
    ) -> None: ...

    def prepare(self, episode: Trajectory) -> Trajectory:
        """The new episode, with the system prompt and the image sizes that this policy uses."""

    def turn(self, episode: Trajectory, tools: Sequence[Tool], may_answer: bool) -> list[Step]:
        """The model's next turn: one step, or one for each call of `tools` that it makes."""

    def draft(self, text: str) -> tuple[str, str]:
        """The reasoning and the answer so far, in a reply that the model is still writing."""

    @staticmethod
    def request(episode: Trajectory, turn: int, pictures: Pictures) -> list[Message]:
        """The messages that the model was sent for that turn."""

    @staticmethod
    def wording(tools: Sequence[Tool], settings: AgentSettings, given: bool) -> list[object]:
        """The policy's fixed prompt text, without the question and the pages. Stored episodes are keyed by it."""


POLICIES: dict[str, type[Policy]] = {
    "tools": ToolsPolicy,
    "free": FreePolicy,
    "grammar": GrammarPolicy,
    "guided": GuidedPolicy,
}


def style_for(model: ChatSettings, settings: AgentSettings) -> str:
    """Resolves the style `auto`. SmolVLM cannot follow the protocol unless it has been trained to."""
    if settings.style != "auto":
        return settings.style
    if "smolvlm" not in model.model.lower():
        written_for_tags = settings.system_prompt or not settings.function_calls
        return "tools" if model.base_url and not written_for_tags else "free"
    return "grammar" if model.adapter else "guided"


def style_after(error: DrpixelError, episode: Trajectory) -> str | None:
    """The style to start again in, if the error says that the model cannot be used in this one."""
    return "free" if isinstance(error, NoFunctions) and not episode.steps else None


def wording(model: ChatSettings, tools: Sequence[Tool], settings: AgentSettings, given: bool = False) -> list[object]:
    return POLICIES[style_for(model, settings)].wording(tools, settings, given)
