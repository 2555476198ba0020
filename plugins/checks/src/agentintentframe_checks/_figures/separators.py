"""Tell what the dots, commas and spaces in a number mean.

Most numbers tell by their shape: 0,275 and 18,75 are decimals, and 1.200.000 is whole. Only one
mark before three digits, as in 1,275, depends on the text's language and on its other numbers.
"""

import re
from collections import Counter
from functools import cached_property

from agentintentframe.checking import lazy

# Common words, by the decimal mark of their languages. Spanish is written with either.
_COMMON_WORDS = {
    ".": "the and of with that this these from were are has have had been it its they there their "
    "which about will would not than by at our you your each only after costs holds contains",
    ",": "der das und ist sind wir ein eine einen nicht mit von für auf haben wurde wurden beträgt "
    "sich im bei zum zur les une est sont nous avec pour dans du sur aux ont été il di che sono "
    "della abbiamo gli è não são uma foi foram em het een zijn niet voor hebben och är att "
    "og på ikke av się jest są oraz yang dan untuk dengan bir için và của là",
    ".,": "el los las del y una fue fueron hemos según",
}
_MARK_OF = {word: marks for marks, words in _COMMON_WORDS.items() for word in words.split()}
_WORD = lazy(r"[^\W\d_]+", re.UNICODE)
_DECIMAL = lazy(
    r"(?<![\d.,])(?:0([.,])\d+|\d++([.,])\d\d?(?= ?[%€])|(?<=[$£€])\d++([.,])\d\d"
    r"|\d{1,3}(?:,\d{3})++(\.)\d+|\d{1,3}(?:\.\d{3})++(,)\d+)(?![.,]?\d)"
)
_EITHER = lazy(r"[1-9]\d{0,2}[.,]\d{3}")
_WITH_POINT = lazy(r"[1-9]\d{0,2}(?:,\d{2,3})*,\d{3}(?:\.\d+)?|\d*\.?\d+")
_WITH_COMMA = lazy(r"[1-9]\d{0,2}(?:\.\d{3})+(?:,\d+)?|\d+,\d+")
_CSV_HEADING = lazy(r"""[^\W\d]"?,"?[^\W\d]""", re.UNICODE)
_NEXT_CELL = lazy(r"[ \t]*+(?:[\r\n]|\Z)|[ \t]++-?\d|-")
_SAMPLE = 20_000  # characters, which is plenty to tell a language by


class Separators:
    """How one text writes its numbers."""

    def __init__(self, text: str, decimal_mark: str = "") -> None:
        self._text = text
        self._given = decimal_mark

    def read(
        self, written: str, start: int, end: int, after_month: bool
    ) -> tuple[list[str], list[str]]:
        """The plain decimals that the digits can be, and the numbers if they can be several."""
        if written.isdecimal():
            return [written], []
        values = self._values(written)
        parts = re.split(r"[^\d.]", written)
        if len(parts) > 1 and (not values or after_month or self._in_row(written, start, end)):
            return values, parts
        return values or [written], []  # a version, such as 3.11.7

    def _values(self, written: str) -> list[str]:
        joined = re.sub(r"[^\d.,]", "", written)
        with_point = joined.replace(",", "")
        with_comma = joined.replace(".", "").replace(",", ".")
        if _EITHER().fullmatch(written):
            # With nothing to go by it may be either, but few would write 12.4 as 12,400.
            marks = self._marks or ("." if "," in written and written[-1] == "0" else ".,")
            return [with_point if mark == "." else with_comma for mark in marks]
        if _WITH_POINT().fullmatch(joined):
            return [with_point]
        return [with_comma] if _WITH_COMMA().fullmatch(joined) else []

    def _in_row(self, written: str, start: int, end: int) -> bool:
        """Say whether its commas or spaces may part a table's cells, or a list's items."""
        text = self._text
        before, after = text[start - 1 : start], text[end : end + 2]
        if before.isascii() and before.isalpha():  # "Q3 400"
            return True
        if " " in written:
            return bool(_NEXT_CELL().match(text, end)) and text[start - 2 : start] != ": "
        if "," not in written:
            return False
        return before in (",", "[") or (after[:1] == "," and after[1:].isalpha()) or self._is_csv

    @cached_property
    def _is_csv(self) -> bool:
        heading, row, *_ = [*self._text[:_SAMPLE].lstrip().split("\n", 2), ""]
        return heading.count(",") == row.count(",") and bool(_CSV_HEADING().search(heading))

    @cached_property
    def _marks(self) -> str:
        """The decimal marks that the text may use. It is empty if the text gives no sign."""
        if self._given:
            return self._given
        sample = self._text[:_SAMPLE]
        by_words = _commonest(Counter(map(_mark_of, _WORD().findall(sample.lower()))))
        decimals = _DECIMAL().finditer(sample)
        by_numbers = _commonest(Counter(found[found.lastindex or 0] for found in decimals))
        if by_numbers and len(by_words) > 1:
            return by_numbers
        return "".join(sorted({*by_words, *by_numbers}, reverse=True))


def _mark_of(word: str) -> str:
    if "\u0370" <= word[0] <= "\u04ff" and len(word) > 2:  # Greek and Cyrillic
        return ","
    if "\u0590" <= word[0] <= "\u0e7f" or "\u3040" <= word[0] <= "\ud7a3":  # most of Asia
        return "."
    return _MARK_OF.get(word, "")


def _commonest(votes: Counter[str]) -> str:
    """The marks with a fair share of the votes: a text may mix two languages."""
    del votes[""]
    most = max(votes.values(), default=0)
    return "".join({mark for marks, count in votes.items() if 4 * count > most for mark in marks})
