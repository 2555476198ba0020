"""Reduce a text to what the rules know, without moving anything.

The rules read through `GAP` and `PAD`. Letters are the only non-ASCII characters left.
"""

import re
import unicodedata
from functools import lru_cache

from agentintentframe.checking import CONTROLS, lazy

from .._disguises import GAP, PAD, is_invisible, non_ascii, replaced, unescaped, visible
from .prefilter import CJK_DIGITS, spells_a_sign

_SYMBOL = "|"  # stands for any punctuation that no rule knows

_LOOKALIKES = {
    **dict.fromkeys("\u2212\u2043\u02d7\u2796\u2500", "-"),
    **dict.fromkeys("\u00b7\u2027\u2219\u22c5\u30fb\uff65", "."),
    **dict.fromkeys("\u2028\u2029\x85", "\n"),
    **dict.fromkeys("\u2044\u2215", "/"),
    **dict.fromkeys("\u060c\u3001", ","),
    **dict.fromkeys("\u061f\u0964", "!"),  # these end a sentence
    # A picture of a telephone is read as the Japanese abbreviation for one.
    **dict.fromkeys("\u260e\u260f\u2121\u2706\U0001f4de\U0001f4f1\U0001f4f2", "\u96fb"),
    "\u2116": "#",
    "\u2795": "+",
    "\u2019": "'",
    "\u00d7": "^",  # an operator that cannot be taken for emphasis
}
_BY_CATEGORY = {"Cf": GAP, "Mn": GAP, "Me": GAP, "Zs": " ", "Pd": "-", "Sc": "$"}
_HIDE_CONTROLS = bytes.maketrans(CONTROLS[2:], bytes(len(CONTROLS) - 2))  # all but GAP and PAD

_SPELT_SIGN = lazy(
    r"(?P<at>%40| ?[(\[{](?:[aA][tT]|@)[)\]}] ?)| ?[(\[{](?:dot|DOT|\.)[)\]}] ?(?=[A-Za-z])"
)
# These are digits only in company: alone, one is a footnote mark, a power or a list marker.
_ORNAMENT = r"[\u00b2\u00b3\u00b9\u2070-\u2089\u2460-\u24ff\u2776-\u2792]"
_LONE_ORNAMENT = lazy(
    rf"(?<!{_ORNAMENT})(?:{_ORNAMENT}(?= ?[0-9(+])|(?<=[0-9]){_ORNAMENT}++(?![-.]?[0-9]))"
)
# The Japanese long-vowel mark is typed for a hyphen, and the ideographic stop for a dot.
_CJK_SEPARATOR = lazy(r"(?<=\d)[\u30fc\uff70](?=\d)|(?<=[a-z])\u3002(?=(?:com|net|org|cn|jp)\b)")
# These are also ordinary words, so only a long run of them is read as a number.
_CJK_NUMBER = lazy(f"[{CJK_DIGITS}](?:[ \u30fc\uff0d-]?[{CJK_DIGITS}]){{6,}}+")
_CJK_GROUP = lazy(f"[{CJK_DIGITS}]{{3}}")
_CJK_VALUES = str.maketrans(CJK_DIGITS, "001123456789")

_BREAK = (
    r"{0}(?:(?:(?<=[\d)-]{0})|(?<=[\d)-] {0}))[ \t\x00\x01]*+(?=-?\d(?![.)] ))"
    r"|(?<=\w@{0})[ \t\x00\x01]*+)"
)
_UNIX_BREAK, _WINDOWS_BREAK = lazy(_BREAK.format("\n")), lazy(_BREAK.format("\r\n"))
# A line of nothing but figures is a row. One with words may have been broken at a space.
_OPEN_VALUE = lazy(
    r"(?:\d-|\w@|(?:[A-Za-z][:,]? |[^\x00-\x7f][:,]? ?)[+(\d][\d ().-]*"
    r"|\d{3}-\d{1,3}|\d{4} \d{4} \d{1,4})\Z"
)
# A break with no more than four digits around it, in a grouped number, has split one group.
_SPLIT_GROUP = lazy(r"(?<!\d{4}-\d\d)[ .-](?:\d\n\d{1,3}|\d\d\n\d\d?|\d{3}\n\d)(?!\d)")


def fold(text: str) -> str:
    """Return the text with escapes decoded and look-alikes replaced by ASCII."""
    text = unescaped(text)
    if spells_a_sign(text):
        text = _SPELT_SIGN().sub(_as_sign, text)
    data = text.encode("utf-8", "surrogatepass").translate(_HIDE_CONTROLS)
    text = data.decode("utf-8", "surrogatepass")
    if text.isascii():
        return text
    present = set(non_ascii(data))
    if any(char.isdigit() and not char.isdecimal() for char in present):
        text = _LONE_ORNAMENT().sub(lambda match: _SYMBOL * len(match[0]), text)
    if not present.isdisjoint(CJK_DIGITS):
        text = _CJK_NUMBER().sub(_as_digits, text)
    text = replaced(text, present, _plain)
    if not present.isdisjoint("\u30fc\uff70\u3002"):
        text = _CJK_SEPARATOR().sub(lambda match: "." if match[0] == "\u3002" else "-", text)
        text = text.replace("\u3002", "!")
    return text


def unwrapped(folded: str) -> str:
    """Return the text with each line joined to the next if it may have been wrapped in a value."""
    if "\r" in folded:
        folded = _WINDOWS_BREAK().sub(_join, folded)
    return _UNIX_BREAK().sub(_join, folded)


def _join(wrap: re.Match[str]) -> str:
    text, start = wrap.string, wrap.start()
    value = _OPEN_VALUE().search(visible(text[max(0, start - 30) : start]))
    if value is None:
        return wrap[0]
    rest = text[wrap.end() : wrap.end() + 4]
    if rest.startswith("-"):  # a minus sign, unless the number has hyphens
        return GAP * len(wrap[0]) if "-" in value[0] else wrap[0]
    split = _SPLIT_GROUP().search(f"{value[0]}\n{rest}")
    return ("" if split or value[0][-1] in "-@ " else " ").ljust(len(wrap[0]), GAP)


def _as_digits(number: re.Match[str]) -> str:
    return number[0].translate(_CJK_VALUES) if _CJK_GROUP().search(number[0]) else number[0]


def _as_sign(spelt: re.Match[str]) -> str:
    return ("@" if spelt["at"] else ".").ljust(len(spelt[0]), PAD)


@lru_cache(maxsize=8192)
def _plain(char: str) -> str:
    if char in _LOOKALIKES:
        return _LOOKALIKES[char]
    if char.isdigit():
        return str(unicodedata.digit(char))
    if is_invisible(char):
        return GAP
    category = unicodedata.category(char)
    if category in _BY_CATEGORY:
        return _BY_CATEGORY[category]
    compatible = unicodedata.normalize("NFKC", char)
    if len(compatible) == 1 and compatible.isascii():
        return compatible
    return char if category[0] in "LM" or char == "\u3002" else _SYMBOL
