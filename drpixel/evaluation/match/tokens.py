"""Cuts plain text into words and quantities."""

import re
from dataclasses import dataclass, replace

from drpixel.documents.text import UNSPACED
from drpixel.evaluation.match.quantities import Quantity


def words(text: str) -> frozenset[str]:
    """The keys of these words, to compare with a token's key."""
    return frozenset(map(_stem, text.split()))


def _stem(word: str) -> str:
    return re.sub(r"(?<=...)(?<!^not)(?:i[sz](?:e[sd]?|ing)|ie[sd]|ings?|e[sd]?|y|(?<!s)s)$", "", word.casefold())


FUNCTION_WORDS = words(
    "a of in on at to for from by with as and or but is are was were be been has have had do does did it its they "
    "this that these those there which what who how when where many much per each so than while not no we i you"
)
_IGNORED = words("an the about approximately approx around roughly nearly exactly mr mrs dr prof")
_SYNONYMS = {
    key: _stem(group.split()[0])
    for group in (
        "increase rose rise risen grew grown growth",
        "decrease fell fall fallen drop dropped decline reduction reduced",
        "people participants persons subjects respondents individuals patients",
        "examples samples instances",
        "parameters params",
        "or oder ou или",
        "not nicht pas не",
        "and und",
    )
    for key in words(group)
}
_SCALES = {"k": 1e3, "thousand": 1e3, "万": 1e4, "lakh": 1e5, "crore": 1e7, "亿": 1e8, "t": 1e12, "trillion": 1e12}
_SCALES |= dict.fromkeys(("m", "mn", "mio", "million", "millionen", "millone"), 1e6)
_SCALES |= dict.fromkeys(("b", "bn", "billion", "milliard", "milliarden"), 1e9)
_CURRENCIES = {"$": "usd", "us$": "usd", "dollar": "usd", "€": "eur", "euro": "eur", "£": "gbp", "¥": "yen"}
_CURRENCIES |= {"₹": "inr", "rs": "inr", "rs.": "inr", "rupee": "inr", "jpy": "yen", "cny": "yen", "yuan": "yen"}
_CURRENCY = r"(?:US)?\$|[€£¥₹]|\b(?:USD|EUR|GBP|JPY|CNY|INR|CHF|CAD|AUD|Rs\.?)"
_BOUNDS = {
    "<=": r"<=|at most|up to|no more than|not more than|maximum of",
    ">=": r">=|at least|no (?:less|fewer) than|minimum of",
    "<": r"<|(?:less|fewer|lower|smaller) than|(?<!ed )under|below",
    ">": r">|(?:more|greater|higher|larger) than|(?<!ed )(?<!ge )(?<!ean )over|above|exceeds?|exceeding",
}
_DIGITS = (
    r"10\^\(?[-+]?\d\d?(?!\d)|\d{1,3} \d/[2-9]\b|\d{1,4}/[1-9]\d{0,3}(?![.,/]?\d)"
    r"|(?:\d{1,3}(?:\.\d{3}){1,5},\d\d?(?!\d)"
    r"|\d{1,3}(?:,\d{2,3}){0,5},\d{3}(?!\d)(?:\.\d{1,30})?|(?<!\d,)\d{1,9},\d\d?(?!,?\d)"
    r"|\d{1,30}(?:\.\d{1,30})?|(?<![\w.])\.\d{1,30})"
    r"(?:(?:[eE]| ?[x×*·] ?10\^\(?)[-+]?\d\d?(?!\d))?"
)
_SCALE = (
    r" ?(?i:(?:million|milliard)(?:en)?|millones|thousand|billion|trillion|lakh|crore|bn|mn|mio)s?\b"
    r"|[万亿]| ?[MB]\b|[kKbT]\b"
)
_TOKEN = re.compile(
    r"(?P<code>\d{1,9}(?:\.\d{1,9}){2,5}(?!,?\d)|\d{1,4}(?::\d{1,4}){1,3})"
    rf"|(?:(?:\b|(?=[<>]))(?P<bound>(?i:{'|'.join(_BOUNDS.values())})) ?)?"
    rf"(?P<minus>(?<![\w)%-])-|\b(?i:minus|negative) )?(?:(?P<currency>{_CURRENCY}) ?(?P<debt>-)?)?"
    rf"(?P<digits>{_DIGITS})(?:(?:st|nd|rd|th)\b|(?P<scale>{_SCALE}))?"
    rf"(?P<sign> ?%| ?[€£](?!\d)| (?:US )?(?:USD|EUR|GBP|yen|yuan|(?i:dollar|euro|rupee))s?\b)?"
    rf"(?P<onward>\+(?![\d ]\d?\b)| or (?:more|older|higher|less|fewer)\b)?"
    rf"|[{UNSPACED}]|[^\W\d_{UNSPACED}]+(?:\+{{1,2}}(?!\w)|#)?|[+<>^±]"
)
_UNIT = re.compile(r"[ -]?(?:degrees? (?=[CF]))?(°?[^\W\d_]{1,20}(?:\^?[23])?|°|×)((?:(?:/| per )[a-zA-Z]{1,12})?)")
_PER = re.compile(r"(?:/ ?|\bper |\b(?:an?|each|every) (?=hour|day|week|month|year))([^\W\d]+)")
_PERIOD = re.compile(r"\b(hour|dai|week|month|quarter|year|annual)ly\b")
_CHANGES = words(
    "increase decrease improved went up down raised changed lowered cut jumped climbed moved switched migrated shifted"
)


