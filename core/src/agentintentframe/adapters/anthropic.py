"""Forwards to `agentintentframe_anthropic`."""

from .._plugins.discovery import provided_by as _provided_by

if _provided_by("anthropic", "adapters.anthropic"):  # or else it raises, with the install command
    from agentintentframe_anthropic import *  # noqa: F403
