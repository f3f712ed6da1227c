"""Uncached prompt tokens of long episodes: eviction in blocks beside the reference's newest-24 policy.

    python benchmarks/context.py

Replays seeded 20-search episodes through the agent loop. A request's uncached tokens are those after its longest
common prefix with any earlier request, as under a perfect prefix cache. Text is counted with SmolVLM's tokenizer,
and an image at Qwen's one token for 32 x 32 pixels.
"""

import sys
from pathlib import Path

from tokenizers import Tokenizer

sys.path.insert(0, str(Path(__file__).parent.parent))

from drpixel.config.agent import AgentSettings
from drpixel.config.chat import ChatSettings
from drpixel.models.loading import model_folder
from tests.agent.replay import replay, topics, uncached_tokens

EPISODES = 10
POLICIES = {
    "newest 24 (the reference)": AgentSettings(keep_share=1.0, skip_pages_in_view=False),
    "blocks": AgentSettings(skip_pages_in_view=False),
    "blocks, skipping pages in view (the default)": AgentSettings(),
}


def main() -> None:
    tokenizer = Tokenizer.from_file(str(model_folder(ChatSettings().model) / "tokenizer.json"))
    for size in [(1275, 1650), (682, 882)]:
        print(f"Pages of {size[0]} x {size[1]} pixels, mean of {EPISODES} episodes:")
        shelf = topics(size)
        baseline = None
        for name, settings in POLICIES.items():
            episodes = [replay(shelf, settings, seed) for seed in range(EPISODES)]
            tokens = sum(uncached_tokens(sent, lambda text: tokenizer.encode(text).ids) for sent in episodes)
            images = [sum(len(message.images) for message in messages) for sent in episodes for messages in sent]
            baseline = baseline or tokens
            print(
                f"  {name:46} {tokens // EPISODES:9,} uncached tokens  {tokens / baseline:5.2f} of the reference"
                f"  {sum(images) / len(images):4.1f} images in view, at most {max(images)}"
            )


if __name__ == "__main__":
    main()
