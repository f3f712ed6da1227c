"""Rewrites text so that markup is gone and each date, time and number has one spelling."""

import re
import unicodedata

from text_to_num import alpha2digit

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")

_MONTH = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b"
)
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?\b"
_YEAR = r"(?P<year>[12]\d{3})\b"
_DATES = [
    re.compile(rf"(?<![\w.-]){form}", re.IGNORECASE)
    for form in (
        rf"{_YEAR}[-/](?P<month>0?[1-9]|1[0-2])[-/]{_DAY}",
        rf"(?P<month>0?[1-9]|1[0-2])/{_DAY}/{_YEAR}",
        rf"{_DAY}[./-](?P<month>0?[1-9]|1[0-2])[./-]{_YEAR}",
        rf"{_DAY}\.? (?:of )?{_MONTH}(?:[.,]? {_YEAR})?",
        rf"{_MONTH}(?:\.? {_DAY})?(?:[.,]? {_YEAR})?",
    )
]
_GREEK = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi omicron pi rho sigma sigma tau"
_SYMBOLS = str.maketrans(
    dict.fromkeys("−–‐‑‒", "-")
    | {"—": " - ", "’": "'", "⁄": "/", "≤": "<=", "≥": ">=", "、": ", ", "。": ". ", "ß": "ss"}
    | {chr(ord("α") + at): f" {name} " for at, name in enumerate(f"{_GREEK} upsilon phi chi psi omega".split())}
)
_COMMANDS = {"times": "×", "cdot": "×", "pm": "±", "le": "<=", "leq": "<=", "ge": ">=", "geq": ">=", "lt": "<"}
_COMMANDS |= {"gt": ">", "circ": "°", "mu": "μ", "approx": "~", "sim": "~", "left": "", "right": ""}
_BULLET = r"[ \t]{0,8}(?:[-*•]|\d\d?[.)]) "
_MARKUP = [
    (r"[\ud800-\udfff\u0300-\u036f\u00ad\u200b]", ""),
    (r"</?(?:cite|b|i|em|strong|su[bp]|answer)\b[^<>]{0,200}>|(?<=\])\([^()\s]{1,300}\)|【[^【】]{0,80}】", ""),
    (r"(?<=[\w.%*)\]])(?<!\bis)(?<!\bare) ?\[\^?[a-zA-Z]?\d{1,3}(?:[,:-] ?(?:p\.? ?)?\d{1,3}){0,9}\]", ""),
    (rf"(?m)^{_BULLET}(.*)\n+(?={_BULLET})", r"\1, "),
    (rf"(?m)^{_BULLET}(?=\D)|^#+ |^> (?=\D)", ""),
    (r"\\[dt]?frac\{([^{}]{1,40})\}\{([^{}]{1,40})\}", r"\1/\2"),
    (r"\\(?:text|math|operatorname|boxed)[a-z]*|(?<=\d)\\[,!](?=\d)|\\(?=[%$&_#])|\\[()\[\]]", ""),
    (r"(?<![\w$])\$(?! )([^$\n]{1,200})(?<![ -])\$(?!\d)", r"\1"),
]
_SPELLINGS = [
    (r"[{}`]|\*\*|(?<![\d ])\*|\*(?![\d ])", ""),
    (r"\^?° ?", "°"),
    (r"\+/?-", "±"),
    (r"(?i)\bcannot\b|\bcan't|\bwon't", "can not"),
    (r"n't\b", " not"),
    (r"(?<=\w)'s\b", ""),
    (r"(?i)\bnot (?:only|just)\b|\bno doubt\b", ""),
    (r"(?i)\b(mrs?|ms|dr|prof)\.(?= ?(?-i:[A-Z]))(?<!\d ms\.)(?<!\dms\.)", r"\1 "),
    (r"(?i)\b(vs|figs?|tab|eq|sec|approx|pp?|al|e\.g|i\.e|no(?=\. ?\d))\.", r"\1 "),
    (r"(?i)(?<=\d)(?: -)? ?(?:per ?cent(?:age)?(?: points?)?|prozent|pour cent|por ciento|pp)\b", "%"),
    (r"(?i)(?<=\d)[ -]?(?:basis[ -]points?|(?-i:bps?))\b", " bps"),
    (r"(?<![\w)%+])(?<![\d)%] )\+(?=[$€£]?\d)", ""),  # a sign, not a sum
    (r"(\d ?[a-zA-Z]{1,3})[·⋅](?=[a-zA-Z])|(\d ?k?N)[ .-](?=m\b)", r"\1\2"),
    (r"(?i)\b(first|second|third|fourth)-(?=quarter\b)", r"\1 "),
    (r" & ", " and "),
    (r"不是|而非|并非|没有", " not "),
    (r"ではな[くい]|ではありません", " is not, "),
    (r"而是|但是", " but "),
    (r"或者?|还是|または", " or "),
]
_SMALL = "zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve"
_PARTS = {"half": 2, "third": 3, "quarter": 4, "fourth": 4, "fifth": 5, "sixth": 6, "eighth": 8, "tenth": 10}
_FRACTION = re.compile(
    rf"(?ai)\b(?:({_SMALL})|a(?= half| quarter| \w+ of\b))[ -]({'|'.join(_PARTS)})s?\b|\bhalf\b(?!-| precision)"
)
_NUMBER_WORDS = [
    (rf"(?i)\b({_SMALL})-?(?=fold)|\b({_SMALL})-(?!(?:{_SMALL})\b)", r"\1\2 - "),
    (rf"(?i)(?<=[a-z])(?<!ty)-({_SMALL})\b", r" - \1"),
    (r"(?i)(?<=\d) (thousand|million|billion|trillion|millionen|millones|milliarden|milliard)s?\b", r"\1"),
    (r"(?i)\b(no|the|this|that|which|each|only|last|first) one\b(?=$|[.,]| (?:of|that|with|is|was|in)\b)", r"\1 one_"),
    (r"(?i)\bone (?=of the\b|can\b|might\b)", "one_ "),
    (r"(?i)(?<=\d )second\b|\bper second\b", r"\g<0>s"),
]
_LANGUAGES = {
    "en": r"the|is|are|was|were|of|and|it|in",
    "de": r"der|die|das|ist|sind|es|und|gibt|wurden|zwei|drei|vier|funf|sechs|sieben|acht|neun|zehn",
    "fr": r"le|les|est|sont|il|et|ont|deux|trois|quatre|cinq|huit|neuf|dix",
    "es": r"el|los|las|son|hay|se|dos|tres|cuatro|cinco|seis|siete|ocho|nueve|diez",
}


