"""Observe mode: the gate decides as it always does, records that, and holds nothing back."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from functools import partial
from typing import Any

from .._codes import Reason
from .._errors import JournalError, RunStopped, ToolError, ToolFailed
from .._journal import contents, records
from .._journal.account import Account, Fit
from .._journal.log import RunLog
from .._models.messages import ToolCall, ToolResult
from .._policy.decision import Decision
from .._policy.terms import Terms
from .._steps import Call, Steps
from .._tools.arguments import InvalidArguments
from .._tools.tool import Tool
from .call_scope import CallScope
from .effects import effect_id_of, settlement_of, start_of, unknown_effect
from .handlers import HandedOver, handler_of
from .latch import Latch
from .meter import DollarLimit, Meter, Reservation
from .proposed_call import ProposedCall
from .results import take_result
from .services import Services
from .tool_door import ToolDoor


def warn_unrecorded(error: BaseException) -> None:
    words = str(error) if isinstance(error, JournalError) else type(error).__name__
    logging.getLogger("agentintentframe").warning("An observed run's record has a gap: %s", words)


class ObservingLatch(Latch):
    """Has no deadline, and writes nothing before a call, since that could fail or wait."""

    __slots__ = ("_log", "_noted")

    def __init__(self, log: RunLog) -> None:
        super().__init__(None, 0.0, None)
        self._log = log
        self._noted: set[tuple[str, ...]] = set()

    def forbid(self, reason: Reason, detail: str = "", rule_ids: Sequence[str] = ()) -> None:
        with self.brief_lock:
            if (reason.code, *rule_ids) not in self._noted:
                self._noted.add((reason.code, *rule_ids))
                self._log.append(
                    records.WouldBlock(
                        code=reason.code, rule_ids=[*rule_ids], message=reason.message
                    )
                )

    def commit(self, log: RunLog) -> None:
        self.check()


class ObservingMeter(Meter):
    """Counts on copies of the accounts. It reserves nothing, and charges a budget at the end."""

    __slots__ = ("_account", "_owed")

    def __init__(self, latch: Latch, terms: Terms, services: Services) -> None:
        super().__init__(latch, terms, services, None)
        self._account, self._owed = services.account, 0
        self.limits = tuple(p._replace(account=Account(_spent(p.account))) for p in self.limits)

    def try_hold(self, hold: Reservation) -> tuple[Fit, DollarLimit | None]:
        with self._latch.lock:
            self._latch.check()
            self.require_a_call_left()
            for cap in self.limits:
                if cap.account.spent + hold.picos > cap.limit:
                    self._latch.forbid(self._no_room(hold, cap, retryable=False))
            self.open(hold)
            return "held", None

    def settle(self, hold: Reservation, cost: int) -> None:
        self.holds.remove(hold)
        self._owed += cost
        for cap in self.limits:
            cap.account.settle(0, cost)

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
        self, calls: Sequence[ToolCall], hand_over: bool = False
    ) -> Steps[list[ToolResult | HandedOver]]:
        results: list[ToolResult | HandedOver] = []
        for requested in calls:
            call, denial = yield from self._judge(requested)
            tool = self._terms.offered.get(call.name)
            if call.signature and hand_over:
                results.append(self._hand_over(call))
            elif call.signature and tool is not None:
                results.append((yield from self._run(tool, call)))
            else:
                assert denial is not None
                results.append(denial)
        return results

    def _judge(self, requested: ToolCall) -> Steps[tuple[ProposedCall, ToolResult | None]]:
        """Record what would be decided. A call whose arguments are valid has a `signature`."""
        self._latch.check()
        call, denial = self._propose(requested)
        if (tool := call.tool) is None:
            return call, denial
        if not call.signature and isinstance(call.args, dict):  # the grant refused it first
            try:
                self._identify(tool, call)
            except InvalidArguments:
                return call, denial
        if denial is None and self._terms.has_effects(tool):
            denial = self._repeats(tool, call, CallScope(None, self._scope, 0))
        if denial is None and self._services.facts is not None:
            denial = yield from self._look_up_facts(call)
        if denial is None:
            with self._latch.lock:
                self._record(call, self._by_the_rules(call))
        return call, denial

    def _hand_over(self, call: ProposedCall) -> HandedOver:
        """No intent is recorded, so the history is told itself that the effect is under way."""
        if call.guard:
            start = start_of(self._log, call)
            with self._latch.lock:
                self._scope.history().handed_over[start.effect] = start
        return HandedOver(call.number, partial(self._finish, call))

    def _run(self, tool: Tool, call: ProposedCall) -> Steps[ToolResult]:
        try:
            value = yield Call(handler_of(tool, call), (), self.handlers.arguments(tool, call))
        except RunStopped:
            raise
        except Exception as error:
            return self._finish(call, None, error)
        return self._finish(call, value, None)

    def _finish(self, call: ProposedCall, value: Any, error: BaseException | None) -> ToolResult:
        has_effects = call.tool is not None and self._terms.has_effects(call.tool)
        if has_effects and error is not None and not isinstance(error, ToolError | ToolFailed):
            self._latch.forbid(unknown_effect(call.name), rule_ids=[call.name])
        result = take_result(content := call.intent(), value, error)
        with self._latch.lock:
            self._scope.history().handed_over.pop(effect_id_of(self._log, call), None)
            if error is not None or not has_effects:
                self.handlers.record_return(call, content)
            elif not self._log.state.is_erased:
                self._log.append(settlement_of(start_of(self._log, call), content, happened=True))
        return result

    def _blocker(self, guard: str) -> str | None:
        try:
            return super()._blocker(guard)
        except JournalError as error:
            warn_unrecorded(error)
            return None

    def _record(
        self, call: ProposedCall, decision: Decision, told: contents.Call | None = None
    ) -> None:
        super()._record(call, decision)
        if decision.action != "allow":
            tool = call.name if call.tool else "(unknown)"
            code, verb = ("TOOL_DENIED", "be denied")
            if decision.action == "ask":
                code, verb = "APPROVAL_REQUIRED", "wait for a person"
            words, rules = f"A call to {tool} would {verb}.", decision.rule_ids
            self._log.append(
                records.WouldBlock(
                    code=code, rule_ids=rules, message=words, tool=tool, call=call.number
                )
            )
