"""Apply the rules of each class to a text that the prefilter could not clear."""

from collections.abc import Collection, Iterator

from .._disguises import PAD, as_rendered
from .cards import find_cards
from .emails import find_emails
from .fold import fold, unwrapped
from .network import find_ipv4, find_urls
from .phones_international import find_international
from .phones_national import find_national, find_north_american
from .runs import digits_of, runs_in
from .ssns import find_ssns

_TEXT_RULES = (("email", find_emails), ("ipv4", find_ipv4), ("url", find_urls))
# Each with the fewest digits it needs. The surest reading of a number comes first and wins.
_NUMBER_RULES = (
    ("phone", 7, find_international),
    ("phone", 10, find_north_american),
    ("ssn", 9, find_ssns),
    ("credit_card", 12, find_cards),
    ("phone", 7, find_national),
)


def scan(text: str, classes: Collection[str]) -> list[tuple[int, int, str]]:
    """Return `(start, end, kind)` for every hit, in order."""
    folded, rendered = fold(text), as_rendered(text)
    hits = _hits(folded, classes)
    second = unwrapped(folded if rendered == text else fold(rendered))
    if second == folded:
        return hits
    merged: dict[str, list[tuple[int, int, str]]] = {kind: [] for kind in classes}
    for start, end, kind in sorted(hits + _hits(second, classes)):
        if merged[kind] and start < merged[kind][-1][1]:  # both readings found it
            start, other_end, _ = merged[kind].pop()
            end = max(end, other_end)
        merged[kind].append((start, end, kind))
    return sorted(hit for found in merged.values() for hit in found)


def _hits(folded: str, classes: Collection[str]) -> list[tuple[int, int, str]]:
    hits = [hit for hit in _numbers(folded) if hit[2] in classes]
    for kind, find in _TEXT_RULES:
        if kind in classes:
            hits += [(start, end, kind) for start, end in find(folded)]
    return sorted((start, _past_padding(folded, end), kind) for start, end, kind in hits)


def _numbers(folded: str) -> Iterator[tuple[int, int, str]]:
    for run in runs_in(folded):
        taken, free = bytearray(run.end), run.digit_count
        for kind, fewest, find in _NUMBER_RULES:
            if free < fewest:
                continue
            for start, end in find(run):
                if 1 not in taken[start:end]:
                    taken[start:end] = b"\1" * (end - start)
                    free -= len(digits_of(run.line[start:end]))
                    yield *run.locate(start, end), kind


def _past_padding(folded: str, end: int) -> int:
    """A hit that ends in an escape covers all of it."""
    while folded.startswith(PAD, end):
        end += 1
    return end
