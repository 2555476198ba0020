"""Forwards to `agentintentframe_openai`."""

from .._plugins.discovery import provided_by as _provided_by

if _provided_by("openai", "adapters.openai"):  # or else it raises, with the install command
    from agentintentframe_openai import *  # noqa: F403
