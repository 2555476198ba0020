"""Numbers that belong together: a column of a table, or the items of a list.

A group's heading says what each of its numbers is, however far below it the number stands.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from agentintentframe.checking import lazy

from .._disguises import visible
from .cues import LABELS, NO_CUE, PERSONAL_CUES, Cue, cue_before

_LONGEST_ROW = 1000  # characters before a number; a fixed bound keeps the cost linear
_LONGEST_HEADING = 64
_DELIMITERS = ("|", "\t", ",", ";")
_AROUND_CELL = " \"'*`(+\x00\x01"
_QUOTED = lazy(r'"[^"]*+"')
# A bullet has been folded to a bar.
_BETWEEN_ITEMS = lazy(r"[\"'*`]*+(?:,? (?:and|or) |,?\r?\n *+[-*|]? *+|, ?)[\"'*`]*+")


@dataclass
class Group:
    heading: str = ""
    delimiter: str = ""  # of its table
    numbers: list[str] = field(default_factory=list)

    @cached_property
    def cue(self) -> Cue:
        cue = cue_before(self.heading) if self.heading else NO_CUE
        return cue if cue.direct and cue.kind in PERSONAL_CUES | LABELS else NO_CUE

    def own_cue(self, before: str) -> Cue:
        """The cue just before a number. In a table, the row above ends with another column."""
        in_table = self.delimiter in ("|", "\t") or (self.delimiter and self.cue.kind)
        return cue_before(before[before.rfind("\n") + 1 :] if in_table else before)


def groups_of(folded: str, spans: Sequence[tuple[int, int]]) -> Iterator[Group]:
    """Yield the group of each number. A group is complete once all have been yielded."""
    tables = {delimiter: _Table(folded, delimiter) for delimiter in _DELIMITERS}
    items, last_start, last_end = None, 0, 0
    for start, end in spans:
        group = _column(folded, start, end, tables)
        if group is not None:
            items = None
        elif (
            items is not None
            and len(items.numbers[-1]) == end - start
            and _BETWEEN_ITEMS().fullmatch(folded, last_end, start)
        ):
            group = items
            if len(group.numbers) == 1:
                group.heading = _lead_in(folded[max(0, last_start - _LONGEST_HEADING) : last_start])
        else:
            group = items = Group()
        group.numbers.append(folded[start:end])
        last_start, last_end = start, end
        yield group


def _lead_in(before: str) -> str:
    """The words that introduce a list, be they on its first line or end in a colon above it."""
    words = visible(before).rstrip(" \r\n-*|[\"'`")
    return words if words.endswith(":") else visible(before)


def _column(folded: str, start: int, end: int, tables: dict[str, "_Table"]) -> Group | None:
    row = folded.rfind("\n", max(0, start - _LONGEST_ROW), start) + 1
    if not row:
        return None
    before, after = folded[row:start], folded[end : end + _LONGEST_HEADING].lstrip(_AROUND_CELL)
    if before.strip() == "|" and not after.startswith("|"):
        return None  # a bullet
    table = tables.get(before.rstrip(_AROUND_CELL)[-1:] or after[:1])
    return table.column(row, before) if table else None


class _Table:
    """The table that was last read with one delimiter. Rows are asked for from top to bottom."""

    def __init__(self, folded: str, delimiter: str) -> None:
        self.folded, self.delimiter = folded, delimiter
        self.row = self.top = -1
        self.columns: list[Group] = []

    def column(self, row: int, before: str) -> Group | None:
        if row != self.row:
            self._move_to(row)
        index = len(self._cells(before)) - 1
        return self.columns[index] if index < len(self.columns) else None

    def _move_to(self, row: int) -> None:
        """The header is the first of the lines above that have as many cells."""
        end = self.folded.find("\n", row)
        width = len(self._cells(self.folded[row : end if end >= 0 else None]))
        top, header = row, []
        while top > 0 and top != self.row:
            above = self.folded.rfind("\n", 0, top - 1) + 1
            cells = self._cells(self.folded[above : top - 1])
            if len(cells) != width:
                break
            top, header = above, cells
        if top != self.row or top == self.top:  # else it is one more row of the same table
            headings = [visible(cell)[-_LONGEST_HEADING:] + " " for cell in header]
            worded = any(char.isalpha() for heading in headings for char in heading)
            self.columns = [Group(heading, self.delimiter) for heading in headings if worded]
            self.top = top
        self.row = row

    def _cells(self, line: str) -> list[str]:
        if '"' in line:
            line = _QUOTED().sub(lambda cell: cell[0].replace(self.delimiter, " "), line)
        return line.split(self.delimiter)
