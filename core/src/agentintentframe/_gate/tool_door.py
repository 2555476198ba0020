"""The door around a tool call: grant, schema, scope, repeats, facts, rules. Any doubt denies.

A side-effecting call holds the run's turn, and a lock that all runs share, from the fact look-up
to the result. Both are let go before a person is asked, and the call is then decided again.
"""

from __future__ import annotations

import os
import reprlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from .._bounds import MAX_REPLY_CHARS
from .._codes import Reason
from .._errors import RunStopped
from .._journal.log import Data, RunLog, private_copy
from .._models.messages import ToolCall, ToolResult
from .._policy.decision import Decision, in_doubt
from .._policy.terms import Terms
from .._steps import Call, Steps
from .._tokens import encodable
from .._tools.arguments import InvalidArguments, identity_of, parse_arguments, read_arguments
from .._tools.tool import Tool
from .approvals import ask_approver, catch_up, request_approval
from .deeds import Deeds, Proposal
from .enclosure import Enclosure, Holding, current_enclosure, enclosing_call
from .handlers import Handlers
from .host import Host
from .latch import Latch
from .recorded import RecordedCalls, await_replay, result_of
from .repeats import guard_of, obstacle_to

LOCK_WAIT_SECONDS = 30.0
_MOST_ASKS = 3  # facts that keep changing could otherwise keep an approver busy for ever
_MOST_FAULT_CHARS = 2000


