"""Find a phrase as a reader would see it: whole words, whatever the case, spacing or emphasis.

Text and phrase are reduced to the same plain form and compared with ``str.find``. Positions are
mapped back to the original text only when there is a match to report.
"""

from __future__ import annotations

import re
import unicodedata
from array import array
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property, lru_cache
from itertools import accumulate
from typing import NamedTuple

from agentintentframe.checking import CONTROLS, lazy

from ._disguises import is_invisible, non_ascii, replaced

_LOOKALIKES = {
    **dict.fromkeys("\u2018\u2019\u201b\u02bc\u2032\u00b4", "'"),
    **dict.fromkeys("\u201c\u201d\u201e", '"'),
    **dict.fromkeys("\u2010\u2011", "-"),
    # Turkish has two i's, and case folding alone pairs neither with its capital.
    **dict.fromkeys("\u0130\u0131", "i"),
}
# Scripts with no spaces between words, and Korean, which joins particles to them.
_UNSPACED = (
    (0x0E00, 0x109F),  # Thai, Lao, Tibetan, Myanmar
    (0x1100, 0x11FF),  # Hangul, decomposed
    (0x1780, 0x17FF),  # Khmer
    (0x2E80, 0x9FFF),  # kana and Han
    (0x20000, 0x3FFFF),
)
_FOLDS_KEPT = 20_000
_ASCII_FOLDS = bytes(32 if bytes([n]).isspace() or 28 <= n < 32 else n for n in range(256)).lower()
# What is more than one plain space: longer spacing, a spare dot on an i and, unless the phrase is
# literal, emphasis.
_GAPS = {
    True: lazy(r"  +|\u0307(?<=i.)"),
    False: lazy(r"[ *_`~\u0307](?:(?<=i\u0307)|(?<!\u0307)[ *_`~]+|(?<=[*_`~]))"),
}


class _Folds(dict[int, str]):
    """A ``str.translate`` table that works out each character when it first meets it."""

    def __missing__(self, code: int) -> str:
        char = chr(code)
        category = unicodedata.category(char)
        if char.isspace():
            folded = " "
        elif category in ("Cf", "Me") or is_invisible(char) or 0x0332 <= code <= 0x0337:
            folded = ""  # the last are lines under and through a letter
        elif char in _LOOKALIKES:
            folded = _LOOKALIKES[char]
        elif category in ("So", "No") and not (char.isupper() or char.islower()):
            # Spelling out a trade mark or a footnote number would join it to the word before.
            # A letter in a circle or a square has a case, and is spelt out.
            folded = char
        else:
            folded = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", char).casefold())
        if len(self) < _FOLDS_KEPT:
            self[code] = folded
        return folded


_FOLDS = _Folds()


def fold(text: str) -> str:
    """Return the text in lower case, decomposed, with plain spaces and nothing invisible."""
    data = text.encode("utf-8", "surrogatepass")
    if len(data) > 1.2 * len(text):
        folded = text.translate(_FOLDS)
    else:  # mostly ASCII, which is twenty times as fast to fold as bytes
        folded = data.translate(_ASCII_FOLDS, CONTROLS).decode("utf-8", "surrogatepass")
        if folded.isascii():
            return folded
        folded = replaced(folded, set(non_ascii(data)), lambda char: _FOLDS[ord(char)])
    if unicodedata.is_normalized("NFD", folded):
        return folded
    # Accents are out of order. Sorting them is quadratic, so it is done in short stretches.
    return re.sub(r"[^\0-\x7f]{2,32}", lambda run: unicodedata.normalize("NFD", run[0]), folded)


def _with_hyphens(folded: str) -> str:
    """A range's dash and a minus sign are typed as hyphens. An em dash parts clauses, and stays."""
    if folded.isascii():
        return folded
    return folded.replace("\u2012", "-").replace("\u2013", "-").replace("\u2212", "-")


