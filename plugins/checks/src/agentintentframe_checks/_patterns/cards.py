"""Payment card numbers.

One digit run in ten passes the Luhn check, so that alone is never enough. A number also needs a
word such as "card" before it, or an issuer's prefix and length and nothing that explains it away.
No label explains away a number that is grouped as on a card.
"""

from collections.abc import Iterator
from itertools import pairwise

from agentintentframe.checking import lazy

from .runs import Run, digits_of

_CHAIN = lazy(r"\d++(?:(?: ?- ?| {1,2}|\.)\d++)*+")
_GROUP = lazy(r"\d+")
_LAYOUTS = (
    (4, 4, 4, 4, 3),
    (4, 4, 4, 4),
    (4, 6, 5),
    (4, 6, 4),
    (4, 4, 4, 3),
    (4, 4, 4, 2),
    (4, 4, 4, 1),
    (4, 3, 3, 3),
    (4, 4, 5),
    (4, 4, 4),
    (6, 13),
)
_ISSUED = lazy(
    r"4(?:\d{12}|\d{15}|\d{18})"  # Visa
    r"|(?:5[1-5]\d\d|222[1-9]|22[3-9]\d|2[3-6]\d\d|27[01]\d|2720)\d{12}"  # Mastercard
    r"|3[47]\d{13}"  # American Express
    r"|3(?:0[0-5]|[689]\d)\d{11}(?:\d\d)?"  # Diners Club
    r"|35\d{14}|(?:2131|1800)\d{11}"  # JCB
    r"|(?:6[045]|8[12])\d{14}|62\d{14,17}|220[0-4]\d{12}"  # Discover, RuPay, UnionPay, Mir
    r"|(?:50(?:1[89]|20|38)|5610|5893|6304|6759|676[1-3])\d{8,15}"  # Maestro and the like
)
_TIMESTAMP = lazy(r"1\d{12}(?:\d{3}){0,2}|20\d\d[01]\d[0-3]\d[0-2]\d[0-5]\d(?:\d\d)?")
# An operand, a result, a named constant, a negative number or part of a path.
_CODE_BEFORE = lazy(r"(?:[\d)] ?(?:[-+*/%]|[=<>]=?) ?|\w [*%&] |\b[A-Z][A-Z_\d]* = |[ (\[]-|\w/)\Z")
_CODE_AFTER = lazy(r" [-+*/%] \d")
_EXPIRY = lazy(r" +(?:0[1-9]|1[0-2]|20)[2-4]\d")
# Five groups of four are one id, unless the first is a year or has a separator of its own.
_OWN_NUMBER = lazy(r"(?:20[1-3]\d \d{4} |\d{4} \d{4}[-.]|\d{4}(?:  | - )\d{4}[ -])\d")
_MOST_COMPARED = 20
_DOUBLED = bytes.maketrans(b"0123456789", b"0246813579")


def find_cards(run: Run) -> Iterator[tuple[int, int]]:
    for chain in run.matches(_CHAIN()):
        groups = [group.span() for group in _GROUP().finditer(run.line, *chain.span())]
        sizes = tuple(end - start for start, end in groups)
        resumed = 0
        led = sizes == (4,) * 5 and _OWN_NUMBER().match(chain[0]) is not None
        for index, size in enumerate(sizes):
            if index < resumed or (index and size < 12 and size not in (4, 6)):
                continue
            for count in _readings(sizes, index, index == resumed or led):
                start, end = groups[index][0], groups[index + count - 1][1]
                if _is_card(run, start, end, sizes, index, count):
                    yield start, end
                    resumed = index + count
                    break


def _readings(sizes: tuple[int, ...], index: int, opens: bool) -> Iterator[int]:
    """How many groups, starting at `index`, could make up a card."""
    if 12 <= sizes[index] <= 19:
        yield 1
    elif sizes[index] in (4, 6) and (opens or sizes[index - 1] != 4):
        yield from (len(each) for each in _LAYOUTS if sizes[index : index + len(each)] == each)
    if index == 0 and 1 < len(sizes) <= 19 and 12 <= sum(sizes) <= 19:
        yield len(sizes)


def _is_card(run: Run, start: int, end: int, sizes: tuple[int, ...], at: int, count: int) -> bool:
    written = run.line[start:end]
    digits = digits_of(written)
    if not _passes_luhn(digits) or len(set(digits)) == 1 or written.count(".") == 1:
        return False
    layout = sizes[at : at + count]
    if run.is_fragment(start, end, "credit_card", any_label=layout in _LAYOUTS):
        return False
    cue = run.cue(start, end)
    issued = _ISSUED().fullmatch(digits) is not None
    if cue.kind == "credit_card":
        whole = count in (1, len(sizes))
        return issued or (whole and cue.direct and not _TIMESTAMP().fullmatch(digits))
    if issued and layout in _LAYOUTS:
        return not _is_series(written, sizes[at + count : at + count + 4], run.after(end))
    if not issued or cue.kind == "other" or run.is_quantity(start, end):
        return False
    if cue.kind == "phone" and cue.direct and len(digits) <= 15:
        return False
    if count == 1:
        return not _is_code(run, start, end) and not _is_chance(run, written)
    # Fours with a separator missing, or small groups such as 41-11-11-11-11-11-11-11.
    return set(layout) in ({4, 8}, {4, 12}) or (" " not in written and count > 4)


def _is_code(run: Run, start: int, end: int) -> bool:
    return bool(_CODE_BEFORE().search(run.before(start)) or _CODE_AFTER().match(run.line, end))


def _is_chance(run: Run, written: str) -> bool:
    """Whether it is one of a list or column of such numbers, most of which are no cards."""
    alike = [
        n for n in run.group.numbers[:_MOST_COMPARED] if len(n) == len(written) and n.isdigit()
    ]
    return len(alike) > 2 and 2 * sum(map(_passes_luhn, alike)) < len(alike)


def _is_series(written: str, following: tuple[int, ...], after: str) -> bool:
    """Whether the groups are values in a list. A code, an expiry date or a card may follow one."""
    values = [int(group) for group in _GROUP().findall(written)]
    steps = {second - first for first, second in pairwise(values)}
    if len(values) > 2 and len(steps) == 1 and steps != {0}:
        return True
    if all(value and value % 10 == 0 for value in values):
        return True
    if following == (4,) and _EXPIRY().match(after):
        return False
    return following[:1] == (4,) and following[:4] != (4, 4, 4, 4)


def _passes_luhn(digits: str) -> bool:
    data = digits.encode()
    return (sum(data[-1::-2]) + sum(data[-2::-2].translate(_DOUBLED)) - 48 * len(data)) % 10 == 0
