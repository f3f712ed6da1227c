"""The research agent: its loop, its tools and the record of an episode."""

from drpixel.agent.loop import Agent
from drpixel.agent.streaming import Delta
from drpixel.agent.tools import Tool, page_tools
from drpixel.agent.trajectory import Action, Result, Step, Trajectory, View

__all__ = ["Action", "Agent", "Delta", "Result", "Step", "Tool", "Trajectory", "View", "page_tools"]
