"""Regular expressions: our own, compiled on first use, and other people's, run in linear time."""

import re
from collections.abc import Callable
from functools import cache, lru_cache
from typing import AnyStr

from ._documents.validation import shown

_LONGEST_PATTERN = 10_000


def lazy(source: AnyStr, flags: re.RegexFlag = re.ASCII) -> Callable[[], re.Pattern[AnyStr]]:
    """A function that gives the compiled pattern. By default `\\d` and the like are ASCII."""
    return cache(lambda: re.compile(source, flags))


@lru_cache(maxsize=512)
def linear_search(pattern: str) -> Callable[[str], bool]:
    """A function that says whether a text holds `pattern`, in linear time whoever wrote it (RE2).

    Raises `ValueError` for a pattern that is too long, or is not RE2.
    """
    import re2

    if len(pattern) > _LONGEST_PATTERN:
        raise ValueError(f"the pattern is over {_LONGEST_PATTERN:,} characters. Split it")
    options = re2.Options()
    options.log_errors = False
    options.never_capture = True
    try:
        compiled = re2.compile(pattern.encode("utf-8", "replace"), options)
    except re2.error as error:
        cause = shown(error.args[0].decode("utf-8", "replace"))
        raise ValueError(
            f"not a usable pattern ({cause}). Patterns are RE2: no lookaround or backreference"
        ) from None
    return lambda text: compiled.search(text.encode("utf-8", "replace")) is not None
