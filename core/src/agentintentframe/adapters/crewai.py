"""Forwards to `agentintentframe_crewai`."""

from .._plugins.discovery import provided_by as _provided_by

if _provided_by("crewai", "adapters.crewai"):  # or else it raises, with the install command
    from agentintentframe_crewai import *  # noqa: F403
