"""Grades an answer without a judge.

`plain` gives each thing one spelling, `tokens` reads words and quantities, `stance` marks what the answer claims,
`commitment` weighs the gold against its rivals, and `verdict` puts these together.
"""

from drpixel.evaluation.match.verdict import includes, matches, mentions

__all__ = ["includes", "matches", "mentions"]