def plain(text: str) -> str:
    """The text without Markdown, LaTeX, citation marks or accents, and with numbers as digits."""
    text = re.sub(r"(?<=\d)(?=[¼-¾⅐-⅞])", " ", re.sub(r"[^\S\n]+", " ", text))
    text = re.sub(r"(?<=\d)(?<!\b10)[¹²³⁰⁴-⁹]+", "", text)  # a footnote mark
    text = _rewritten(unicodedata.normalize("NFKD", re.sub(r"(?<=10)(?=[⁻¹²³⁰⁴-⁹])", "^", text)), _MARKUP)
    text = re.sub(r"\\([a-zA-Z]+)", lambda command: _COMMANDS.get(command[1], f" {command[1]} "), text)
    text = re.sub(r"μ ?(?=[a-zA-Z]{1,3}\b)", "u", text).translate(_SYMBOLS)
    text = _with_digits(_rewritten(re.sub(" +", " ", text), _SPELLINGS))
    for date in _DATES:
        text = date.sub(_date, text)
    text = re.sub(r"(?i)\b(?:([1-4])(?:st|nd|rd|th) quarter|Q([1-4]))\b(?: of(?= \d{4}\b))?", r"Q\1\2", text)
    text = re.sub(r"(?i)\b(\d\d?)(?::(\d\d))? ?([ap])\.?m\b", _time, text)
    return re.sub(r"\b([A-Z]\w* )?(?<![.-])\d{1,3}(?: \d{3}){1,5}\b", _grouped, text).strip()


def _rewritten(text: str, rules: list[tuple[str, str]]) -> str:
    for pattern, replacement in rules:
        text = re.sub(pattern, replacement, text)
    return text


def _with_digits(text: str) -> str:
    language = max(_LANGUAGES, key=lambda code: len(re.findall(rf"(?i)\b(?:{_LANGUAGES[code]})\b", text)))
    text = _FRACTION.sub(_fraction, text)
    text = re.sub(
        r"(?<![十百千])[一二两三四五六七八九十](?=[个個种名层次台篇项]|\W*$)(?<![\u3400-\u9fff][一])",
        lambda digit: str(int(unicodedata.numeric(digit[0], 2))),
        text,
    )
    # In pieces, because the parser takes quadratic time on a run of number words.
    pieces = re.findall(r"(?s).{1,500}(?!\w)|.{1,500}", _rewritten(text, _NUMBER_WORDS))
    text = "".join(alpha2digit(piece, language, 0) for piece in pieces)
    return re.sub(r"(?<=\d) and (?=1/[24]\b)", " ", re.sub(r"(?<=\d) - (?=[a-z])|(?<=[a-z]) - (?=\d\b)", "-", text))


def _fraction(fraction: re.Match[str]) -> str:
    return f"{alpha2digit(fraction[1] or '1', 'en', 0)}/{_PARTS[(fraction[2] or 'half').lower()]}"


def _date(date: re.Match[str]) -> str:
    month = MONTHS[int(date["month"]) - 1] if date["month"].isdigit() else date["month"][:3]
    return " ".join(filter(None, [date["day"] and str(int(date["day"])), month, date["year"]]))


def _time(time: re.Match[str]) -> str:
    return f"{int(time[1]) % 12 + 12 * (time[3] in 'pP')}:{time[2] or '00'}"


def _grouped(number: re.Match[str]) -> str:
    return number[0] if number[1] else number[0].replace(" ", ",")  # "Table 2 300 runs" holds two numbers
