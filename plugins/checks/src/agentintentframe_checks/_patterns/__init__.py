"""Find personal data and network addresses in text.

`prefilter` clears most texts in a few microseconds. Any other text goes to `scan`, which undoes
disguises and applies each class's rules, and which is imported only then.
"""

from collections.abc import Callable, Collection
from functools import cache
from typing import NamedTuple

from agentintentframe import ConfigError

from .prefilter import may_hold_pii

__all__ = ["PATTERN_CLASSES", "PII_CLASSES", "PatternHit", "find_patterns"]

PATTERN_CLASSES = ("email", "phone", "ssn", "credit_card", "ipv4", "url")
PII_CLASSES = ("email", "phone", "ssn", "credit_card")

_KNOWN = frozenset(PATTERN_CLASSES)
_PII = frozenset(PII_CLASSES)


class PatternHit(NamedTuple):
    """The class of a match and its offsets in the scanned text. It never holds the text."""

    kind: str
    start: int
    end: int


def find_patterns(text: str, classes: Collection[str]) -> list[PatternHit]:
    """Find personal data and network addresses in `text`, in time linear in its length.

    `classes` are any of "email", "phone", "ssn", "credit_card", "ipv4" and "url". Returns each
    hit's `kind`, `start` and `end`, ordered by position. Raises `ConfigError` for another class.
    """
    if _PII.issuperset(classes):
        if not may_hold_pii(text):
            return []
    elif not _KNOWN.issuperset(classes):
        unknown = [classes] if isinstance(classes, str) else sorted(set(classes) - _KNOWN)
        raise ConfigError(
            f"Cannot scan for {', '.join(map(repr, unknown))}. "
            f"Give a list of classes from: {', '.join(PATTERN_CLASSES)}."
        )
    return [PatternHit(kind, start, end) for start, end, kind in _scanner()(text, classes)]


@cache
def _scanner() -> Callable[[str, Collection[str]], list[tuple[int, int, str]]]:
    from .scan import scan

    return scan
