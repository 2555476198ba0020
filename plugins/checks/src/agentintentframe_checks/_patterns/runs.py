"""A run of digits and separators, with the text around it. One run may hold several numbers."""

import re
from collections.abc import Iterator

from agentintentframe.checking import lazy

from .._disguises import GAP, PAD, visible
from .cues import PERSONAL_CUES, Cue, cue_after, has_personal_cue, starts_with_unit
from .groups import Group, groups_of
from .prefilter import digit_runs

_CONTEXT = 64  # characters each side; a fixed bound keeps the cost linear
_DENSE = 300  # characters for each number
_HIDDEN = GAP + PAD + "*_`~"
_WITHOUT_HIDDEN = str.maketrans("[]", "()", _HIDDEN)
_NOT_DIGITS = bytes(byte for byte in range(256) if byte not in b"0123456789")
_ALPHANUMERIC = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

_BARE = lazy(r"[1-9]\d{6,10}")
_NEEDS_A_CUE = lazy(r"[1-9]\d{6,10}|(?:\d\D*+){7,8}")
_LONE_MARK = lazy(r"(?<=\d)[*_~](?=\d)")
_CONTINUES = lazy(r"(?!(?:x|ext\.?) ?\d{1,6}\b)(?:[A-Za-z]|[-.]?\d|[-_][A-Za-z]*\d)")
_IBAN_HEAD = lazy(r"\b[A-Z]{2}\d\d(?: [A-Z0-9]{4}){0,6} \Z")
_SIGN_AFTER = lazy(r" ?(?:[%^=]|\$(?!\d))")


def digits_of(number: str) -> str:
    """Return only the digits."""
    return number.encode().translate(None, _NOT_DIGITS).decode()


class Run:
    """`line[start:end]` is the run without invisible characters and emphasis marks."""

    def __init__(self, folded: str, start: int, end: int, group: Group) -> None:
        self.group = group
        self._cues: dict[tuple[int, int], Cue] = {}
        before = folded[max(0, start - _CONTEXT) : start]
        after = folded[end : end + _CONTEXT]
        written = folded[start:end]
        if "_" in written or "*" in written or "~" in written:
            written = _keep_operators(written, before[-1:] + after[:1])
        self.body = written.translate(_WITHOUT_HIDDEN)
        # An invisible character parts a number from a word as a space does.
        before = visible(before) + " " * before.endswith(GAP)
        after = " " * after.startswith(GAP) + visible(after)
        self.line = before + self.body + after
        self.start = len(before)
        self.end = self.start + len(self.body)
        self.digit_count = len(digits_of(self.body))
        self._shift = start - self.start
        self._places = None
        if len(self.body) != len(written):
            self._places = [at for at, char in enumerate(written, start) if char not in _HIDDEN]

    def matches(self, pattern: re.Pattern[str]) -> Iterator[re.Match[str]]:
        """Match within the run."""
        return pattern.finditer(self.line, self.start, self.end)

    def locate(self, start: int, end: int) -> tuple[int, int]:
        """Turn a span of `line` into a span of the scanned text."""
        if self._places is None:
            return start + self._shift, end + self._shift
        return self._places[start - self.start], self._places[end - 1 - self.start] + 1

    def before(self, start: int) -> str:
        return self.line[max(0, start - _CONTEXT) : start]

    def after(self, end: int) -> str:
        return self.line[end : end + _CONTEXT]

    def cue(self, start: int, end: int) -> Cue:
        """What the words around a number, or its group's heading, say that it is."""
        if (start, end) not in self._cues:
            cue = self.group.own_cue(self.before(start))
            if start == self.start:
                cue = self._headed(cue)
            if not (cue.kind in PERSONAL_CUES and cue.direct):
                later = cue_after(self.after(end), introduced=cue.kind == "at")
                if later.kind in PERSONAL_CUES or not cue.kind:
                    cue = later
            self._cues[start, end] = cue
        return self._cues[start, end]

    def _headed(self, own: Cue) -> Cue:
        heading = self.group.cue
        if not heading.kind or (own.direct and own.kind in PERSONAL_CUES):
            return own
        if heading.kind not in PERSONAL_CUES:  # from afar, it explains away only bare digits
            return heading if not own.kind and self.body.isdigit() else own
        if self.digit_count < 10 and heading.kind != "ssn":  # "Mobile" also heads counts of visits
            return Cue("place", True, True) if heading.kind == "phone" else own
        return heading

    def is_quantity(self, start: int, end: int) -> bool:
        """Whether a currency sign, an operator or a unit goes with the number."""
        return (
            self.before(start).endswith(("$", "$ ", "^", "^ "))
            or _SIGN_AFTER().match(self.line, end) is not None
            or starts_with_unit(self.after(end))
        )

    def is_fragment(self, start: int, end: int, kind: str, any_label: bool = False) -> bool:
        """Whether the number is part of something longer: a hash, an id, an IBAN, a decimal.

        With `any_label`, letters joined to its front are a label, as in "REF-219-09-9999".
        """
        if _CONTINUES().match(self.line, end):
            return True
        before = self.before(start)
        if self.line[start : start + 4].isdigit() and _IBAN_HEAD().search(before):
            return True
        joint = before[-1:] if before.endswith(("-", "_", ".")) else ""
        head = before.removesuffix(joint)
        token = head[len(head.rstrip(_ALPHANUMERIC)) :]
        if not token or (any_label and token.isalpha() and token.strip("abcdef")):
            return False
        if token.isalpha() and self.cue(start, end).kind == kind:
            return False
        if joint == ".":
            return token[-1].isdigit() and self.line[start] != "("
        if not joint and self.line[start] in "(+":
            return token[-1].isdigit()
        is_word = token.isalpha() and token[1:].islower() and bool(token.strip("abcdef"))
        return not is_word or self.line[start:end].isdigit()

    def follows_a_plural(self, start: int) -> bool:
        """Whether a word such as "sizes" announces several values."""
        return self.before(start).rstrip(" :=").endswith(("es", "ts", "rs", "ns", "ls"))

    def is_in_list(self, start: int, end: int) -> bool:
        """Whether numbers parted by spaces look like separate values or a row of a table."""
        before, after = self.before(start), self.after(end)
        if before.rstrip(" ")[-1:].isdigit() or after.lstrip(" ")[:1].isdigit():
            return True
        if before.endswith("["):
            return True
        values = self.line[start:end].split()
        if len(values) > 2 and all(map(_is_round, values)):
            return True
        rows = before.split("\n")[-2:-1] + after.split("\n")[1:2]
        return any(len(cells := row.split()) > 1 and "".join(cells).isdigit() for row in rows)