class Wording:
    """A text that is made plain once, however many phrases are looked for in it."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._folded = _with_hyphens(fold(text))
        self._letters = _letters(self._folded)
        self._tight: dict[bool, str] = {}
        self._gap_maps: dict[bool, tuple[array[int], array[int]]] = {}

    def has(self, phrase: str) -> bool:
        """Say whether the phrase occurs. A blank phrase occurs nowhere."""
        return next(self._starts(_needle(phrase)), None) is not None

    def find(self, phrase: str) -> list[tuple[int, int]]:
        """Return the ``(start, end)`` of each occurrence, in order, without overlaps."""
        needle = _needle(phrase)
        length, literal = len(needle.text), needle.literal
        return [
            (self._place(start, literal), self._place(start + length - 1, literal) + 1)
            for start in self._starts(needle)
        ]

    def _starts(self, needle: _Needle) -> Iterator[int]:
        if needle.letters not in self._letters:
            return iter(())
        if needle.literal not in self._tight:
            self._tight[needle.literal] = _tighten(self._folded, needle.literal)
        return _matches(self._tight[needle.literal], needle.text)

    def _place(self, at: int, literal: bool) -> int:
        """Where a character of the plain form came from."""
        if literal not in self._gap_maps:
            gap_ends, dropped = self._gap_maps[literal] = array("q", [0]), array("q", [0])
            for gap in _GAPS[literal]().finditer(self._folded):
                dropped.append(dropped[-1] + len(gap[0]) - len(_close(gap)))
                gap_ends.append(gap.end() - dropped[-1])
        gap_ends, dropped = self._gap_maps[literal]
        at += dropped[bisect_right(gap_ends, at) - 1]
        unmoved = self.text.isascii() and len(self.text) == len(self._folded)
        return at if unmoved else bisect_right(self._folded_ends, at)

    @cached_property
    def _folded_ends(self) -> array[int]:
        return array("q", accumulate(len(_FOLDS[ord(char)]) for char in self.text))


class _Needle(NamedTuple):
    text: str
    literal: bool  # it holds emphasis marks, as "A*" does
    letters: bytes


@lru_cache(maxsize=4096)
def _needle(phrase: str) -> _Needle:
    folded = _with_hyphens(fold(phrase))
    text = _tighten(folded, literal=True).strip()
    return _Needle(text, text != _tighten(folded, literal=False).strip(), _letters(text))


def _letters(folded: str) -> bytes:
    """What `_tighten` never changes. It is far quicker to make, and rules most phrases out."""
    return folded.replace("\u0307", "").encode("utf-8", "surrogatepass").translate(None, b" *_`~")


def _close(gap: re.Match[str]) -> str:
    marks = gap[0]
    if " " in marks:
        return " "
    before = gap.string[gap.start() - 1 : gap.start()]
    after = gap.string[gap.end() : gap.end() + 1]
    arithmetic = before.isdecimal() and after.isdecimal()
    identifier = not marks.strip("_") and _joins(before) and _joins(after)
    return marks if arithmetic or identifier else ""


def _tighten(folded: str, literal: bool) -> str:
    return _GAPS[literal]().sub(_close, folded)


def _matches(text: str, needle: str) -> Iterator[int]:
    at = text.find(needle) if needle else -1
    while at >= 0:
        end = at + len(needle)
        if _is_edge(text, at) and _is_edge(text, end):
            yield at
            at = text.find(needle, end)
        else:
            at = text.find(needle, at + 1)


def _is_edge(text: str, at: int) -> bool:
    """Say whether cutting the text here leaves every word and number whole."""
    if at in (0, len(text)):
        return True
    before, after = text[at - 1], text[at]
    if _is_mark(after) or "\u1160" <= after <= "\u11ff":
        return False
    if _joins(before) and _joins(after):
        return False
    beyond, behind = text[at + 1 : at + 2], text[max(at - 2, 0) : at - 1]
    if after == "_" and _joins(before) and _joins(beyond):
        return False
    if before == "_" and _joins(behind) and _joins(after):
        return False
    if after in ".," and before.isdecimal() and beyond.isdecimal():
        return False
    if before in ".," and behind.isdecimal() and after.isdecimal():
        return False
    # "can't" does not say "can", though "customer's" does say "customer".
    return not text.startswith("n't", at - 1)


def _joins(char: str) -> bool:
    """Say whether the character is part of a word in a script that puts spaces between words."""
    if char.isascii():
        return char.isalnum()
    if any(low <= ord(char) <= high for low, high in _UNSPACED):
        return False
    return char.isalpha() or char.isdecimal() or _is_mark(char)


def _is_mark(char: str) -> bool:
    return not char.isascii() and unicodedata.category(char) in ("Mn", "Mc")
