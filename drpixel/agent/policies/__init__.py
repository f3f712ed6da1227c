"""How the next step is chosen, a module for each style. To add one, write its module and list it in POLICIES."""

from collections.abc import Sequence
from typing import Protocol

from drpixel.agent.conversation import Pictures
from drpixel.agent.policies.free import FreePolicy
from drpixel.agent.policies.grammar import GrammarPolicy
from drpixel.agent.policies.guided.policy import GuidedPolicy
from drpixel.agent.tools import Tool
from drpixel.agent.trajectory import Step, Trajectory
from drpixel.config.agent import AgentSettings
from drpixel.config.chat import ChatSettings
from drpixel.models.chat.messages import ChatModel, Message
from drpixel.retrieval.hits import Retriever


class Policy(Protocol):
    """Chooses the steps of one episode. The loop checks each step, and runs its tool."""

    def __init__(
        self, model: ChatModel, retriever: Retriever, tools: Sequence[Tool], settings: AgentSettings
    ) -> None: ...

    def prepare(self, episode: Trajectory) -> Trajectory:
        """The new episode, with the system prompt and the image sizes that this policy uses."""

    def turn(self, episode: Trajectory, tools: Sequence[Tool], may_answer: bool) -> Step:
        """The next step, which may call one of `tools`."""

    @staticmethod
    def request(episode: Trajectory, turn: int, pictures: Pictures) -> list[Message]:
        """The messages that the model was sent for that turn."""

    @staticmethod
    def wording(tools: Sequence[Tool], settings: AgentSettings, given: bool) -> list[object]:
        """The policy's fixed prompt text, without the question and the pages. Stored episodes are keyed by it."""


POLICIES: dict[str, type[Policy]] = {"free": FreePolicy, "grammar": GrammarPolicy, "guided": GuidedPolicy}


def style_for(model: ChatSettings, settings: AgentSettings) -> str:
    """Resolves the style `auto`. SmolVLM cannot follow the protocol unless it has been trained to."""
    if settings.style != "auto":
        return settings.style
    if "smolvlm" not in model.model.lower():
        return "free"
    return "grammar" if model.adapter else "guided"


def wording(model: ChatSettings, tools: Sequence[Tool], settings: AgentSettings, given: bool = False) -> list[object]:
    return POLICIES[style_for(model, settings)].wording(tools, settings, given)
