"""The limits on how deep and how large a document's data may be."""

from typing import Any

from .._bounds import MAX_DOCUMENT_VALUES, MAX_NESTING
from .._errors import ConfigError

TOO_DEEP = f"It is nested more than {MAX_NESTING} levels deep. Flatten it."
TOO_MANY = f"It holds more than {MAX_DOCUMENT_VALUES:,} values. Split it, or use an artifact."
TOO_LONG = "a number has too many digits. Quote it"


def require_bounded(data: Any) -> None:
    """Refuse data that is too deep or too numerous, a cycle included, level by level."""
    level, seen = [data], 0
    for _ in range(MAX_NESTING):
        inner: list[Any] = []
        for value in level:
            if isinstance(value, dict | list | tuple):
                seen += len(value)
                if seen > MAX_DOCUMENT_VALUES:
                    raise ConfigError(TOO_MANY)
                inner.extend(value.values() if isinstance(value, dict) else value)
        if not inner:
            return
        level = inner
    if any(isinstance(value, dict | list | tuple) for value in level):
        raise ConfigError(TOO_DEEP)
