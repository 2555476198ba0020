"""Tell a figure's sign from a bullet, a range, a hyphen and an aside in brackets."""

import re
from functools import cached_property

from agentintentframe.checking import lazy

CURRENCIES = "$€£¥₹₩"

_MINUS = "\u2212\ufe63\uff0d"
_DASHES = r"\-\u2010-\u2014"
_CURRENCY = rf"(?:[A-Z]{{0,2}}[{CURRENCIES}] ?|[A-Z]{{3}} )?"
_MARK = lazy(rf"(?:([+\uff0b{_DASHES}]|[{_MINUS}] ?)|(\(|\b[Mm]inus |\b[Nn]egative )){_CURRENCY}\Z")
_NUMBER_BEFORE = lazy(r"(?<![\w.,])(\d+)[\d.,]*+ ?[%kKmM]? \Z")
_WHOLE = lazy(r"\d*")
_DASHED_LINE = lazy(
    rf"(?m)^[ \t>]*+[{_DASHES}](?:(?P<word>[*_]*+[^\W\d_])|(?P<count>\d[\d,]*+ [^\W\d_])|\d)",
    re.UNICODE,
)
_CLOSING = lazy(rf" ?[{CURRENCIES}]?\)(?P<row>[ \t]*+(?:[\r\n]|\Z)|[ \t]++[($]?\d)?")
_ASIDE_ENDS = lazy(r"[^\n.\u2014]{0,60}+\u2014(?!\d)")
_VALUE_FOLLOWS = lazy(
    rf"(?:[:|=\t{CURRENCIES}]|  |\b(?:is|are|was|were|of|by|at|to))[ *_]*\Z", re.IGNORECASE
)
_FALL_BEFORE = lazy(
    r"\b(?:fell|fall(?:s|en|ing)?|drop\w*|declin\w+|decreas\w+|down|loss(?:es)?|lost|deficit"
    r"|reduc\w+|shr[aiu]nk\w*|cut|lower|slipped|contract(?:ed|ion)|sank\w*|fiel\w*|rückgang"
    r"|verlust|baiss\w+|recul\w*|perte|cayó|caída|pérdida)"
    rf"(?: (?:by|of|um|von|de|un))?(?: (?:about|around|roughly|nearly))? [*_]*{_CURRENCY}\Z",
    re.IGNORECASE,
)
_FALL_AFTER = lazy(
    r" (?:fall|drop|decline|decrease|loss|reduction|lower|less|fewer|(?:degrees )?below)\b"
)
_REACH = 40


class Signs:
    """The signs of one text's figures.

    An answer's figure needs the sign that it states, if any. A source's offers every sign that an
    answer may give it: "-5" supports "5" but not "+5", and "fell by 5" supports "-5".
    """

    def __init__(self, text: str, in_source: bool) -> None:
        self._text = text
        self._in_source = in_source

    def of(self, start: int, end: int) -> tuple[int, tuple[str, ...]]:
        """Where the figure starts with its sign, and each sign: "+", "-" or "" for none."""
        signed_from, signs = self._written(start, end)
        if not self._in_source:
            return signed_from, signs
        if signs == ("",) and self._is_a_fall(start, end):
            signs = ("-",)
        return signed_from, tuple({"", *(sign or "+" for sign in signs)})

    def _is_a_fall(self, start: int, end: int) -> bool:
        text = self._text
        before = _FALL_BEFORE().search(text, max(start - _REACH, 0), start)
        return bool(before or _FALL_AFTER().match(text, end))

    def _written(self, start: int, end: int) -> tuple[int, tuple[str, ...]]:
        """Both "-" and "" where a reader could take it either way."""
        text = self._text
        mark = _MARK().search(text, max(start - 14, 0), start)
        if mark is None:
            return start, ("",)
        at = mark.start()
        before = text[max(at - _REACH, 0) : at]
        if mark[2] == "(":
            signs = self._in_brackets(before, at, end)
        elif mark[2]:  # a word, unless it subtracts or gives a margin
            signs = ("",) if before.endswith(" or ") or _NUMBER_BEFORE().search(before) else ("-",)
        else:
            signs = self._after_mark(mark[1][0], before, start, end)
        return start if "" in signs or mark[2] == "(" else at, signs

    def _after_mark(self, mark: str, before: str, start: int, end: int) -> tuple[str, ...]:
        lead = before.rstrip("*_`\"'\u201c")
        last = lead[-1:]
        opens = not last or last.isspace() or last in f"([{{=:;,~\u2248<>|{CURRENCIES}"
        if not (opens or last >= "\u3000" or (mark in _MINUS and last.isalpha())):
            return ("",)  # it joins: 10-20, 5%-8%, INC-4471, +/-3
        if mark in "+\uff0b":
            return ("+",)
        if mark in _MINUS:
            return ("-",)
        if mark == "\u2014" and _ASIDE_ENDS().match(self._text, end):
            return ("",)
        if not lead.rpartition("\n")[2].rpartition("\r")[2].strip(" \t>"):
            return ("", "-") if lead == before and self._has_tight_bullets else ("-",)
        if lower := _NUMBER_BEFORE().search(lead):  # "10 -20" is a range, or two cells
            upper = _WHOLE().match(self._text, start)
            if upper and len(lower[1]) <= len(upper[0]):
                return ("", "-")
        return ("-",)

    def _in_brackets(self, before: str, at: int, end: int) -> tuple[str, ...]:
        """Accounts write a loss as (1,200), where prose would be making an aside."""
        closing = _CLOSING().match(self._text, end)
        if closing is None:
            return ("",)
        inside = self._text[at + 1 : end]
        is_amount = not inside.isdecimal() or before.endswith(tuple(CURRENCIES))
        if _VALUE_FOLLOWS().search(before):
            return ("-",) if is_amount else ("", "-")
        in_doubt = closing["row"] is not None or (is_amount and not inside.endswith("%"))
        return ("", "-") if in_doubt else ("",)

    @cached_property
    def _has_tight_bullets(self) -> bool:
        """Say whether the text has a list with no space after its dashes."""
        kinds = [line.lastgroup for line in _DASHED_LINE().finditer(self._text)]
        return "word" in kinds or ("count" in kinds and len(kinds) > 1)
