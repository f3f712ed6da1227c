"""Compares numbers with their bounds, scales, currencies and units."""

import math
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

_UNIT_NAMES = {"°c": "degC", "°f": "degF", "°": "degree", "celsius": "degC", "fahrenheit": "degF", "hrs": "hour"}
_UNIT_NAMES |= {"kb": "kB", "mb": "MB", "gb": "GB", "tb": "TB", "gbps": "Gbps", "ghz": "GHz", "mhz": "MHz"}
_UNIT_NAMES |= {"c": "degC", "f": "degF", "kph": "km/h", "mo": "month", "dai": "day", "annual": "year"}


@dataclass(frozen=True)
class Quantity:
    values: tuple[float, ...]  # as written, before the scale; a range has two
    scale: float = 1
    sign: str = ""  # a percent sign, or a currency's code
    unit: str = ""  # the word that follows, which may be a plain noun
    bound: str = ""
    slack: float = 0  # how far off a value may be and still round to this one
    per: tuple[str, ...] = ()  # the periods and other denominators that follow

    @property
    def is_year(self) -> bool:
        return not self.sign and self.scale == 1 and all(1800 < value < 2040 and not value % 1 for value in self.values)

    @property
    def form(self) -> tuple[bool, bool, bool]:
        """What tells a score from a count, a size or a price."""
        return (
            self.sign == "%" or bool(self.values[0] % 1 and not self.sign),
            self.scale > 1,
            self.sign not in ("", "%"),
        )


def same_amount(gold: Quantity, given: Quantity) -> bool:
    """Whether the two are equal, after converting units. A unit, currency or period may be left out, not changed."""
    if gold.bound != given.bound and (gold.bound or "=" not in given.bound):  # "up to 512" does give a limit of 512
        return False
    if gold.sign and given.sign and gold.sign != given.sign:
        return False
    values = [value * given.scale / gold.scale for value in given.values]
    if gold.unit != given.unit and is_unit(gold.unit) and is_unit(given.unit):
        values = _converted(values, given.unit, gold.unit)
    elif all(pers := (gold.per, given.per)):
        fewer, more = sorted(({_unit(word) or word.removesuffix("s") for word in per} for per in pers), key=len)
        if not fewer <= more:
            return False
    factors = [{("bps", "%"): 100, ("%", "bps"): 0.01}.get((gold.sign or gold.unit, given.sign or given.unit), 1)]
    if {gold.sign, given.sign} == {"%", ""} and (given if gold.sign else gold).values[-1] < 1:  # 0.38 is 38%
        factors.append(100 if gold.sign else 0.01)
    return len(values) == len(gold.values) and any(
        all(
            math.isclose(wanted, value * factor, rel_tol=1e-13, abs_tol=gold.slack)
            for wanted, value in zip(gold.values, values, strict=True)
        )
        for factor in factors
    )


def is_unit(word: str) -> bool:
    return bool(word) and _unit(word) is not None


def _converted(values: list[float], given: str, wanted: str) -> list[float]:
    try:
        return [_registry().convert(value, _unit(given), _unit(wanted)) for value in values]
    except TypeError, ValueError, ArithmeticError:  # they measure different things
        return []


@lru_cache(maxsize=4096)
def _unit(word: str) -> Any:
    name = word if word in ("Kb", "Mb", "Gb") else _UNIT_NAMES.get(word.lower(), word)
    for spelling in (name, name.lower()) if len(name) > 3 else (name,):
        try:
            return _registry().parse_units(spelling)
        except Exception:  # Pint evaluates the word as an expression, which can fail in any way
            continue
    return None


@cache
def _registry() -> Any:
    import pint  # most of a second, and most answers have no unit to convert

    return pint.UnitRegistry()
