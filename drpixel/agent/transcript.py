"""Rebuilds from a trajectory the messages that the model was sent."""

from drpixel.agent.conversation import Pictures
from drpixel.agent.policies import POLICIES
from drpixel.agent.trajectory import Trajectory
from drpixel.models.chat.messages import Message


def request(episode: Trajectory, turn: int, pictures: Pictures) -> list[Message]:
    """Exactly what the model was sent for `episode.steps[turn]`; nothing, if that turn did not need it."""
    return POLICIES[episode.style].request(episode, turn, pictures)
