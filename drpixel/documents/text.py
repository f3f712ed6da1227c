"""A page's text: cleaned, judged usable or not, and cut into passages."""

import re
import unicodedata

UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # Thai, kana and Han, where a character counts as a word
_BROKEN_WORD = re.compile(r"[-\u00ad\u2010]\n(?=[a-zà-ÿ])")
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u00ad\ud800-\udfff]")
_UNMAPPED = re.compile("[\ufffd\ue000-\uf8ff]")
_PASSAGE = re.compile(r"\S.{0,899}(?=\s|\Z)|\S{900}", re.DOTALL)


def clean(text: str) -> str:
    """Normalises text to one line, spelling out ligatures and joining words that a line break had split."""
    text = _UNPRINTABLE.sub("", _BROKEN_WORD.sub("", text))
    return " ".join(unicodedata.normalize("NFKC", text).split())


def is_garbled(text: str) -> bool:
    """Whether much of the text is unmapped characters, as from fonts that do not say what they draw."""
    return len(_UNMAPPED.findall(text)) > 0.25 * len(text)


def passages(text: str) -> list[str]:
    """Splits text into runs of at most 900 characters (about 150 words), which a small encoder takes whole."""
    return _PASSAGE.findall(text)