def runs_in(folded: str) -> Iterator[Run]:
    """Yield each run, with the plus sign or bracket that opens it."""
    spans = list(digit_runs(folded))
    # Where numbers are dense, as in a ledger, one look at all the words saves one for each number.
    dense = len(spans) * _DENSE > len(folded) and GAP not in folded and PAD not in folded
    uncued = dense and not has_personal_cue(folded)
    openings: list[str | None] = []
    previous_end = 0
    for start, end in spans:
        head = folded[previous_end:start]
        opening = head[len(head.rstrip(_HIDDEN + "+([ ")) :].lstrip(_HIDDEN + " ")
        if opening.startswith("[") and "]" not in folded[start : start + 6]:
            opening = opening.lstrip(_HIDDEN + "[ ")
        harmless = uncued and not opening and _NEEDS_A_CUE().fullmatch(folded, start, end)
        openings.append(None if harmless and not _may_be_mobile(folded, start, end) else opening)
        previous_end = end
    if openings.count(None) == len(spans):
        return
    groups = list(groups_of(folded, spans))
    for (start, end), lead, group in zip(spans, openings, groups, strict=True):
        if lead is not None and (lead or not _is_plain_figure(folded, start, end, group)):
            yield Run(folded, start - len(lead), end, group)


def _is_plain_figure(folded: str, start: int, end: int, group: Group) -> bool:
    """Most numbers are bare digits, too few for a card, which no rule takes without a cue."""
    if not _BARE().fullmatch(folded, start, end) or group.cue.kind in PERSONAL_CUES:
        return False
    before = folded[max(0, start - _CONTEXT) : start]
    if GAP in before or PAD in before or _may_be_mobile(folded, start, end):
        return False
    cue = group.own_cue(before)
    if cue.kind in PERSONAL_CUES:
        return False
    after = folded[end : end + _CONTEXT]
    if GAP in after or PAD in after:
        return False
    return cue_after(after, introduced=cue.kind == "at").kind not in PERSONAL_CUES


def _may_be_mobile(folded: str, start: int, end: int) -> bool:
    """Among the letters of its own script, a Chinese or a Russian mobile needs no cue.

    A Spanish or a Portuguese one needs only "el número es" or "o número é".
    """
    if end - start == 9:
        return "úmero" in folded[max(0, start - 12) : start]
    return end - start == 11 and not folded[max(0, start - _CONTEXT) : end + _CONTEXT].isascii()


def _is_round(value: str) -> bool:
    return value.isdigit() and value[0] != "0" and (int(value) % 8 == 0 or value[-1] in "05")


def _keep_operators(written: str, neighbours: str) -> str:
    """Emphasis comes in pairs, and an underscore between digits is never emphasis."""
    paired = "*" in neighbours or written.count("*") % 2 == 0
    if not paired or (written.count("**") == written.count("*") / 2 == 1 and "*" not in neighbours):
        written = written.replace("*", "^")
    return _LONE_MARK().sub(lambda mark: mark[0] if mark[0] == "*" else "^", written)
