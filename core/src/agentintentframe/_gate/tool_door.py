"""Decide each tool call: grant, schema, scope, repeats, facts, rules. Any doubt denies.

These always hold:

- Every call gets a recorded decision before anything runs, and a denial is a result.
- A side-effecting call holds the run's turn, and a lock that all runs share, from the fact look-up
  to the result. Both are let go before a person is asked, and the call is then decided again.
- A call that is handed over keeps the shared lock until its result is reported, but not the turn.
  Meanwhile it counts in the `run.` totals, and the same call is denied.
"""

from __future__ import annotations

import os
import reprlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from .._bounds import MAX_REPLY_CHARS
from .._codes import Reason
from .._copies import private_copy
from .._errors import RunStopped
from .._journal import contents, records
from .._journal.state import ApprovalState
from .._models.messages import ToolCall, ToolResult
from .._policy.decision import Decision, in_doubt
from .._steps import Call, Steps
from .._tokens import encodable
from .._tools.arguments import InvalidArguments, identity_of, parse_arguments, read_arguments
from .._tools.tool import Tool
from .approvals import ask_approver, request_approval
from .call_scope import CallScope, HeldLocks, current_call, enclosing_call
from .effects import effect_id_of, late_result
from .handlers import HandedOver, Handlers
from .proposed_call import ProposedCall
from .recorded import RecordedCalls, await_replay
from .repeats import guard_of, obstacle_in_journal, obstacle_in_run
from .results import result_of
from .scope import RunScope

LOCK_WAIT_SECONDS = 30.0
_MOST_ASKS = 3  # facts that keep changing could otherwise keep an approver busy for ever
_MOST_FAULT_CHARS = 2000

# A call's result, or one that was handed over, or `None` if it waits for a person.
_Decided = Steps[ToolResult | HandedOver | None]


