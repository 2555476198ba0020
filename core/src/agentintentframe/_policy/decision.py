"""The one word for a decision, and who it is made for."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from .._errors import ConfigError

Action = Literal["allow", "ask", "deny"]
STRICTNESS = {"allow": 0, "ask": 1, "deny": 2}


@dataclass(slots=True)
class Decision:
    """What may happen to one tool call, with every rule that had a say and its reason.

    A call that a person approved is `allow`, with `approved_by`; one that they rejected is `deny`.
    """

    action: Action
    tool: str
    rule_ids: list[str]
    reasons: list[str]
    args: Any = field(default=None, repr=False)
    approved_by: str | None = None


def in_doubt(decision: Decision, doubts: Mapping[str, str]) -> Decision:
    """The decision with the gate's own reasons to ask, by rule id. A denial needs none."""
    if decision.action == "deny":
        return decision
    ids, reasons = [*doubts, *decision.rule_ids], [*doubts.values(), *decision.reasons]
    return Decision("ask", decision.tool, ids, reasons)


@dataclass(frozen=True, slots=True, init=False)
class Identity:
    """Who a run acts as. Only the host gives scopes; a frame never does."""

    name: str
    scopes: frozenset[str]

    def __init__(self, name: str, scopes: Iterable[str] = ()) -> None:
        held = list(scopes) if isinstance(scopes, Iterable) else [scopes]
        if (
            isinstance(scopes, str)
            or not name
            or not all(isinstance(s, str) for s in (name, *held))
        ):
            raise ConfigError('An identity is a name and a set of scopes: Identity("bot", {"a"}).')
        object.__setattr__(self, "name", name)
        object.__setattr__(self, "scopes", frozenset(held))


ANONYMOUS = Identity("anonymous")
