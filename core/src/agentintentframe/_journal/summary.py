"""What a run has done so far, folded from its events and those of the runs nested in it."""

from __future__ import annotations

import time
from dataclasses import dataclass, field
from typing import Any, Literal

from .._policy.decision import Decision
from .log import Data, RunLog, private_copy
from .spending import Spent, reversal_of
from .status import has_ended, info_of


@dataclass(slots=True)
class Effect:
    """A side effect. `result` is the tool's text.

    It is `done`; or `unknown`, until a person resolves it; or `failed`, if the tool reported an
    error that does not say whether it acted first.
    """

    id: str
    tool: str
    args: Any = field(repr=False)
    status: Literal["done", "unknown", "failed"] = "unknown"
    result: str | None = field(default=None, repr=False)


@dataclass(slots=True)
class Approval:
    """A question for a person. `tool` is `None` when it is about the whole frame."""

    id: str
    run_id: str
    tool: str | None
    args: Any = field(repr=False)
    rule_ids: list[str]
    reasons: list[str]
    facts: Any = field(repr=False)
    expires_at: float
    state: Literal["open", "approved", "rejected", "used"] = "open"
    by: str | None = None
    note: str = field(default="", repr=False)

    @property
    def expired(self) -> bool:
        return self.state in ("open", "approved") and time.time() > self.expires_at


class Summary(Spent):
    __slots__ = ("approvals", "decisions", "effects")

    def __init__(self, log: RunLog) -> None:
        Spent.__init__(self)
        self.decisions: dict[tuple[str, int], Decision] = {}
        self.effects: dict[str, Effect] = {}
        self.approvals: dict[str, Approval] = {}
        self._fold(log)
        if self.decisions:
            self.decisions = {k: d for k, d in self.decisions.items() if d is not _UNDECIDED}

    def _fold(self, log: RunLog) -> None:
        for call in log.calls:
            self.add(call)
        for entry in log.entries:
            if entry[1] in _FOLDS:
                _FOLDS[entry[1]](self, log, entry[2], entry[3] or {})

    def _nested_run(self, log: RunLog, data: Data, content: Data) -> None:
        self._fold(log.children[data["nested_run_id"]])

    def _tool_deferred(self, log: RunLog, data: Data, content: Data) -> None:
        self.decisions[log.run_id, data["call"]] = _UNDECIDED  # it keeps its place in the order

    def _tool_decided(self, log: RunLog, data: Data, content: Data) -> None:
        self.decisions[log.run_id, data["call"]] = Decision(
            data["action"],
            content.get("name") or data["tool"],
            list(data["rule_ids"]),
            list(content.get("reasons", ())),
            # A model may hand its whole answer to a tool that it has made up.
            None if data["tool"] == "(unknown)" else private_copy(content.get("args")),
            data["approved_by"],
        )
        if data["approved_by"] and data["action"] == "allow":
            self.approvals[data["approval"]].state = "used"

    def _effect_started(self, log: RunLog, data: Data, content: Data) -> None:
        effect = Effect(data["effect"], data["tool"], private_copy(content.get("args")))
        self.effects[effect.id] = effect

    def _effect_settled(self, log: RunLog, data: Data, content: Data) -> None:
        if data["happened"]:
            args = private_copy(content.get("args"))
            done = Effect(data["effect"], data["tool"], args, "done", content.get("text"))
            done.status = "failed" if data.get("failed") else "done"
            self.effects[done.id] = done
        else:
            self.effects.pop(data["effect"], None)

    def _approval_requested(self, log: RunLog, data: Data, content: Data) -> None:
        self.approvals[data["approval"]] = approval_of(log.run_id, data, content)

    def _approval_answered(self, log: RunLog, data: Data, content: Data) -> None:
        take_answer(self.approvals[data["approval"]], data, content)

    def _charge_written_off(self, log: RunLog, data: Data, content: Data) -> None:
        self.add(reversal_of(data), calls=0)

    def _review_used(self, log: RunLog, data: Data, content: Data) -> None:
        self.approvals[data["approval"]].state = "used"

    @property
    def unknown_effects(self) -> list[Effect]:
        return [effect for effect in self.effects.values() if effect.status == "unknown"]

    def awaited(self, approval_ids: list[str]) -> list[Approval]:
        """Those of these approvals that still want an answer."""
        approvals = (self.approvals[approval_id] for approval_id in approval_ids)
        return [a for a in approvals if a.state == "open" and not a.expired]


def awaited_in(log: RunLog) -> list[Approval | Effect]:
    """The open approvals and unknown effects of a run that is not under way, nested ones' too."""
    summary = Summary(log)
    approvals = [] if has_ended(log) else summary.awaited(list(summary.approvals))
    return [*approvals, *summary.unknown_effects]


def has_lapsed(log: RunLog) -> bool:
    """It waits only for approvals whose time is over, so any runtime may end it."""
    if not log.entries or info_of(log).status != "pending":
        return False
    summary, (_, _, pause, _) = Summary(log), log.last("suspend") or log.entries[-1]
    ends = [summary.approvals[asked].expires_at for asked in pause["approvals"]]
    return bool(ends) and max(ends) < time.time() and not summary.unknown_effects


def approval_of(run_id: str, data: Data, content: Data) -> Approval:
    return Approval(
        data["approval"],
        run_id,
        data["tool"],
        private_copy(content.get("args")),
        list(data["rule_ids"]),
        list(content.get("reasons", ())),
        private_copy(content.get("facts")),
        data["expires_at"],
    )


def take_answer(approval: Approval, data: Data, content: Data) -> None:
    approval.state = "approved" if data["approved"] else "rejected"
    approval.by, approval.note = data["by"], content.get("reason", "")


_UNDECIDED = Decision("ask", "", [], [])
_FOLDS = {
    "tool_deferred": Summary._tool_deferred,
    "nested_run": Summary._nested_run,
    "tool_decided": Summary._tool_decided,
    "effect_started": Summary._effect_started,
    "effect_settled": Summary._effect_settled,
    "approval_requested": Summary._approval_requested,
    "approval_answered": Summary._approval_answered,
    "review_used": Summary._review_used,
    "charge_written_off": Summary._charge_written_off,
}
