"""The built-in checks, and the detectors behind them."""

from collections.abc import Iterable

from ._patterns import PATTERN_CLASSES, PII_CLASSES, PatternHit, find_patterns

__all__ = ["PATTERN_CLASSES", "PII_CLASSES", "PatternHit", "find_patterns", "unsupported_figures"]


def unsupported_figures(text: str, sources: Iterable[str]) -> list[tuple[int, int]]:
    """Find the figures in `text` that none of the texts in `sources` states.

    Returns the `(start, end)` of each, in order. No text makes it raise.
    """
    from ._figures.support import unsupported_with_calls  # most programs never need it

    return unsupported_with_calls(text, sources, ())
