"""Settings of the agent and of the chat models."""

from dataclasses import dataclass


@dataclass
class ChatSettings:
    model: str = "HuggingFaceTB/SmolVLM-500M-Instruct"
    base_url: str | None = None  # an OpenAI-compatible endpoint; without one the model runs in process
    api_key_env: str = "OPENAI_API_KEY"


@dataclass
class AgentSettings:
    max_searches: int = 20
    max_turns: int = 26
