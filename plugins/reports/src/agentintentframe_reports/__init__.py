"""Figures about frames and runs. Nothing that a run may do depends on them."""

from ._share import prompt_share
from ._telemetry import METRICS, InMemoryTelemetry

__all__ = ["METRICS", "InMemoryTelemetry", "prompt_share"]
