"""United States Social Security numbers, and the taxpayer numbers that share their form.

One that could be issued and is grouped 3-2-4 counts whatever its label. Any other needs a cue, and
so does another country's number.
"""

from collections.abc import Iterator

from agentintentframe.checking import lazy

from .runs import Run, digits_of

_SSN = lazy(r"(?<!\d)(\d{3})( ?- ?|[ .]?)(\d\d)( ?- ?|[ .]?)(\d{4})(?!\d)")
_FOREIGN = lazy(r"\d++(?:[ ./-]\d++)*+")
_TAXPAYER_GROUPS = frozenset((*range(50, 66), *range(70, 89), 90, 91, 92, *range(94, 100)))


def find_ssns(run: Run) -> Iterator[tuple[int, int]]:
    for match in run.matches(_SSN()):
        area, first, group, second, serial = match.groups()
        start, end = match.span()
        cue = run.cue(start, end)
        issuable = _could_be_issued(int(area), int(group), int(serial))
        cued = cue.kind == "ssn" and (cue.direct or first or (cue.near and issuable))
        grouped = issuable and first == second and len(first) == 1
        evident = grouped and (
            first == "-"
            or not (run.is_quantity(start, end) or (first == " " and run.is_in_list(start, end)))
        )
        if (cued or evident) and not run.is_fragment(start, end, "ssn", any_label=grouped):
            yield start, end
    for match in run.matches(_FOREIGN()):
        if 9 <= len(digits_of(match[0])) <= 15:
            cue = run.cue(*match.span())
            if cue.kind == "ssn" and cue.direct and (cue.named or cue.near):
                yield match.span()


def _could_be_issued(area: int, group: int, serial: int) -> bool:
    if area in (0, 666) or not group or not serial:
        return False
    return area < 900 or group in _TAXPAYER_GROUPS
