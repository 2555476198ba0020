"""The record of a side effect, from its intent to its result.

These always hold:

- The intent is on record, and committed, before the effect can begin.
- From then until a result or a `ToolError` is recorded, the effect is unknown, whatever became of
  the process. An unknown effect stops its run and every run around it, and blocks its guard.
- A result that comes late is still recorded. If a person has answered first, it never takes back
  their word that the effect happened.
"""

from __future__ import annotations

import threading
from contextlib import suppress
from dataclasses import replace
from typing import Any

from .._codes import Reason
from .._errors import JournalError, RunStateError, ToolError, ToolFailed
from .._interrupts import uninterrupted
from .._journal import contents, records
from .._journal.log import FAILED, RunLog
from .._models.messages import ToolResult
from .._tools.tool import RelayedToolError
from .proposed_call import ProposedCall
from .results import result_of, take_result
from .scope import RunScope


def unknown_effect(tool_name: str) -> Reason:
    return Reason(
        "EFFECT_UNKNOWN",
        f"A call to {tool_name} did not finish, so it may or may not have happened. Find out, "
        "tell runtime.resolve(effect.id, happened=...), and resume the run.",
    )


def effect_id_of(log: RunLog, call: ProposedCall) -> str:
    return f"{log.run_id}.e{call.number}"


def late_result(log: RunLog, call: ProposedCall) -> ToolResult | None:
    """The result of an earlier try that has come in since this pass read the record."""
    effect = log.state.effects.get(effect_id_of(log, call)) if call.on_record else None
    if effect is None or effect.status not in ("done", "failed"):
        return None
    return result_of(effect.record.content, ran=True)


class RunningEffect:
    """One try at a side effect. It stays in `in_flight` until it is settled or given up."""

    def __init__(self, scope: RunScope, call: ProposedCall, in_flight: set[RunningEffect]) -> None:
        """Record the intent. The caller holds the latch's lock and the log's."""
        self._log, self._latch, self._call, self._in_flight = (
            scope.log,
            scope.latch,
            call,
            in_flight,
        )
        self._id, self._place = effect_id_of(scope.log, call), len(scope.log.records)
        self._start = start_of(scope.log, call)
        scope.log.append(self._start)
        self._try = scope.log.state.effects[self._id].tries
        in_flight.add(self)

    def settle(self, value: Any, error: BaseException | None) -> ToolResult | None:
        """Record what the handler gave. Returns `None` if that leaves the effect unknown."""
        log, call, content = self._log, self._call, self._call.intent()
        result = take_result(content, value, error)
        failed = isinstance(error, ToolFailed)
        happened = error is None or failed
        did_nothing = isinstance(error, ToolError) and not isinstance(error, RelayedToolError)
        with log.journal.amending(log), self._latch.lock, log.lock, uninterrupted():
            if happened or did_nothing:
                self._record(settlement_of(self._start, content, happened, failed=failed))
            elif self in self._in_flight:
                self.give_up(error)
            if happened and call.failed_effect:  # a person has looked into that one
                log.journal.unblock(log, FAILED + call.guard, call.failed_effect)
        return result if happened or did_nothing else None

    def settle_late(self, work: Any) -> None:
        """For the future of a handler that was abandoned, once that is done."""
        if not work.cancelled():
            outcome = None if work.exception() else work.result(), work.exception()
            if self._log.journal.durable:  # this may be the event loop's thread
                threading.Thread(target=self._settle_quietly, args=outcome).start()
            else:
                self.settle(*outcome)

    def withdraw(self) -> None:
        """It never began. With no text on record, it is decided afresh if the run goes on."""
        with self._latch.lock, self._log.lock:
            self._record(settlement_of(self._start, self._call.intent(), happened=False))

    def give_up(self, error: BaseException | None) -> None:
        """Stop every enclosing run too: whoever cancelled the call might otherwise carry on."""
        self._in_flight.discard(self)
        for latch in self._latch.lineage():
            latch.stop(unknown_effect(self._call.name))
        try:
            self._log.journal.block(self._log, self._call.guard, self._id)
        finally:  # without this record, nobody could resolve it
            self._log.append(
                records.EffectUnknown(
                    effect=self._id,
                    tool=self._call.name,
                    error=None if error is None else type(error).__name__,
                    content=contents.Detail(error=None if error is None else repr(error)),
                )
            )

    def _settle_quietly(self, value: Any, error: BaseException | None) -> None:
        with suppress(JournalError, RunStateError):  # it stays unknown, for a person to resolve
            self.settle(value, error)

    def _record(self, result: records.EffectSettled) -> None:
        """A person may have resolved the effect meanwhile, and the run may have acted on that."""
        self._in_flight.discard(self)
        effect = self._log.state.effects[self._id]
        if self._log.state.is_erased:
            result.content = None
        was_run_again = effect.tries > self._try
        if effect.is_open and not was_run_again:
            _settle(self._log, result)
        elif not result.happened or not (was_run_again or effect.status == "undone"):
            same = {name: getattr(result, name) for name in _OF_A_RESULT}
            self._log.append(records.EffectReported(**same))
        elif was_run_again:  # on the person's word, so there are two, and the record says so
            _settle(self._log, replace(result, effect=f"{self._id}-{self._place}", call=None))
        else:
            _settle(self._log, result)


_OF_A_RESULT = ("effect", "call", "attempt", "tool", "happened", "failed", "content")


def start_of(log: RunLog, call: ProposedCall) -> records.EffectStarted:
    return records.EffectStarted(
        effect=effect_id_of(log, call),
        call=call.number,
        attempt=call.attempt,
        tool=call.name,
        handed_over=call.handed_over,
        content=call.intent(),
    )


def settlement_of(
    start: records.EffectStarted,
    content: contents.Call | None,
    happened: bool,
    failed: bool = False,
    by: str | None = None,
) -> records.EffectSettled:
    return records.EffectSettled(
        effect=start.effect,
        call=start.call,
        attempt=start.attempt,
        tool=start.tool,
        happened=happened,
        failed=failed,
        by=by,
        content=content,
    )


def resolve_effect(log: RunLog, effect_id: str, happened: bool, by: str, result: Any) -> None:
    """Settle an unknown effect on a person's word. Raises `RunStateError`."""
    with log.journal.amending(log), log.lock:
        effect = log.state.effects.get(effect_id)
        if effect is None or effect.status != "unknown":
            raise RunStateError(
                f"{effect_id!r} is not an unknown effect: it is settled, still running, or no "
                "effect at all. Resume the run to see where it stands."
            )
        start = effect.record
        assert isinstance(start, records.EffectStarted)
        # An erased run stays without content. With no text, a call is decided afresh on resume.
        content = start.content and replace(start.content)
        if content is not None and happened:
            take_result(content, "Done." if result is None else result, None)
        _settle(log, settlement_of(start, content, happened, by=by))


def _settle(log: RunLog, result: records.EffectSettled) -> None:
    content = result.content
    guard = (content and content.guard) or ""
    log.size += len((content and content.text) or "")
    log.append(result)
    log.journal.unblock(log, guard, result.effect)
    if result.failed and guard:
        log.journal.block(log, FAILED + guard, result.effect)
