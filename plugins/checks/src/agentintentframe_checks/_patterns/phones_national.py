"""Phone numbers with no country code.

The less that the words say, the more the number has to. After "phone" any digits will do, and
after "call" or "her number" those that could be dialled. With no cue it must be grouped as its
country groups it, or be a mobile number of the country whose script surrounds it.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

from agentintentframe.checking import lazy

from .cues import LABELS, PHONE_CUES, Cue, cue_before
from .phones_international import is_assigned
from .plans import is_mobile, type_as_grouped
from .runs import Run, digits_of

_NORTH_AMERICAN = lazy(
    r"(?<!\d)(?:1[-. ]?)?(?:\( ?(?P<bracketed>\d{3}) ?\)[-. ]?|(?P<area>[2-9]\d\d)(?: ?- ?|[./ ]))"
    r"(?P<exchange>\d{3})(?P<last> ?- ?|[. ]?)\d{4}(?!\d)"
)
_NUMBER = lazy(r"(?:\(\d{1,5}\) ?-?)?\d++(?:(?: ?[-/] ?|[ .]| ?\(\d{1,5}\) ?)\d++)*+")
_GROUP = lazy(r"\d+")
_CLOCK_BEFORE = lazy(r"\d:")
# A trunk zero with an area code, or an area code in brackets.
_UNMISTAKABLE = lazy(
    r"0[1-9]\d{0,3}(?:([ .-])\d{2,4}(?:\1\d{2,4}){1,3}|[ /-]\d{6,8}|[/-]\d{3} \d\d \d\d)"
    r"|\((?:0[1-9]\d{0,3}|[1-9]\d)\) ?\d{3,5}[ -]?\d{3,4}"
)
_SOMETHING_ELSE = lazy(
    r"(?:(?:19|20)\d\d([-./ ])[01]?\d\1[0-3]?\d|[0-3]?\d([-./ ])[0-3]?\d\2(?:19|20)\d\d)(?!\d)"
    r"|(?:\d+\.\d+(?:[ /-]+\d+(?:\.\d+)?)*"  # decimals
    r"|(?:(?:25[0-5]|2[0-4]\d|1?\d?\d)\.){3}(?:25[0-5]|2[0-4]\d|1?\d?\d)(?:/\d\d?)?"
    r"|[1-9]\d{0,2}(?:[ .]\d{3})*[ .]000"  # a round amount
    r"|[1-9]\d*0 ?[-/] ?[1-9]\d*00"  # a range
    r"|(?:19|20)\d\d(?:[ /-]+(?:19|20)\d\d)+|[01]\d[03]0-[012]\d[03]0"  # years, opening hours
    r"|\d(?:\.\d{3}){3}"  # billions
    r"|[1-9]\d* [-/] \d+)\Z"  # arithmetic
)
_TIME_STAMP = lazy(r"1\d{9}(?:\d{3})?|(?:19|20)\d\d[01]\d[0-3]\d(?:\d{4})?")
_ZIP_CODE = lazy(r" [A-Z]{2} \d{5}-\d{4}")
_THOUSANDS = lazy(r"[1-9]\d{0,2}(?:[ -]\d{3})+")
_WRITTEN_IN_THREES = ("ES", "PT", "PL", "CZ")
# Countries group numbers in these ways too, but other things are written so far more often.
_AMBIGUOUS = lazy(
    r"[1-9]\d*-\d+|\d{5}-\d{4}|\d{3}\D\d\d\D\d{4}"  # a range, a ZIP code, a void SSN
    r"|[1-9]\d*[./].*|.* [-/] .*|[1-9]\d?(?:\D\d\d)+"  # a version, a sum, a list of scores
    r"|(?:19|20)\d\d\D.*|(?!0).*\D(?:19|20)\d\d|(?!0).*000"  # with a year, or round
)
_JOINED_BEFORE = lazy(r"(?:\d,|[/+]| -)\Z")  # a decimal, a path, a signed number
_APART_BEFORE = lazy(r"(?:\A|\n|[^\d\s][,(-]| [(-])[ *-]*\Z")
_APART_AFTER = lazy(r"[ *]*(?:\Z|[\n)]|[,.](?! ?\d))")
_SCRIPTS = (
    (lazy("[\u4e00-\u9fff]"), ("CN", "TW", "JP")),
    (lazy("[\u3040-\u30ff]"), ("JP",)),
    (lazy("[\uac00-\ud7af]"), ("KR",)),
    (lazy("[\u0400-\u04ff]"), ("RU", "KZ", "UA", "BG")),
    (lazy("[\u0600-\u06ff]"), ("SA", "AE", "EG", "MA", "DZ", "IQ", "JO", "IR", "PK")),
    (lazy("[\u0590-\u05ff]"), ("IL",)),
    (lazy("[\u0900-\u0dff]"), ("IN", "BD")),
    (lazy("[\u0e00-\u0e7f]"), ("TH",)),
)


def find_north_american(run: Run) -> Iterator[tuple[int, int]]:
    for match in run.matches(_NORTH_AMERICAN()):
        start, end = match.span()
        if run.is_fragment(start, end, "phone") or run.is_quantity(start, end):
            continue
        if match["bracketed"] or _is_north_american(run, match):
            yield start, end


def _is_north_american(run: Run, match: re.Match[str]) -> bool:
    cue = run.cue(*match.span())
    if not match["last"] or (cue.kind == "other" and cue.named):
        return False
    if " " in match[0] and match[0].count(".") == 1:  # a decimal beside other figures
        return False
    if " -" in match[0]:  # a subtraction, unless a cue says otherwise
        return False
    if match["last"] in ("-", "."):
        if not (cue.kind in LABELS and cue.direct):
            return True
    elif _is_list(run, *match.span()):
        return False
    return match["exchange"] == "555" or is_assigned("1" + digits_of(match[0])[-10:])


def find_national(run: Run) -> Iterator[tuple[int, int]]:
    for match in run.matches(_NUMBER()):
        start, end = match.span()
        digits = digits_of(match[0])
        if len(digits) < 7 or _CLOCK_BEFORE().search(run.line, max(0, start - 2), start):
            continue
        cue = run.cue(start, end)
        if len(digits) > 15:
            if cue.kind == "phone" and cue.direct:
                yield from _listed(run, start, end)
        elif (
            len(set(digits)) > 1
            and not _SOMETHING_ELSE().match(match[0])
            and (_is_cued(match[0], cue) or _is_evident(run, start, end, cue))
            and not run.is_fragment(start, end, "phone")
            and not run.is_quantity(start, end)
            and not _ZIP_CODE().fullmatch(run.line, max(0, start - 4), end)
        ):
            yield start, end


def _listed(run: Run, start: int, end: int) -> Iterator[tuple[int, int]]:
    """Several numbers under one label, parted by slashes or spaces."""
    written = run.line[start:end]
    separator = next((each for each in (" / ", "/") if each in written), " ")
    for part in written.split(separator):
        if 7 <= len(digits_of(part)) <= 15:
            yield start, start + len(part)
        start += len(part) + len(separator)


def _is_cued(written: str, cue: Cue) -> bool:
    if cue.kind not in PHONE_CUES or not cue.near:
        return False
    if cue.kind == "phone" and cue.direct:
        return True
    # "Call" and its like are common in technical text, so the number has to look the part too.
    if not written.isdigit():
        return sum(len(group) == 1 for group in _GROUP().findall(written)) <= 1
    if 10 <= len(written) <= 11 and written[0] != "1":
        return True
    if len(written) < (11 if cue.kind == "place" else 8) or written.endswith("0000"):
        return False
    if _TIME_STAMP().fullmatch(written) or (written[0] == "1" and len(written) < 11):
        return False
    return is_mobile(written) or (len(written) > 10 and is_assigned(written))


def _is_evident(run: Run, start: int, end: int, cue: Cue) -> bool:
    """Whether the number's form is enough."""
    written = run.line[start:end]
    groups = _GROUP().findall(written)
    length = sum(map(len, groups))
    if not 9 <= length <= 13 or (cue.kind == "other" and cue.named):
        return False
    if len(groups) == 1:
        return cue.kind not in LABELS and _is_bare_mobile(run, start, end, cue)
    if _JOINED_BEFORE().search(run.line, max(0, start - 2), start):
        return False
    if _THOUSANDS().fullmatch(written):
        apart = not cue.kind and _stands_apart(run, start, end)
        return apart and is_mobile("".join(groups), _WRITTEN_IN_THREES)
    if " " in written and run.is_in_list(start, end):
        return False
    if 10 <= length <= 11 and _UNMISTAKABLE().fullmatch(written):
        return not _is_series(groups, written)
    if _AMBIGUOUS().fullmatch(written) or (" " in written and run.follows_a_plural(start)):
        return False
    dialled = written.startswith(("0", "(", "8 ", "8-"))
    if not dialled and (cue.kind == "other" or cue.named):
        return False
    if len(groups) == 2 and not dialled:
        return length >= 10 and type_as_grouped(groups) == "mobile"
    return bool(type_as_grouped(groups)) and not _is_series(groups, written)


