"""The operator's terms. Frames may ask for less, never more."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, Self

from pydantic import ValidationError, model_validator

from .._documents.reading import StrPath, load_document
from .._documents.size import require_bounded
from .._documents.validation import (
    Dollars,
    Name,
    PositiveCount,
    Seconds,
    explain,
    nearest,
    reject_unknown_keys,
    require_mapping,
    shown,
    version_of,
)
from .._errors import ConfigError
from .._frames.frame import Criterion
from .._frames.shorthand import expand_criteria
from .._tools.tool import Tool
from .conditions import counted_tool
from .decision import ANONYMOUS, Decision, Identity
from .rules import PolicyPart, Rule, ToolPolicy
from .tally import Tally

POLICY_VERSION = "1.0"
_NOTHING: Mapping[str, Any] = {}


class PolicyIdentity(PolicyPart):
    name: Name
    scopes: frozenset[Name] = frozenset()


class OrgPolicy(PolicyPart):
    """The operator's ceilings, privileges and tool rules, which every frame is held to.

    A frame may ask for less than a ceiling. A limit that it leaves out takes the ceiling.

    Args:
        max_tokens_ceiling: The most output tokens of each model call.
        max_model_calls: The most model calls in a run.
        max_cost_usd: The most dollars for a run.
        max_deadline_seconds: The most time for a run.
        privileged_capabilities: The capabilities that may request a tool with side effects.
        banned_tools: Tools that no frame may request.
        review_required_at: The classifications that a person must approve before any spend.
        require_acceptance_criteria: Whether to refuse a frame that has nothing to check.
        required_criteria: Criteria that are added to every frame.
        approval_ttl_seconds: The most time from asking for an approval to using it.
        identity: The `name` and `scopes` of a run that is given no identity.
        tools: Each tool's action and rules. With no table, every granted call is allowed. With one,
            a tool that is missing from it is denied.
        acceptance: Rules that a finished pipeline run must meet.

    Raises:
        ConfigError: The policy is invalid. The message names the place.
    """

    version: str = POLICY_VERSION
    max_tokens_ceiling: PositiveCount = 4000
    max_model_calls: PositiveCount = 25
    max_cost_usd: Dollars | None = None
    max_deadline_seconds: Seconds | None = None
    privileged_capabilities: frozenset[Name] = frozenset()
    banned_tools: frozenset[Name] = frozenset()
    review_required_at: frozenset[Name] = frozenset()
    require_acceptance_criteria: bool = False
    required_criteria: tuple[Criterion, ...] = ()
    approval_ttl_seconds: Seconds = 24 * 3600
    identity: PolicyIdentity | None = None
    tools: dict[Name, ToolPolicy] | None = None
    acceptance: tuple[Rule, ...] = ()

    def __init__(self, /, **members: Any) -> None:
        require_bounded(members)
        members = _expanded(members)
        if version_of(members["version"]) != version_of(POLICY_VERSION):
            raise ConfigError(
                f"The policy is version {members['version']}, and this release reads "
                f"{POLICY_VERSION}. Upgrade agentintentframe: no restriction may be ignored."
            )
        reject_unknown_keys("policy", type(self), members)
        try:
            super().__init__(**members)
        except ValidationError as error:
            raise explain("policy", error) from None

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> OrgPolicy:
        """Read a policy from a document's data. Raises `ConfigError` if it is invalid."""
        members = require_mapping("policy", data)
        if members.get("tools", {}) is None:  # every entry commented out must not allow them all
            members["tools"] = {}
        return cls(**{str(key): value for key, value in members.items()})

    @classmethod
    def load(cls, path: StrPath) -> OrgPolicy:
        """Read a policy from a file: JSON if it is named `.json`, else YAML.

        Raises `ConfigError` if the file cannot be read, or the policy is invalid.
        """
        return load_document(path, cls.from_dict)

    @model_validator(mode="after")
    def _counts_only_listed_tools(self) -> Self:
        """A misspelt tool would count zero for ever, and its rule would never fire."""
        tools = self.tools or {}
        for name, entry in tools.items():
            for rule in entry.rules:
                for field in rule.compiled[1]:
                    root, *steps = field.split(".")
                    if root == "run" and (tool := counted_tool(steps)[0]) not in tools:
                        raise ValueError(
                            f"tools.{shown(name)}, rule {shown(rule.id)}: {shown(field)} counts "
                            f"{tool!r}, which is not in the tools table. {nearest(tool, tools)}"
                        )
        return self

    @model_validator(mode="after")
    def _accepts_by_facts_alone(self) -> Self:
        for rule in self.acceptance:
            for field in rule.compiled[1]:
                if not field.startswith("facts."):
                    raise ValueError(
                        f"acceptance, rule {shown(rule.id)}: a finished run has no {shown(field)}. "
                        "Its result is under facts, as in facts.confidence"
                    )
        return self

    def decide_acceptance(self, facts: Mapping[str, Any]) -> Decision:
        """Apply the `acceptance` rules to a finished run, whose result is given as `facts`."""
        scope = (_NOTHING, facts, self.default_identity, _NOTHING, None)
        return ToolPolicy.model_construct(action="allow", rules=self.acceptance).decide("", scope)

    @cached_property
    def default_identity(self) -> Identity:
        """Who a run acts as if it is given no identity: `identity`, or else anonymous."""
        return Identity(self.identity.name, self.identity.scopes) if self.identity else ANONYMOUS

    def entry_for(self, tool_name: str) -> ToolPolicy | None:
        """Return the tool's entry in the `tools` table, or `None`."""
        return self.tools.get(tool_name) if self.tools else None

    def key_of(self, tool: Tool) -> Sequence[str]:
        """The arguments that say what the tool acts on: this policy's, or else the tool's own."""
        entry = self.entry_for(tool.name)
        return (entry and entry.key) or tool.key

    def is_repeatable(self, tool: Tool) -> bool:
        """Whether a run may repeat a call of the tool. The policy's word overrides the tool's."""
        entry = self.entry_for(tool.name)
        return tool.repeatable if entry is None or entry.repeatable is None else entry.repeatable

    def bans(self, tool_name: str) -> bool:
        """Whether the tool is in `banned_tools`, ignoring case and outer spaces."""
        return bool(self.banned_tools) and _has(self.banned_tools, tool_name)

    def wants_review_of(self, classification: str | None) -> bool:
        """Whether the label is in `review_required_at`, ignoring case and outer spaces."""
        return classification is not None and _has(self.review_required_at, classification)

    def decide(
        self,
        tool_name: str,
        args: Mapping[str, Any],
        facts: Mapping[str, Any] | None = None,
        *,
        identity: Identity | None = None,
        context: Mapping[str, Any] | None = None,
        earlier: Iterable[tuple[str, Mapping[str, Any]]] | Tally = (),
    ) -> Decision:
        """Apply the policy's rules to one tool call, without running it.

        The gate also checks the grant, the schema, scopes and repeats. This does not.

        Args:
            tool_name: The tool that is called.
            args: The call's arguments.
            facts: What the runtime's `facts` function would give.
            identity: Who the run acts as. The default is `default_identity`.
            context: The run's context.
            earlier: The run's calls so far, as (tool name, args), for `run.calls` and `run.sum`.

        Returns:
            The strictest of the tool's own action and those of the rules that match or cannot be
            evaluated: "deny", then "ask", then "allow".
        """
        if self.banned_tools and self.bans(tool_name):
            return Decision("deny", tool_name, ["tool:banned"], [f"{tool_name} is banned."])
        if self.tools is None:
            return Decision("allow", tool_name, [], [])
        if (entry := self.tools.get(tool_name)) is None:
            reason = f"{tool_name} is not in the policy's tools table."
            return Decision("deny", tool_name, ["tool:unlisted"], [reason])
        counter = partial(_tally_of(earlier).total, tool_name, args) if entry.counts else None
        who = identity or self.default_identity
        return entry.decide(tool_name, (args, facts or _NOTHING, who, context or _NOTHING, counter))


def _tally_of(earlier: Iterable[tuple[str, Mapping[str, Any]]] | Tally) -> Tally:
    if isinstance(earlier, Tally):
        return earlier
    tally = Tally()
    for tool, args in earlier:
        tally.add(tool, args)
    return tally


def _has(names: frozenset[str], name: str) -> bool:
    """Letter case and stray spaces must not slip a name past a restriction."""
    wanted = name.strip().casefold()
    return any(known.strip().casefold() == wanted for known in names)


def _expanded(members: dict[str, Any]) -> dict[str, Any]:
    members["version"] = str(members.get("version", POLICY_VERSION))
    for key, field in OrgPolicy.model_fields.items():
        if key in members and members[key] is None and field.default in (frozenset(), ()):
            del members[key]  # a heading with nothing under it
    if "required_criteria" in members:
        members["required_criteria"] = expand_criteria(members["required_criteria"])
    if isinstance(identity := members.get("identity"), Identity):
        members["identity"] = {"name": identity.name, "scopes": identity.scopes}
    return members
