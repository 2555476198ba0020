"""Verify recorded runs, and judge them under other rules. No model or tool is called."""

from ._replay import Replay, replay
from ._what_if import WhatIf, what_if

__all__ = ["Replay", "WhatIf", "replay", "what_if"]
