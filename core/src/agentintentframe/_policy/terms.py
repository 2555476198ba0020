"""What a run really gets: the frame's request, narrowed by policy, profile and any parent run."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from .._frames.frame import RequestFrame
from .._tools.tool import Tool, ToolRegistry
from .decision import Identity
from .policy import OrgPolicy
from .profiles import DispatchProfile


@dataclass(slots=True, eq=False, repr=False)
class Terms:
    """`permitted` also has names that this runtime lacks, which a nested run may be granted."""

    policy: OrgPolicy
    profile: DispatchProfile
    identity: Identity
    context: Mapping[str, Any]
    max_tokens: int
    temperature: float
    temperature_ceiling: float | None
    model_calls: int
    cost_usd: float | None
    deadline_seconds: float | None
    effects_permitted: bool
    permitted: tuple[str, ...]
    registry: ToolRegistry
    grant: dict[str, Tool]
    offered: dict[str, Tool]  # the grant itself, except in observe mode
    observed: bool = False

    def grant_from(self, registry: ToolRegistry) -> None:
        """Use this registry, and grant those of its tools that are permitted."""
        self.registry = registry
        for name in self.permitted:
            tool = registry.get(name)
            if tool is not None and (self.effects_permitted or not self.has_effects(tool)):
                self.grant[name] = tool

    def offer(self, names: Iterable[str]) -> None:
        """In observe mode, let these be seen and run, granted or not."""
        if self.observed:
            self.offered = self.offered | {t.name: t for t in map(self.registry.get, names) if t}

    def has_effects(self, tool: Tool) -> bool:
        """Whether neither the tool nor the policy marks it read-only."""
        if tool.read_only:
            return False
        entry = self.policy.entry_for(tool.name)
        return entry is None or not entry.read_only


def terms_for(
    frame: RequestFrame,
    policy: OrgPolicy,
    profile: DispatchProfile,
    registry: ToolRegistry,
    identity: Identity,
    context: Mapping[str, Any],
    parent: Terms | None,
) -> Terms:
    """A parent's dollars, calls and deadline are not copied: the gate draws on them directly."""
    limits = frame.limits
    max_tokens, ceiling = limits.tokens or policy.max_tokens_ceiling, limits.temperature
    permitted = () if profile.tool_mode == "none" else limits.tools
    effects_permitted = profile.tool_mode == "all"
    if parent is not None:
        max_tokens = min(max_tokens, parent.max_tokens)
        ceiling = min(
            (t for t in (ceiling, parent.temperature_ceiling) if t is not None), default=None
        )
        permitted = tuple(name for name in permitted if name in parent.permitted)
        effects_permitted = effects_permitted and parent.effects_permitted
    grant: dict[str, Tool] = {}
    terms = Terms(
        policy,
        profile,
        identity,
        context,
        max_tokens,
        profile.temperature if ceiling is None else min(profile.temperature, ceiling),
        ceiling,
        limits.model_calls or policy.max_model_calls,
        policy.max_cost_usd if limits.cost_usd is None else limits.cost_usd,
        limits.deadline_seconds or policy.max_deadline_seconds,
        effects_permitted,
        permitted,
        registry,
        grant,
        grant,
    )
    if permitted:
        terms.grant_from(registry)
    return terms
