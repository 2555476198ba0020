"""A deterministic extractive summariser that needs no model, key or download."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._executor import ExtractiveExecutor

__all__ = ["ExtractiveExecutor"]


def __getattr__(name: str) -> object:
    # Plugin discovery imports this package, and should not pay for the summariser.
    if name == "ExtractiveExecutor":
        from ._executor import ExtractiveExecutor

        return ExtractiveExecutor
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
