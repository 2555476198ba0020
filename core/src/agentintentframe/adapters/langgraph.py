"""Forwards to `agentintentframe_langgraph`."""

from .._plugins.discovery import provided_by as _provided_by

if _provided_by("langgraph", "adapters.langgraph"):  # or else it raises, with the install command
    from agentintentframe_langgraph import *  # noqa: F403