@dataclass(frozen=True)
class Token:
    text: str
    key: str  # the same for every spelling and inflection
    gap: str  # the spaces and punctuation before it
    amount: Quantity | None = None
    has_article: bool = False

    @property
    def is_content(self) -> bool:
        return self.key not in FUNCTION_WORDS

    @property
    def is_name(self) -> bool:
        return not self.amount and not self.text.islower() and self.text.lower() != self.text and self.is_content

    @property
    def is_joined(self) -> bool:
        """Whether it is one word with the token before it, as in GPT-4o."""
        return self.gap in ("", "-", "@", "_") and self.text.isascii() and self.text[0] not in "+<>^±"


def tokenize(text: str) -> list[Token]:
    """The words and quantities of plain text, without articles. A range is one token."""
    tokens: list[Token] = []
    end, gap, has_article = 0, " ", False
    for found in _TOKEN.finditer(text):
        gap, end = gap + text[end : found.start()], found.end()
        key = _stem(found[0])
        if key in _IGNORED and not text.startswith("-", end):
            gap, has_article = gap[:8].rstrip(" "), key in ("an", "the")
            continue
        amount = _quantity(found) if found["digits"] else None
        key = key.lstrip("0") if ":" in key else _SYNONYMS.get(key, key)
        tokens.append(Token(found[0], key, gap, amount, has_article))
        gap, has_article = "", False
        _join_range(tokens)
    return tokens


def _quantity(found: re.Match[str]) -> Quantity:
    digits, onward = found["digits"], found["onward"] or ""
    value = _value(digits) * (-1 if found["minus"] or found["debt"] else 1)
    scale = _SCALES.get((found["scale"] or "").strip().lower().removesuffix("s"), 1)
    sign = (found["currency"] or found["sign"] or "").split(" ")[-1].lower()
    sign = _CURRENCIES.get(sign) or _CURRENCIES.get(sign.removesuffix("s"), sign)
    after = _UNIT.match(found.string, found.end())
    unit = after[1] + after[2].replace(" per ", "/") if after and _stem(after[1]) not in FUNCTION_WORDS else ""
    if unit == "m" and sign:
        scale, unit = 1e6, ""
    unit = "K" if found["scale"] == "K" else "times" if unit in ("x", "×", "fold") else unit
    bound = next((name for name, said in _BOUNDS.items() if re.fullmatch(said, (found["bound"] or "").lower())), "")
    bound = bound or (onward and ("<=" if onward.endswith(("less", "fewer")) else ">="))
    decimals = re.fullmatch(r"[\d,]*\.(\d*[1-9])", digits)
    is_precise = decimals and len(re.sub(r"\D", "", digits).lstrip("0")) > 2
    slack = 0.49 * 10 ** -len(decimals[1]) if decimals and is_precise else 0
    phrase = re.split(r"[\d,.;()\n]", found.string[found.end() : found.end() + 40].replace("annum", "year"))[0]
    per = (*_PER.findall(phrase), *_PERIOD.findall(phrase))
    return Quantity((value,), scale, sign, unit, bound, 5e-4 if re.search(r"/[3679]$", digits) else slack, per)


def _value(digits: str) -> float:
    if "/" in digits:
        *whole, above, below = map(float, re.split("[ /]", digits))
        return sum(whole) + above / below
    digits = re.sub(r"^10\^\(?", "1e", re.sub(r" ?[x×*·] ?10\^\(?", "e", digits))
    if re.search(r",\d\d?(?:$|[eE])|^0,\d+$", digits):  # a decimal comma
        digits = digits.replace(".", "").replace(",", ".")
    mantissa, *exponents = digits.replace(",", "").lower().split("e")
    return float(f"{mantissa}e{sum(map(int, exponents))}")


def _join_range(tokens: list[Token]) -> None:
    """Makes one token of the last few if they are a range, which "rose from 3 to 5" is not."""
    last = tokens[-1]
    if not last.amount:
        return
    for size in range(2, min(5, len(tokens)) + 1):
        first, *middle, _ = tokens[-size:]
        if not first.amount or len(first.amount.values) > 1:
            continue
        before = [token.key for token in tokens[-size - 4 : -size]]
        unit = first.amount.unit.lstrip("°").split("/") if first.amount.unit == last.amount.unit else []
        link = [token.key for token in middle if token.text not in unit]
        if (before and first.is_joined) or first.amount.sign not in ("", last.amount.sign):
            return
        if (
            (not link and last.gap.strip() == "-")
            or (link in (["to"], ["through"], ["bis"]) and not ("from" in before and _CHANGES.intersection(before)))
            or (link == ["and"] and before[-1:] == ["between"])
        ):
            low, high = first.amount, last.amount
            start = low.values[0] * (low.scale / high.scale if low.scale > 1 else 1)
            end = high.values[0] + (start // 100 * 100 if low.is_year and len(last.text) == 2 else 0)
            span = replace(high, values=(start, end), sign=high.sign or low.sign, slack=0)
            tokens[-size:] = [Token(f"{first.text}-{last.text}", f"{first.key}-{last.key}", first.gap, span)]
        return