def _is_bare_mobile(run: Run, start: int, end: int, cue: Cue) -> bool:
    digits = run.line[start:end]
    if len(digits) == 9 and cue.kind == "at" and "úmero" in run.before(start)[-12:]:
        return is_mobile(digits, ("ES", "PT")) and not digits.endswith("000")
    if len(digits) < (10 if digits[0] == "0" else 11) or digits.endswith("0000"):
        return False
    if digits[0] not in "018" or _TIME_STAMP().fullmatch(digits):
        return False
    if digits[0] == "0" and cue.kind in ("at", "call", "phone"):
        return is_mobile(digits)
    around = run.line[max(0, start - 12) : end + 12]
    return any(script().search(around) and is_mobile(digits, where) for script, where in _SCRIPTS)


def _stands_apart(run: Run, start: int, end: int) -> bool:
    """Whether it is set off, as beside a name. An amount is part of a sentence or a column."""
    return (
        len(run.group.numbers) == 1
        and _APART_AFTER().match(run.line, end) is not None
        and _APART_BEFORE().search(run.before(start)) is not None
        and cue_before(run.before(start).rstrip(" \n,(*-")).kind not in LABELS
    )


def _is_list(run: Run, start: int, end: int) -> bool:
    return run.is_in_list(start, end) or run.follows_a_plural(start)


def _is_series(groups: list[str], written: str) -> bool:
    """Whether the groups are an issue and its pages, or count up as days or lottery numbers do."""
    if written[0] == "(":
        return groups[-1].startswith(groups[-2][:2])
    if any(len(group) != 2 for group in groups) or groups != sorted(groups) or groups[-1] >= "60":
        return False
    even_steps = len({int(second) - int(first) for first, second in pairwise(groups)}) == 1
    return even_steps or type_as_grouped(groups) != "mobile"
