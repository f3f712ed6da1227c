"""The grammar policy: the model writes its turns, but its tokens are constrained to valid ones. In process only."""

from collections.abc import Sequence
from dataclasses import replace

from drpixel.agent.policies.free import FreePolicy
from drpixel.agent.tools import Tool
from drpixel.models.chat.messages import Decoding, Grammar


class GrammarPolicy(FreePolicy):
    def decoding(self, tools: Sequence[Tool], may_answer: bool) -> Decoding:
        grammar = turn_grammar([tool.name for tool in tools], may_answer)
        return replace(super().decoding(tools, may_answer), constraint=grammar)


def turn_grammar(tools: Sequence[str], may_answer: bool) -> Grammar:
    """A grammar of the turns that the loop would accept, with length limits that stop a weak model from rambling."""
    actions = [rf'<call_tool name="{name}">[^<\s][^<\n]{{0,200}}<\/call_tool>' for name in tools]
    if may_answer:
        actions.append(r"<answer>[^<\s][^<]{0,400}<\/answer>")
    return Grammar(rf"start: / ?(<think>[^<]{{0,600}}<\/think>\s{{0,2}})?({'|'.join(actions)})/")
