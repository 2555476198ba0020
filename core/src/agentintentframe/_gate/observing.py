"""Observe mode: the gate decides as it always does, records that, and holds nothing back."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from typing import Any

from .._codes import Reason
from .._errors import JournalError, RunStopped, ToolError, ToolFailed
from .._journal.budget import Account, Fit
from .._journal.log import RunLog
from .._models.messages import ToolCall, ToolResult
from .._policy.decision import Decision
from .._steps import Call, Steps
from .._tools.arguments import InvalidArguments
from .._tools.tool import Tool
from .deeds import Proposal
from .enclosure import Enclosure
from .handlers import handler_of, outcome_of_call, unknown_effect
from .latch import Latch
from .meter import Hold, Meter, Purse
from .tool_door import ToolDoor


def warn_unrecorded(error: BaseException) -> None:
    words = str(error) if isinstance(error, JournalError) else type(error).__name__
    logging.getLogger("agentintentframe").warning("An observed run's record has a gap: %s", words)


class ObservingLatch(Latch):
    """It has no deadline, and it writes nothing before a call, since that could fail or wait."""

    __slots__ = ("_log", "_noted")

    def __init__(self, log: RunLog) -> None:
        super().__init__(None, 0.0, None)
        self._log = log
        self._noted: set[tuple[str, ...]] = set()

    def forbid(self, reason: Reason, detail: str = "", rule_ids: Sequence[str] = ()) -> None:
        with self.brief_lock:
            if (reason.code, *rule_ids) not in self._noted:
                self._noted.add((reason.code, *rule_ids))
                data = {"code": reason.code, "rule_ids": list(rule_ids), "message": reason.message}
                self._log.add("would_block", data)

    def commit(self, log: RunLog) -> None:
        self.check()


class ObservingMeter(Meter):
    """It counts on copies of the accounts. A budget is charged once, at the end, and never held."""

    __slots__ = ("_account", "_owed")

    def shadow(self, account: Account | None) -> None:
        self._account, self._owed = account, 0
        self.purses = tuple(p._replace(account=Account(_spent(p.account))) for p in self.purses)

    def try_hold(self, hold: Hold) -> tuple[Fit, Purse | None]:
        with self._latch.lock:
            self._latch.check()
            self.require_a_call_left()
            for purse in self.purses:
                if purse.account.spent + hold.picos > purse.limit:
                    self._latch.forbid(self._no_room(hold, purse, retryable=False))
            self.open(hold)
            return "held", None

    def settle(self, hold: Hold, cost: int) -> None:
        self.holds.remove(hold)
        self._owed += cost
        for purse in self.purses:
            purse.account.settle(0, cost)

    def close(self) -> None:
        owed, self._owed = self._owed, 0
        if owed and self._account is not None:
            self._account.settle(0, owed)


def _spent(account: Account) -> int:
    try:
        return account.spent
    except JournalError as error:
        warn_unrecorded(error)
        return 0


class ObservingToolDoor(ToolDoor):
    """Only a call that cannot be made is turned back: to no such tool, or with bad arguments.

    An effect is recorded after it has happened, so it locks and blocks nothing for other runs.
    """

    def call_all(
        self, calls: Sequence[ToolCall], attempt: int, effects_off: bool
    ) -> Steps[list[ToolResult]]:
        results = []
        for requested in calls:
            call, denial = yield from self.judge(requested, attempt)
            tool = self._terms.offered.get(call.name)
            if tool is not None and call.signature:
                results.append((yield from self._run(tool, call)))
            else:
                assert denial is not None
                results.append(denial)
        return results

    def judge(self, requested: ToolCall, attempt: int) -> Steps[tuple[Proposal, ToolResult | None]]:
        """Record what would be decided. A call whose arguments are valid has a `signature`."""
        self._latch.check()
        call, denial = self._propose(requested, attempt, effects_off=False)
        if (tool := call.tool) is None:
            return call, denial
        if not call.signature and isinstance(call.args, dict):  # the grant refused it first
            try:
                self._identify(tool, call)
            except InvalidArguments:
                return call, denial
        if denial is None and self._terms.has_effects(tool):
            denial = self._repeats(tool, call, Enclosure(None, self._log, self._deeds, 0))
        if denial is None and self._host.facts is not None:
            denial = yield from self._look_up_facts(call)
        if denial is None:
            with self._latch.lock:
                self._record(call, self._by_the_rules(call))
        return call, denial

    def count_as_done(self, call: Proposal, result: dict[str, Any]) -> None:
        data = {"call": call.number, "attempt": call.attempt, "tool": call.name}
        content = result | call.intent()
        with self._latch.lock:
            if call.tool and self._terms.has_effects(call.tool) and not result["is_error"]:
                self._deeds.done(data, content)
                data |= {"effect": f"{self._log.run_id}.e{call.number}", "happened": True}
                self._log.add("effect_settled", data | {"by": None}, content)
            else:
                if not result["is_error"]:
                    self._deeds.tally.add(call.name, call.rule_args)
                self._log.add("tool_result", data | {"error": result["is_error"]}, content)

    def _run(self, tool: Tool, call: Proposal) -> Steps[ToolResult]:
        value, error = None, None
        try:
            value = yield Call(handler_of(tool, call), (), self.handlers.arguments(tool, call))
        except RunStopped:
            raise
        except Exception as raised:
            error = raised
            if self._terms.has_effects(tool) and not isinstance(raised, ToolError | ToolFailed):
                self._latch.forbid(unknown_effect(tool.name), rule_ids=[tool.name])
        result, content = outcome_of_call(value, error)
        self.count_as_done(call, content)
        return result

    def _blocker(self, guard: str) -> str | None:
        try:
            return super()._blocker(guard)
        except JournalError as error:
            warn_unrecorded(error)
            return None

    def _record(self, call: Proposal, decision: Decision, told: Any = None) -> None:
        super()._record(call, decision)
        if decision.action != "allow":
            tool = call.name if call.tool else "(unknown)"
            code, verb = ("TOOL_DENIED", "be denied")
            if decision.action == "ask":
                code, verb = "APPROVAL_REQUIRED", "wait for a person"
            data = {"code": code, "rule_ids": decision.rule_ids, "tool": tool, "call": call.number}
            self._log.add("would_block", data | {"message": f"A call to {tool} would {verb}."})
