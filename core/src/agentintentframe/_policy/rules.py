"""A policy's entry for one tool: a base action, and rules that can only tighten it."""

from __future__ import annotations

from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SerializerFunctionWrapHandler,
    StrictBool,
    model_serializer,
    model_validator,
)

from .._documents.validation import Name
from .conditions import Scope, Test, compile_condition, reader_of
from .decision import STRICTNESS, Action, Decision

AnyCaseAction = Annotated[Action, BeforeValidator(lambda v: v.lower() if isinstance(v, str) else v)]


class PolicyPart(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    def model_copy(self, *, update: Any = None, deep: bool = False) -> Self:
        """A copy that is validated and compiled again, so it never runs the original's rules."""
        return type(self)(**{**self.model_dump(), **(update or {})})

    def __getstate__(self) -> dict[Any, Any]:
        """Compiled rules cannot be pickled. Another process compiles them on first use."""
        members = {name: getattr(self, name) for name in type(self).model_fields}
        return super().__getstate__() | {"__dict__": members}


class Rule(PolicyPart):
    """If `when` holds, the call gets `action`. If it cannot be decided, the call is denied."""

    id: Name
    when: Any
    action: AnyCaseAction
    reason: str = ""

    @cached_property
    def compiled(self) -> tuple[Test, list[str]]:
        """The test, and the fields that it reads."""
        fields: list[str] = []
        return compile_condition(self.when, fields), fields

    @model_validator(mode="after")
    def _compiles(self) -> Self:
        self.compiled  # noqa: B018 - a misspelling must fail at load
        return self

    def why_unknown(self, scope: Scope) -> str:
        """Say in words why the rule cannot be decided."""
        fields = list(dict.fromkeys(self.compiled[1]))
        absent = [f for f in fields if reader_of((p := f.split("."))[0], p[1:])(scope) is None]
        if absent:
            return f"Rule {self.id} cannot be decided: {' and '.join(absent)} is missing."
        return f"Rule {self.id} cannot be decided: {' or '.join(fields)} has the wrong type."


def _listed(names: Any) -> Any:
    return [names] if isinstance(names, str) else names


class ToolPolicy(PolicyPart):
    action: AnyCaseAction
    read_only: bool = False
    rules: tuple[Rule, ...] = ()
    # Each of these, if it is given, replaces the tool's own.
    key: Annotated[tuple[Name, ...], BeforeValidator(_listed), Field(min_length=1)] | None = None
    repeatable: StrictBool | None = None

    @model_serializer(mode="wrap")
    def _without_unset_options(self, dump: SerializerFunctionWrapHandler) -> Any:
        """A policy's digest names its runs and batches, so an unused option must not change it."""
        return {name: value for name, value in dump(self).items() if value is not None}

    @model_validator(mode="after")
    def _ids_are_distinct(self) -> Self:
        seen = set()
        for rule in self.rules:
            if rule.id in seen:
                raise ValueError(f"two rules have the id {rule.id!r}. Rename one")
            seen.add(rule.id)
        return self

    @cached_property
    def tests(self) -> list[tuple[Test, Rule]]:
        """By id, so that the order in the file shows nowhere in a decision."""
        return [(rule.compiled[0], rule) for rule in sorted(self.rules, key=lambda rule: rule.id)]

    @cached_property
    def reads_facts(self) -> bool:
        return self._reads("facts.")

    @cached_property
    def counts(self) -> bool:
        return self._reads("run.")

    def _reads(self, root: str) -> bool:
        return any(field.startswith(root) for rule in self.rules for field in rule.compiled[1])

    @cached_property
    def can_ask(self) -> bool:
        return self.action == "ask" or any(rule.action == "ask" for rule in self.rules)

    def decide(self, tool: str, scope: Scope) -> Decision:
        action, ids, reasons = self.action, [], []
        if action != "allow":
            ids.append(f"tool:{action}")
            verb = "needs approval for" if action == "ask" else "denies"
            reasons.append(f"The policy {verb} every call to {tool}.")
        for test, rule in self.tests:
            verdict = test(scope)
            if verdict is False:
                continue
            ids.append(rule.id)
            reasons.append((rule.reason or rule.id) if verdict else rule.why_unknown(scope))
            tightened = rule.action if verdict else "deny"
            if STRICTNESS[tightened] > STRICTNESS[action]:
                action = tightened
        return Decision(action, tool, ids, reasons)