class ToolDoor:
    def __init__(
        self, log: RunLog, terms: Terms, host: Host, latch: Latch, deeds: Deeds, resumed: bool
    ) -> None:
        self._log = log
        self._terms = terms
        self._host = host
        self._latch = latch
        self._deeds = deeds
        self._recorded = RecordedCalls(log) if resumed else None
        self._numbered = self._recorded.calls if self._recorded else 0
        self._locks: dict[str, str] = {}  # names, by owner
        self.said: list[tuple[int, Sequence[ToolCall], Sequence[ToolResult]]] = []
        self.handlers = Handlers(log, latch, deeds, terms.context)

    def call_all(
        self, calls: Sequence[ToolCall], attempt: int, effects_off: bool
    ) -> Steps[list[ToolResult]]:
        """In order. Once one needs a person the rest don't run, but their questions are put too."""
        results: list[ToolResult] = []
        asking: list[Proposal] = []
        for requested in calls:
            self._latch.check()
            call, result = self._propose(requested, attempt, effects_off)
            if result is None:
                call.deferred = bool(asking)
                result = yield from self._pass(call)
            if result is not None:
                results.append(result)
            elif call.approval is not None and call.approval.state == "open":
                asking.append(call)
                self._deeds.awaited.append(call.approval.id)
        if asking:
            names = ", ".join(dict.fromkeys(call.name for call in asking))
            words = f"A person must approve {names}. Approve or reject, then resume the run."
            raise self._latch.stop(Reason("APPROVAL_REQUIRED", words))
        return results

    def close(self) -> None:
        self.handlers.close()
        for owner in list(self._locks):
            self._unlock(owner)

    def _propose(
        self, requested: ToolCall, attempt: int, effects_off: bool
    ) -> tuple[Proposal, ToolResult | None]:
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
        within = enclosing_call(self._log)
        with self._latch.lock:
            recorded = self._recorded.take(attempt, within, as_proposed) if self._recorded else None
            self._numbered += recorded is None
            number = recorded.number if recorded else self._numbered
        call = Proposal(
            number, attempt, within, name, args, as_proposed, tool, recorded is not None
        )
        if recorded is not None:
            if recorded.result is not None:
                return call, recorded.result
            call.approval = self._deeds.approvals.get(recorded.approval_id or "")
        return call, self._screen(call, fault, effects_off)

    def _screen(self, call: Proposal, fault: str | None, effects_off: bool) -> ToolResult | None:
        tool, identity = call.tool, self._terms.identity
        if tool is None or tool.name not in self._terms.grant:
            return self._deny(call, "grant", "This run was not granted that tool.")
        if effects_off and self._terms.has_effects(tool):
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

    def _identify(self, tool: Tool, call: Proposal) -> None:
        """Raises `InvalidArguments`."""
        call.arguments = read_arguments(tool, call.args, self._terms.policy.key_of(tool))
        call.args = call.arguments.values
        if self._terms.has_effects(tool):
            call.guard = guard_of(call.arguments, self._terms)

    def _pass(self, call: Proposal) -> Steps[ToolResult | None]:
        """The call's result, or `None` if it must wait for a person."""
        tool, recorded = self._terms.grant[call.name], self._recorded
        has_effects = self._terms.has_effects(tool)
        if has_effects and recorded and not call.on_record:
            # It may be an effect that is already done, with arguments that have drifted.
            what = f"called {tool.name} with other arguments than those"
            yield from await_replay(self._latch, lambda: not recorded.has_effect_like(call), what)
        here = Enclosure(current_enclosure.get(), self._log, self._deeds, -len(self._log.entries))
        token = current_enclosure.set(here)
        try:
            for asks in range(_MOST_ASKS + 1):
                if not has_effects:
                    result = yield from self._decide(tool, call, here)
                elif call.deferred:
                    result = self._repeats(tool, call, here)
                    result = result or (yield from self._decide(tool, call, here))
                else:
                    result = yield from self._under_locks(tool, call, here)
                if result is not None or call.approval is None or self._host.approver is None:
                    return result
                if asks < _MOST_ASKS:
                    self._latch.commit(self._log)  # a person may take long, and the reply is paid
                    yield from ask_approver(self._log, call.approval, self._host.approver)
        finally:
            with suppress(ValueError):  # an abandoned coroutine is closed in another context
                current_enclosure.reset(token)
        return self._deny(call, "approval", "The facts kept changing while it was being approved.")

    def _under_locks(self, tool: Tool, call: Proposal, here: Enclosure) -> Steps[ToolResult | None]:
        entry, journal = self._terms.policy.entry_for(tool.name), self._host.journal
        name = call.arguments.key or (tool.name if entry and entry.reads_facts else None)
        turn, wait_until = self._deeds.turn, self._latch.wait_until

        def take_turn() -> bool:
            nonlocal turn
            outer = here.outer_holdings()
            turn = outer[0].turn if outer else self._deeds.turn
            return turn.acquire(False)

        busy = "Another call on the same thing is taking too long. Nothing was done."
        # Never the same twice: work that a run left behind must not unlock for its successor.
        owner = f"{self._log.run_id}.e{call.number}.{os.urandom(8).hex()}"
        if not (yield from wait_until(take_turn, LOCK_WAIT_SECONDS)):
            return self._deny(call, "lock", busy)
        try:
            if name is not None and all(h.lock != (journal, name) for h in here.outer_holdings()):
                self._locks[owner] = name
                if not (yield from wait_until(lambda: self._lock(name, owner), LOCK_WAIT_SECONDS)):
                    return self._deny(call, "lock", busy)
            holding = here.holding = Holding(call, (journal, name))
            result = self._repeats(tool, call, here) or (yield from self._decide(tool, call, here))
            # A call that the handler left running still relies on this turn and this lock.
            yield from wait_until(lambda: holding.turn.acquire(False), LOCK_WAIT_SECONDS)
            return result
        finally:
            here.holding = None
            try:
                self._unlock(owner)
            finally:
                turn.release()

    def _lock(self, name: str, owner: str) -> bool:
        with self._latch.lock:  # a door that has closed would never let it go
            self._latch.check()
            return self._host.journal.lock(name, owner)

    def _unlock(self, owner: str) -> None:
        if (name := self._locks.pop(owner, None)) is not None:
            self._host.journal.unlock(name, owner)

    def _repeats(self, tool: Tool, call: Proposal, here: Enclosure) -> ToolResult | None:
        self._latch.check()
        obstacle = obstacle_to(call, tool, self._terms, here, self._blocker)
        if obstacle is None:
            return None
        check, words, earlier, more = obstacle
        decision = Decision(
            "deny", call.name, [f"gate:{check}"], [words, more] if more else [words]
        )
        if earlier is None:
            return self._refuse(call, decision, words)
        told = {"text": f"{words} Its earlier result: {earlier['text']}", "is_error": False}
        told["earlier"] = {"text": earlier["text"], "is_json": earlier.get("is_json")}
        self._record(call, decision, told)
        return result_of(told, ran=False)

    def _blocker(self, guard: str) -> str | None:
        return self._host.journal.blocker(guard)

    def _by_the_rules(self, call: Proposal) -> Decision:
        terms = self._terms
        decision = terms.policy.decide(
            call.name,
            call.rule_args,
            call.facts,
            identity=terms.identity,
            context=terms.context,
            earlier=self._deeds.tally,
        )
        return in_doubt(decision, call.doubts) if call.doubts else decision

    def _decide(self, tool: Tool, call: Proposal, here: Enclosure) -> Steps[ToolResult | None]:
        has_effects = self._terms.has_effects(tool)
        if refusal := self._unapproved(call):
            return refusal
        if self._host.facts is not None and (failure := (yield from self._look_up_facts(call))):
            return failure
        with self._latch.lock:  # parallel reads must each see the others in the tally
            self._latch.check()
            if refusal := self._unapproved(call):  # the look-up may have taken a while
                return refusal
            decision = self._by_the_rules(call)
            if decision.action == "deny":
                return self._refuse(call, decision)
            if decision.action == "ask" and not _is_approved(call, decision, has_effects):
                self._ask(call, decision)
                return None
            if call.deferred:
                self._defer(call)
                return None
            decision.action = "allow"
            self._record(call, decision)
            if not has_effects:
                self._deeds.tally.add(tool.name, call.rule_args)
        here.number = call.number
        return (yield from (self.handlers.act if has_effects else self.handlers.read)(tool, call))

    def _unapproved(self, call: Proposal) -> ToolResult | None:
        """A denial, if a person has said no or the time for a yes has passed."""
        if (approval := call.approval) is not None:
            catch_up(self._log, approval)
            if approval.state == "rejected":
                self._deeds.refused.add(call.signature)
        if call.signature in self._deeds.refused:
            note = f": {approval.note}" if approval and approval.note else "."
            return self._deny(call, "rejected", f"This call was rejected{note}")
        if approval is not None and approval.expired:
            return self._deny(call, "expired", "Its approval expired before it could be used.")
        return None

    def _look_up_facts(self, call: Proposal) -> Steps[ToolResult | None]:
        assert self._host.facts is not None
        context = self._terms.context
        extra = {"context": private_copy(context)} if self._host.facts_take_context else None
        try:
            facts = yield Call(self._host.facts, (call.name, private_copy(call.args)), extra)
            if not isinstance(facts, Mapping | None):
                raise TypeError(f"facts must be a mapping, not {type(facts).__name__}")
            call.facts = private_copy(dict(facts or {}))
        except RunStopped:
            raise
        except Exception as error:
            call.facts = {"error": repr(error)}
            return self._deny(call, "facts", f"The fact look-up raised {type(error).__name__}.")
        return None

    def _ask(self, call: Proposal, decision: Decision) -> None:
        approval = call.approval
        if approval and approval.state == "open" and approval.rule_ids == decision.rule_ids:
            return  # still waiting for the same answer
        content = call.shown() | {
            "facts": call.facts,
            "reasons": decision.reasons,
            "signature": call.signature,
        }
        seconds = self._terms.policy.approval_ttl_seconds
        call.approval = request_approval(self._log, call.name, decision.rule_ids, content, seconds)
        self._record(call, decision)

    def _defer(self, call: Proposal) -> None:
        """Keep the place of a call that could run, but for an earlier one that waits."""
        call.approval = None
        if not call.on_record:
            data = {"call": call.number, "attempt": call.attempt, "within": call.within}
            read = {"name": call.name, "facts": call.facts} | call.shown()
            self._log.add("tool_deferred", data, read | {"proposal": call.as_proposed})

    def _deny(self, call: Proposal, check: str, words: str) -> ToolResult:
        return self._refuse(call, Decision("deny", call.name, [f"gate:{check}"], [words]))

    def _refuse(self, call: Proposal, decision: Decision, words: str = "") -> ToolResult:
        text = f"Denied, and not run. {words or ' '.join(decision.reasons)}"
        self._record(call, decision, {"text": text, "is_error": True})
        return ToolResult(text, is_error=True)

    def _record(self, call: Proposal, decision: Decision, told: Data | None = None) -> None:
        data = {
            "call": call.number,
            "attempt": call.attempt,
            "within": call.within,
            # A name that the model made up is the model's text, so it goes with the content.
            "tool": call.name if call.tool else "(unknown)",
            "action": decision.action,
            "rule_ids": decision.rule_ids,
            "approval": call.approval and call.approval.id,
            "approved_by": decision.approved_by,
        }
        content = {
            "name": call.name,
            **call.shown(),
            "proposal": call.as_proposed,
            "facts": call.facts,
            "reasons": decision.reasons,
        }
        if told and not call.deferred:  # what the earlier call does may yet change the answer
            content |= told
        self._log.size += len(call.as_proposed)
        self._log.add("tool_decided", data, content)


def _is_approved(call: Proposal, decision: Decision, has_effects: bool) -> bool:
    """An approval covers only the rules that the person was shown.

    A read that was cut short, as when its nested run went pending, is still the same one use.
    """
    approval = call.approval
    if approval is None or not {*decision.rule_ids} <= {*approval.rule_ids}:
        return False
    if approval.state == "approved" or (approval.state == "used" and not has_effects):
        decision.approved_by = approval.by
        return True
    return False


def _sketch_of(args: object) -> str:
    try:
        return encodable(reprlib.repr(args))
    except ValueError:  # a whole number with more digits than Python will print
        return "(too large to show)"