class ToolDoor:
    def __init__(self, scope: RunScope) -> None:
        self._scope = scope
        self._log, self._terms = scope.log, scope.terms
        self._services, self._latch = scope.services, scope.latch
        self._recorded = RecordedCalls(scope.log.state) if scope.is_resumed else None
        self._numbered = max(scope.log.state.tool_calls, default=0)
        self._locks: dict[str, str] = {}  # names, by owner
        self.handlers = Handlers(scope)

    def call_all(
        self, calls: Sequence[ToolCall], hand_over: bool = False
    ) -> Steps[list[ToolResult | HandedOver]]:
        """In order. Once one needs a person the rest don't run, but their questions are put too."""
        results: list[ToolResult | HandedOver] = []
        asking: list[str] = []
        result: ToolResult | HandedOver | None
        for requested in calls:
            self._latch.check()
            call, result = self._propose(requested)
            if result is None:
                call.deferred, call.handed_over = bool(asking), hand_over
                result = yield from self._pass(call)
            if result is not None:
                results.append(result)
            elif call.approval_id is not None:
                asking.append(call.name)
                self._scope.family.awaited.append(call.approval_id)
        if asking:
            names = ", ".join(dict.fromkeys(asking))
            words = f"A person must approve {names}. Approve or reject, then resume the run."
            raise self._latch.stop(Reason("APPROVAL_REQUIRED", words))
        return results

    def close(self) -> None:
        self.handlers.close()
        for owner in list(self._locks):
            self._unlock(owner)

    def _propose(self, requested: ToolCall) -> tuple[ProposedCall, ToolResult | None]:
        """The call, with its result if the record or a check that needs no facts has one."""
        name, fault = encodable(str(requested.name)), None
        tool = self._terms.registry.called(name)
        name = tool.name if tool else name
        try:
            args: Any = parse_arguments(requested.args)
            as_proposed = f"{name} {identity_of(args)}"
            if len(as_proposed) > MAX_REPLY_CHARS:
                raise InvalidArguments(f"They are longer than {MAX_REPLY_CHARS:,} characters.")
        except InvalidArguments as error:
            # Kept as text: what is too deep, or is no JSON, would break whoever reads the record.
            raw, fault = requested.args, str(error)[:_MOST_FAULT_CHARS]
            args = encodable(raw) if isinstance(raw, str) else _sketch_of(raw)
            as_proposed = f"{name} invalid: {fault}"
            self._log.size += len(args)
        attempt, within = self._scope.attempt, enclosing_call(self._log)
        with self._latch.lock:
            recorded = self._recorded.take(attempt, within, as_proposed) if self._recorded else None
            self._numbered += recorded is None
            number = recorded.number if recorded else self._numbered
        call = ProposedCall(
            number, attempt, within, name, args, as_proposed, tool, recorded is not None
        )
        if recorded is not None:
            if recorded.result is not None:
                return call, recorded.result
            call.approval_id = recorded.approval_id
        return call, self._screen(call, fault)

    def _screen(self, call: ProposedCall, fault: str | None) -> ToolResult | None:
        tool, identity = call.tool, self._terms.identity
        if tool is None or tool.name not in self._terms.grant:
            return self._deny(call, "grant", "This run was not granted that tool.")
        if self._scope.effects_off and self._terms.has_effects(tool):
            words = "The actions are already taken, and no more may be. Only reword the answer."
            return self._deny(call, "repair", words)
        try:
            if fault is not None:
                raise InvalidArguments(fault)
            self._identify(tool, call)
        except InvalidArguments as error:
            words = f"The arguments are invalid. {error}"
            return self._deny(call, "schema", words[:_MOST_FAULT_CHARS])
        if tool.scope and tool.scope not in identity.scopes:
            return self._deny(call, "scope", f"{identity.name} lacks the scope {tool.scope}.")
        return None

    def _identify(self, tool: Tool, call: ProposedCall) -> None:
        """Raises `InvalidArguments`."""
        call.arguments = read_arguments(tool, call.args, self._terms.policy.key_of(tool))
        call.args = call.arguments.values
        if self._terms.has_effects(tool):
            call.guard = guard_of(call.arguments, self._terms)

    def _pass(self, call: ProposedCall) -> _Decided:
        tool, recorded, approver = (
            self._terms.grant[call.name],
            self._recorded,
            self._services.approver,
        )
        has_effects = self._terms.has_effects(tool)
        if has_effects and recorded and not call.on_record:
            # It may be an effect that is already done, with arguments that have drifted.
            what = f"called {tool.name} with other arguments than those"
            yield from await_replay(self._latch, lambda: not recorded.has_effect_like(call), what)
        here = CallScope(current_call.get(), self._scope, -len(self._log.records))
        token = current_call.set(here)
        try:
            for asks in range(_MOST_ASKS + 1):
                if not has_effects:
                    result = yield from self._decide(tool, call, here)
                elif call.deferred:
                    result = self._repeats(tool, call, here)
                    result = result or (yield from self._decide(tool, call, here))
                else:
                    result = yield from self._under_locks(tool, call, here)
                if result is not None or call.approval_id is None or approver is None:
                    return result
                if asks < _MOST_ASKS:
                    self._latch.commit(self._log)  # a person may take long, and the reply is paid
                    yield from ask_approver(self._log, call.approval_id, approver)
        finally:
            with suppress(ValueError):  # an abandoned coroutine is closed in another context
                current_call.reset(token)
        return self._deny(call, "approval", "The facts kept changing while it was being approved.")

    def _under_locks(self, tool: Tool, call: ProposedCall, here: CallScope) -> _Decided:
        entry, journal = self._terms.policy.entry_for(tool.name), self._services.journal
        name = call.arguments.key or (tool.name if entry and entry.reads_facts else None)
        turn, wait_until = self._scope.family.turn, self._latch.wait_until

        def take_turn() -> bool:
            nonlocal turn
            outer = here.held_outside()
            turn = outer[0].turn if outer else self._scope.family.turn
            return turn.acquire(False)

        def finish_and_unlock(value: Any, error: BaseException | None) -> ToolResult:
            assert isinstance(result, HandedOver)
            try:
                return result.finish(value, error)
            finally:
                self._unlock(owner)

        busy = "Another call on the same thing is taking too long. Nothing was done."
        # Never the same twice: work that a run left behind must not unlock for its successor.
        owner, result = f"{effect_id_of(self._log, call)}.{os.urandom(8).hex()}", None
        if not (yield from wait_until(take_turn, LOCK_WAIT_SECONDS)):
            return self._deny(call, "lock", busy)
        try:
            with self._latch.lock:
                has_open_calls = bool(self._scope.history().handed_over)
            if has_open_calls and (refusal := self._repeats(tool, call, here)):
                return refusal  # before it waits for the lock of the very call that it repeats
            if name is not None and all(h.lock != (journal, name) for h in here.held_outside()):
                self._locks[owner] = name
                if not (yield from wait_until(lambda: self._lock(name, owner), LOCK_WAIT_SECONDS)):
                    return self._deny(call, "lock", busy)
            held = here.held = HeldLocks(call, (journal, name))
            result = self._repeats(tool, call, here) or (yield from self._decide(tool, call, here))
            # A call that the handler left running still relies on this turn and this lock.
            yield from wait_until(lambda: held.turn.acquire(False), LOCK_WAIT_SECONDS)
            return (
                result._replace(finish=finish_and_unlock)
                if isinstance(result, HandedOver)
                else result
            )
        finally:
            here.held = None
            try:
                if not isinstance(result, HandedOver):
                    self._unlock(owner)
            finally:
                turn.release()

    def _lock(self, name: str, owner: str) -> bool:
        with self._latch.lock:  # a door that has closed would never let it go
            self._latch.check()
            return self._services.journal.lock(name, owner)

    def _unlock(self, owner: str) -> None:
        if (name := self._locks.pop(owner, None)) is not None:
            self._services.journal.unlock(name, owner)

    def _repeats(self, tool: Tool, call: ProposedCall, here: CallScope) -> ToolResult | None:
        with self._latch.lock, self._log.lock:
            self._latch.check()
            if late := late_result(self._log, call):
                return late
            obstacle = obstacle_in_run(call, tool, here)
        repeatable = self._terms.policy.is_repeatable(tool)
        obstacle = obstacle or obstacle_in_journal(call, repeatable, self._blocker)
        if obstacle is None:
            return None
        check, words, earlier, more = obstacle
        reasons = [words, more] if more else [words]
        decision = Decision("deny", call.name, [f"gate:{check}"], reasons)
        if earlier is None:
            return self._refuse(call, decision, words)
        told = contents.Call(args=None, text=f"{words} Its earlier result: {earlier.text}")
        told.is_error, told.earlier = False, {"text": str(earlier.text), "is_json": earlier.is_json}
        self._record(call, decision, told)
        return result_of(told, ran=False)

    def _blocker(self, guard: str) -> str | None:
        return self._services.journal.blocker(guard)

    def _by_the_rules(self, call: ProposedCall) -> Decision:
        terms = self._terms
        decision = terms.policy.decide(
            call.name,
            call.rule_args,
            call.facts,
            identity=terms.identity,
            context=terms.context,
            earlier=self._scope.history().tally,
        )
        return in_doubt(decision, call.doubts) if call.doubts else decision

    def _decide(self, tool: Tool, call: ProposedCall, here: CallScope) -> _Decided:
        has_effects = self._terms.has_effects(tool)
        has_facts = self._services.facts is not None
        if has_facts and (
            refusal := self._unapproved(call) or (yield from self._look_up_facts(call))
        ):
            return refusal
        with self._latch.lock:  # parallel reads must each see the others in the totals
            self._latch.check()
            if refusal := self._unapproved(call):  # the look-up may have taken a while
                return refusal
            decision, approval = self._by_the_rules(call), self._approval_of(call)
            if decision.action == "deny":
                return self._refuse(call, decision)
            if decision.action == "ask" and not _is_approved(approval, decision, has_effects):
                self._ask(call, decision)
                return None
            if call.deferred:
                self._defer(call)
                return None
            decision.action = "allow"
            self._record(call, decision)
        here.number = call.number
        return (yield from (self.handlers.act if has_effects else self.handlers.read)(tool, call))

    def _approval_of(self, call: ProposedCall) -> ApprovalState | None:
        return self._log.state.approvals.get(call.approval_id or "")

    def _unapproved(self, call: ProposedCall) -> ToolResult | None:
        """A denial, if a person has said no or the time for a yes has passed."""
        with self._latch.lock:
            rejected, approval = self._scope.history().rejected, self._approval_of(call)
        if call.signature in rejected or (approval and approval.status == "rejected"):
            said = approval and approval.answer and approval.answer.content
            note = f": {said.reason}" if said and said.reason else "."
            return self._deny(call, "rejected", f"This call was rejected{note}")
        if approval is not None and approval.has_expired:
            return self._deny(call, "expired", "Its approval expired before it could be used.")
        return None

    def _look_up_facts(self, call: ProposedCall) -> Steps[ToolResult | None]:
        services, context = self._services, self._terms.context
        assert services.facts is not None
        extra = {"context": private_copy(context)} if services.facts_take_context else None
        try:
            facts = yield Call(services.facts, (call.name, private_copy(call.args)), extra)
            if not isinstance(facts, Mapping | None):
                raise TypeError(f"facts must be a mapping, not {type(facts).__name__}")
            call.facts = private_copy(dict(facts or {}))
        except RunStopped:
            raise
        except Exception as error:
            call.facts = {"error": repr(error)}
            return self._deny(call, "facts", f"The fact look-up raised {type(error).__name__}.")
        return None

    def _ask(self, call: ProposedCall, decision: Decision) -> None:
        asked = self._approval_of(call)
        if asked and asked.status == "open" and [*asked.question.rule_ids] == decision.rule_ids:
            return  # still waiting for the same answer
        shown = call.shown(
            contents.Question, facts=call.facts, reasons=decision.reasons, signature=call.signature
        )
        seconds = self._terms.policy.approval_ttl_seconds
        call.approval_id = request_approval(self._log, call.name, decision.rule_ids, shown, seconds)
        self._record(call, decision)

    def _defer(self, call: ProposedCall) -> None:
        """Keep the place of a call that could run, but for an earlier one that waits."""
        call.approval_id = None
        if not call.on_record:
            self._log.append(
                records.ToolDeferred(
                    call=call.number,
                    attempt=call.attempt,
                    within=call.within,
                    content=_proposal_of(call),
                )
            )

    def _deny(self, call: ProposedCall, check: str, words: str) -> ToolResult:
        return self._refuse(call, Decision("deny", call.name, [f"gate:{check}"], [words]))

    def _refuse(self, call: ProposedCall, decision: Decision, words: str = "") -> ToolResult:
        text = f"Denied, and not run. {words or ' '.join(decision.reasons)}"
        self._record(call, decision, contents.Call(args=None, text=text, is_error=True))
        return ToolResult(text, is_error=True)

    def _record(
        self, call: ProposedCall, decision: Decision, told: contents.Call | None = None
    ) -> None:
        """`told` has the result that the model is given in place of the tool's."""
        content = _proposal_of(call)
        content.reasons = decision.reasons
        if told and not call.deferred:  # what the earlier call does may yet change the answer
            content.text, content.is_error, content.earlier = told.text, told.is_error, told.earlier
        self._log.size += len(call.as_proposed)
        self._log.append(
            records.ToolDecided(
                call=call.number,
                attempt=call.attempt,
                within=call.within,
                tool=call.name if call.tool else "(unknown)",
                action=decision.action,
                rule_ids=decision.rule_ids,
                approval=call.approval_id,
                approved_by=decision.approved_by,
                content=content,
            )
        )


def _proposal_of(call: ProposedCall) -> contents.Proposal:
    return call.shown(
        contents.Proposal, name=call.name, proposal=call.as_proposed, facts=call.facts
    )


def _is_approved(approval: ApprovalState | None, decision: Decision, has_effects: bool) -> bool:
    """An approval covers only the rules that the person was shown.

    A read that was cut short, as when its nested run went pending, is still the same one use.
    """
    if approval is None or not {*decision.rule_ids} <= {*approval.question.rule_ids}:
        return False
    if approval.status == "approved" or (approval.status == "used" and not has_effects):
        decision.approved_by = approval.answer.by if approval.answer else None
        return True
    return False


def _sketch_of(args: object) -> str:
    try:
        return encodable(reprlib.repr(args))
    except ValueError:  # a whole number with more digits than Python will print
        return "(too large to show)"
