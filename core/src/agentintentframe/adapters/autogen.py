"""Forwards to `agentintentframe_autogen`."""

from .._plugins.discovery import provided_by as _provided_by

if _provided_by("autogen", "adapters.autogen"):  # or else it raises, with the install command
    from agentintentframe_autogen import *  # noqa: F403
