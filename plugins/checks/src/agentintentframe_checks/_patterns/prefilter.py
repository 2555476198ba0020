"""Prove cheaply that a text holds no personal data.

The test is exact: it never clears a text in which the rules would find something. An email needs
an at-sign. Every other class needs a run of seven digits, and the rules get their runs from the
same expression that is used here. What is not decoded here is assumed to be the worst: an escape
or a non-ASCII digit sends the text on, and a line break or any non-ASCII character but a letter
may join two digits.
"""

import re
from collections.abc import Iterator
from functools import cache
from operator import itemgetter

from agentintentframe.checking import CONTROLS, lazy

from .._disguises import non_ascii, without_markup

CJK_DIGITS = "\u3007\u96f6\u5e7a\u4e00\u4e8c\u4e09\u56db\u4e94\u516d\u4e03\u516b\u4e5d"
# The first bytes of UTF-8 blocks with only letters: Latin, Greek, Cyrillic, Han and Hangul.
_LETTERS = bytes([*range(0xC3, 0xCB), *range(0xCE, 0xD2), *range(0xE4, 0xEA), 0xEB, 0xEC])


def _shape_table(joiners: bytes) -> bytes:
    """Reduce a text to its shape. All digits become `0`, so that `re` can skip to a literal."""
    table = bytearray(b"x" * 128 + b" " * 128)
    spaces = b" *_`~" + CONTROLS + joiners
    for members in (b"0123456789", spaces, b"x" + _LETTERS, b"-./", b"([", b")]", b":", b"+"):
        for member in members:
            table[member] = members[0]
    return bytes(table)


_SHAPE = _shape_table(b"")
_UNWRAPPED_SHAPE = _shape_table(b"\r\n\t")
_BRACKETS = bytes.maketrans(b"[{]}ATDO", b"(())atdo")
_SPELT_SIGN = lazy(rb"\((?:at|dot|[@.])\)")
# The usual non-ASCII characters of a reply. Stripping them is faster than examining them.
_TYPOGRAPHY = "\u2022\u2019\u201c\u201d\u2013\u2014\u2018\u2026\u2192\u20ac\u00a3\u00a0"

# A date that stands alone or before a time is consumed. Any other run fills group 1.
_NEXT_DIGIT = rb"[ ()-]*+0"
_RUN = lazy(
    rb"0(?<!00)(?=[0 ()-]{6})(?:"
    rb"(?<!\+0)(?:000-00-00|0?-00?-0000)(?:(?= 00?:00)|(?!%b))"
    rb"|(%b[0 ()-]*+))" % (_NEXT_DIGIT, _NEXT_DIGIT * 6)
)
_RUN_GROUP = itemgetter(1)


def may_hold_pii(text: str) -> bool:
    """Return False only if the text has no email, phone, SSN or card."""
    if "@" in text or "\\" in text or ("&" in text and (";" in text or "&#" in text)):
        return True
    data = text.encode("utf-8", "surrogatepass")
    if len(data) != len(text):
        unusual = non_ascii(data).strip(_TYPOGRAPHY)
        if unusual and _suspect().search(unusual):
            return True
    if any(map(_RUN_GROUP, _RUN().finditer(data.translate(_UNWRAPPED_SHAPE)))):
        return True
    if ("(" in text or "[" in text or "{" in text) and _spells_in_brackets(data):
        return True
    bare = without_markup(text)
    return bare != text and (without_markup(bare) != bare or may_hold_pii(bare))


def spells_a_sign(text: str) -> bool:
    """Return False only if no at-sign or dot is written as in "%40" or "[dot]"."""
    if "%" in text and "%40" in text:
        return True
    bracketed = "(" in text or "[" in text or "{" in text
    return bracketed and _spells_in_brackets(text.encode("ascii", "replace"))


def digit_runs(folded: str) -> Iterator[tuple[int, int]]:
    """Yield the span of each run of seven or more digits with only separators between them."""
    shape = folded.encode("ascii", "replace").translate(_SHAPE)
    for match in _RUN().finditer(shape):
        if match.lastindex:
            yield match.start(), shape.rindex(b"0", *match.span()) + 1


def _spells_in_brackets(data: bytes) -> bool:
    return _SPELT_SIGN().search(data.translate(_BRACKETS)) is not None


@cache
def _suspect() -> re.Pattern[str]:
    """Match whatever may be read as an at-sign, a plus or a digit, or may reorder them.

    These are whole stretches of Unicode, since `\\d` takes four times as long. Chinese numerals
    count only three in a row, since one alone is a common word.
    """
    indic = "".join(f"{chr(zero)}-{chr(zero + 9)}" for zero in range(0x0966, 0x0E00, 0x80))
    return re.compile(
        f"[\xb2\xb3\xb9\u0660-\u0669\u06f0-\u06f9\u07c0-\u07c9{indic}\u0e50-\u0e59\u0ed0-\u0ed9"
        "\u0f20-\u0f29\u1040-\u1049\u1090-\u1099\u1369-\u1371\u17e0-\u1c59\u202e\u2070-\u208a"
        "\u2460-\u24ff\u2776-\u2795\ua620-\uabf9\ufb29\ufe62\ufe6b\uff0b\uff10-\uff19\uff20"
        "\U00010000-\U0001f10a\U0001fbf0-\U0001fbf9\U000e0000-\U000e007f"
        f"{CJK_DIGITS}](?:(?<![{CJK_DIGITS}])|[{CJK_DIGITS}]{{2}})"
    )
