"""AirQA's checks, which come down to exact, fuzzy and judged comparisons and their combinations."""

import ast
import json
import math
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from rapidfuzz import fuzz

Check = Mapping[str, Any]
Ask = Callable[[str, list[str], int], bool]
"""Whether an answer makes at least so many of these points, as a judge sees it."""

_BOOLEANS = dict.fromkeys(("true", "yes", "1"), True) | dict.fromkeys(("false", "no", "0"), False)


def passes(check: Check, answer: Any, ask: Ask) -> bool:
    """Whether an answer passes a check. Every part is evaluated, so a dry run shows all that `ask` will be asked."""
    options = check["eval_kwargs"]
    gold = options.get("gold")
    match check["eval_func"].removeprefix("eval_"):
        case "string_exact_match":
            return _equals_gold(answer, str(gold), {**options, "threshold": -1})
        case "string_fuzzy_match":
            return _equals_gold(answer, str(gold), {"threshold": 95, **options})
        case "paper_relevance_with_reference_answer":
            titles = _as_strings(options["reference_answer"])
            return any(_equals_gold(answer, title, {"threshold": 95, "lowercase": True, **options}) for title in titles)
        case "float_exact_match":
            return _equals_gold(answer, float(gold), options)
        case "bool_exact_match" | "int_exact_match" | "structured_object_exact_match":
            return _equals_gold(answer, options["gold"], options)
        case "element_included":
            return _is_among_gold(answer, options)
        case "element_list_included":
            return bool(items := _items(answer)) and all(_is_among_gold(item, options) for item in items)
        case "element_list_overlap":
            overlap = {str(item) for item in _items(answer) if _is_among_gold(item, options)}
            return len(overlap) >= options.get("count", 1)
        case "reference_answer_with_llm":
            return ask(str(answer), [str(options["reference_answer"])], 1)
        case "candidate_reference_answer_with_llm":
            return ask(str(answer), _as_strings(options["candidate_reference_answers"]), 1)
        case "complex_math_formula_with_llm":
            return ask(str(answer), formulas := _as_strings(options["formulas"]), len(formulas))
        case "scoring_points_with_llm":
            return ask(str(answer), points := _as_strings(options["scoring_points"]), len(points))
        case "partial_scoring_points_with_llm":
            return ask(str(answer), _as_strings(options["scoring_points"]), options.get("count", 1))
        case "negation":
            return not passes(options, answer, ask)
        case "conjunction" | "disjunction" as combination:
            parts, items = _parts(options), _items(answer)
            outcomes = [passes(part, item, ask) for part, item in zip(parts, items, strict=False)]
            return len(parts) == len(items) and (all if combination == "conjunction" else any)(outcomes)
    raise ValueError(f"names the unknown check {check['eval_func']}")


def validate(check: Any) -> None:
    """Raises ValueError if a check is malformed, so that it shows before any answer has been paid for."""
    try:
        passes(check, "", lambda *_: True)
        for part in _parts(check["eval_kwargs"]):
            validate(part)
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"is incomplete ({error})") from None


def _parts(options: Check) -> list[Check]:
    pairs = zip(options.get("eval_func_list", ()), options.get("eval_kwargs_list", ()), strict=True)
    return [{"eval_func": name, "eval_kwargs": arguments} for name, arguments in pairs]


def _is_among_gold(answer: Any, options: Check) -> bool:
    types: dict[str, Callable[[Any], Any]] = {"str": str, "int": int, "float": float}
    cast = types.get(options.get("element_type", "str"), _literal)
    return any(_equals_gold(answer, cast(gold), {"ndigits": 2, **options}) for gold in options["gold"])


def _equals_gold(answer: Any, gold: Any, options: Check) -> bool:
    """Whether the answer equals the gold value, when it is read as a value of the same type."""
    if isinstance(gold, bool):
        return _BOOLEANS.get(str(answer).strip(" .").lower()) == gold
    if isinstance(gold, int | float):
        return _same_number(answer, gold, options)
    if isinstance(gold, list):
        return _same_items(_items(answer), gold, options)
    if isinstance(gold, dict):
        given = _literal(answer)
        if not isinstance(given, dict) or len(given) != len(gold):
            return False
        fold = str.lower if options.get("lowercase") else str
        given = {fold(str(key)): value for key, value in given.items()}
        return all(fold(key) in given and _equals_gold(given[fold(key)], value, options) for key, value in gold.items())
    quoted = _literal(answer)  # its instructions ask for "a Python string"
    readings = {str(answer), quoted if isinstance(quoted, str) else ""} - {""}
    return any(_same_text(text, str(gold), options) for text in readings)


def _same_number(answer: Any, gold: float, options: Check) -> bool:
    try:
        number = float(_literal(answer))
    except TypeError, ValueError, OverflowError:
        return False
    if isinstance(gold, int):
        return number == gold
    if (digits := options.get("ndigits")) is not None:
        number, gold = round(number, digits), round(gold, digits)
    return math.isclose(number, gold, rel_tol=options.get("tolerance", 1e-6))


def _same_items(items: list[Any], golds: list[Any], options: Check) -> bool:
    if len(items) != len(golds):
        return False
    if not options.get("ignore_order"):
        return all(_equals_gold(item, gold, options) for item, gold in zip(items, golds, strict=True))
    for gold in golds:
        place = next((place for place, item in enumerate(items) if _equals_gold(item, gold, options)), None)
        if place is None:
            return False
        items = items[:place] + items[place + 1 :]
    return True


def _same_text(answer: str, gold: str, options: Check) -> bool:
    method = options.get("fuzz_method", "ratio")
    texts = [text.strip().lower() if options.get("lowercase") else text.strip() for text in (answer, gold)]
    if method.startswith("token") and options.get("threshold", -1) > 0:
        texts = [re.sub(r"\W+", " ", text.lower()) for text in texts]
    elif options.get("ignore_blank"):
        texts = ["".join(text.split()) for text in texts]
    if options.get("threshold", -1) > 0:
        return round(getattr(fuzz, method)(*texts)) >= options["threshold"]
    return texts[0] == texts[1]


def _items(answer: Any) -> list[Any]:
    value = _literal(answer)
    return list(value) if isinstance(value, list | tuple | set) else [answer]


def _as_strings(value: Any) -> list[str]:
    return list(map(str, value)) if isinstance(value, list) else [str(value)]


def _literal(answer: Any) -> Any:
    """Parses an answer as JSON or a Python literal, or else returns it as it is. It is never run as code."""
    if isinstance(answer, str):
        text = re.sub(r"^```\w*\s|^`+|`+$", "", answer.strip()).strip()
        for read in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                return read(text)
    return answer
