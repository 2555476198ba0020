"""Find the figures in an answer that none of its sources state."""

from .support import unsupported_figures, unsupported_with_calls

__all__ = ["unsupported_figures", "unsupported_with_calls"]
