"""The gate of the run that the present code is part of. A run that starts here is nested in it."""

from contextvars import ContextVar
from typing import Any

# It holds a `Gate` or `None`. Tools read it too, and they are below the gate.
current_gate: ContextVar[Any] = ContextVar("agentintentframe_gate", default=None)
