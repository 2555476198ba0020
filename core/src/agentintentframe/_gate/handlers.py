"""Run a handler that has been allowed, and record what came of it.

For a side effect the intent is on record before the handler starts. From then until a result or a
`ToolError` is recorded, the effect is unknown, whatever became of the process.
"""

from __future__ import annotations

import threading
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from .._bounds import MAX_REPLY_CHARS
from .._codes import Reason
from .._errors import JournalError, RunStateError, ToolError, ToolFailed
from .._interrupts import uninterrupted
from .._journal.journal import FAILED
from .._journal.log import Data, RunLog, private_copy
from .._journal.summary import Effect, Summary
from .._models.messages import ToolResult
from .._steps import Call, Irrevocable, Steps, Twins
from .._tokens import encodable
from .._tools.tool import RelayedToolError, Tool
from .deeds import Deeds, Proposal
from .latch import Latch
from .recorded import result_of
from .sizing import json_text


class Handlers:
    def __init__(self, log: RunLog, latch: Latch, deeds: Deeds, context: Mapping[str, Any]) -> None:
        self._log = log
        self._latch = latch
        self._deeds = deeds
        self._context = context
        self._in_flight: dict[str, Proposal] = {}

    def read(self, tool: Tool, call: Proposal) -> Steps[ToolResult]:
        self._latch.commit(self._log)
        value, error = None, None
        try:
            value = yield Call(handler_of(tool, call), (), self.arguments(tool, call))
        except Exception as raised:
            error = raised
        if error is not None or self._latch.reason is not None:
            self._latch.check()  # a nested run may be pending, and then this call is not over
        result, content = outcome_of_call(value, error)
        data = {"call": call.number, "attempt": call.attempt, "tool": tool.name}
        self._log.size += len(result.text)
        self._log.add("tool_result", data | {"error": result.is_error}, content | call.shown())
        return result

    def act(self, tool: Tool, call: Proposal) -> Steps[ToolResult]:
        log, effect_id = self._log, f"{self._log.run_id}.e{call.number}"
        data = {"effect": effect_id, "call": call.number, "attempt": call.attempt}
        data["tool"] = tool.name
        intent = call.intent()
        arguments = self.arguments(tool, call)

        def settle(value: Any, error: BaseException | None) -> ToolResult | None:
            result, content = outcome_of_call(value, error)
            failed = isinstance(error, ToolFailed)
            happened = error is None or failed
            known, how = (
                happened or _did_nothing(error),
                data | {"failed": True} if failed else data,
            )
            with log.journal.amending(log), self._latch.lock, log.lock, uninterrupted():
                if self._in_flight.pop(effect_id, None) is None:
                    if known:
                        self._settle_late(start, how, intent | content, happened)
                elif known:
                    self._settle(how, intent | content, happened)
                else:
                    self._give_up(effect_id, call, error)
                if happened and call.failed_effect:  # a person has looked into that one
                    log.journal.unblock(log, FAILED + call.guard, call.failed_effect)
            return result if known else None

        def settle_late(work: Any) -> None:
            if not work.cancelled():
                outcome = None if work.exception() else work.result(), work.exception()
                if log.journal.durable:  # this may be the event loop's thread
                    threading.Thread(target=settle_quietly, args=outcome).start()
                else:
                    settle(*outcome)

        def settle_quietly(value: Any, error: BaseException | None) -> None:
            with suppress(JournalError, RunStateError):  # it stays unknown, for a person to resolve
                settle(value, error)

        with self._latch.lock, log.lock, uninterrupted():
            self._latch.check()
            if call.on_record and (late := self._late_result(effect_id)):
                return late
            start = len(log.entries)
            log.add("effect_started", data, intent)
            self._in_flight[effect_id] = call
        step, value, failure = (
            Irrevocable(handler_of(tool, call), arguments, settle_late),
            None,
            None,
        )
        try:
            self._latch.commit(log)
            value = yield step
        except BaseException as error:
            if not step.begun:  # with no text on record, it is decided afresh if the run goes on
                with self._latch.lock, log.lock:
                    self._in_flight.pop(effect_id, None)
                    self._settle_late(start, data, intent, False)
                raise
            failure = error
        result = settle(value, failure)
        if failure is not None and not isinstance(failure, Exception):
            raise failure
        if result is None:
            raise self._latch.stop(unknown_effect(tool.name))
        return result

    @property
    def busy(self) -> bool:
        return bool(self._in_flight)

    def close(self) -> None:
        """Whatever is still running is unknown, until its result comes late."""
        with self._log.lock:
            while self._in_flight:
                self._give_up(*self._in_flight.popitem(), None)

    def _give_up(self, effect_id: str, call: Proposal, error: BaseException | None) -> None:
        """Stop every enclosing run too: whoever cancelled the call might otherwise carry on."""
        self._deeds.unknown.add(effect_id)
        latch: Latch | None = self._latch
        while latch is not None:
            latch.stop(unknown_effect(call.name))
            latch = latch.parent
        data = {"effect": effect_id, "tool": call.name, "error": error and type(error).__name__}
        try:
            self._log.journal.block(self._log, call.guard, effect_id)
        finally:  # without this event, nobody could resolve it
            self._log.add("effect_unknown", data, {"error": error and repr(error)})

    def _settle(self, data: Data, content: Data, happened: bool) -> None:
        self._deeds.unknown.discard(data["effect"])
        if happened:
            self._deeds.done(data, content)
        _settle(self._log, data, content, happened, None)

    def _settle_late(self, start: int, data: Data, content: Data, happened: bool) -> None:
        """A person may have resolved the effect meanwhile, and the run may have acted on that."""
        since = [e for e in self._log.entries[start:] if e[2].get("effect") == data["effect"]]
        resolution = next((e[2] for e in since if e[1] == "effect_settled"), None)
        if resolution is None:
            self._settle(data, content, happened)
        elif not happened or resolution["happened"]:
            self._log.add("effect_reported", data | {"happened": happened}, content)
        elif sum(e[1] == "effect_started" for e in since) == 1:
            self._settle(data, content, True)
        else:  # it was run again on the person's word, so there are two, and the record says so
            self._settle(
                data | {"effect": f"{data['effect']}-{start}", "call": None}, content, True
            )

    def _late_result(self, effect_id: str) -> ToolResult | None:
        """The result of an earlier try that has come in since this pass read the record."""
        for _, kind, data, content in reversed(self._log.entries):
            if kind == "effect_settled" and data["effect"] == effect_id and data["happened"]:
                assert content is not None
                self._deeds.done(data, content)
                return result_of(content, ran=True)
        return None

    def arguments(self, tool: Tool, call: Proposal) -> dict[str, Any]:
        converted = call.arguments.converted
        arguments = private_copy(call.arguments.given) if converted is None else dict(converted)
        if "context" in tool._host_parameters:
            arguments["context"] = private_copy(self._context)
        if "idempotency_key" in tool._host_parameters:
            import hashlib

            source = f"{self._log.run_id}\n{call.number}\n{call.arguments.spelling}"
            arguments["idempotency_key"] = hashlib.sha256(source.encode()).hexdigest()[:32]
        return arguments


def handler_of(tool: Tool, call: Proposal) -> Twins:
    return tool._twins if call.arguments.converted is None else tool._typed_twins


def unknown_effect(tool_name: str) -> Reason:
    return Reason(
        "EFFECT_UNKNOWN",
        f"A call to {tool_name} did not finish, so it may or may not have happened. Find out, "
        "tell runtime.resolve(effect.id, happened=...), and resume the run.",
    )


def resolve_effect(log: RunLog, effect_id: str, happened: bool, by: str, result: Any) -> None:
    """Settle an unknown effect on a person's word. Raises `RunStateError`."""
    with log.journal.amending(log), log.lock:
        effect: Effect | None = Summary(log).effects.get(effect_id)
        given_up = [e for e in log.entries if e[2].get("effect") == effect_id]
        if effect is None or effect.status != "unknown" or given_up[-1][1] != "effect_unknown":
            raise RunStateError(
                f"{effect_id!r} is not an unknown effect: it is settled, still running, or no "
                "effect at all. Resume the run to see where it stands."
            )
        _, _, data, intent = next(e for e in reversed(given_up) if e[1] == "effect_started")
        if intent is None:  # the run was cancelled and erased, and stays without content
            log.add("effect_settled", data | {"happened": happened, "by": by})
            log.journal.unblock(log, "", effect_id)
            return
        # With no text on record, a call that did not happen is decided afresh on resume.
        said = outcome_of_call("Done." if result is None else result, None)[1] if happened else {}
        _settle(log, data, intent | said, happened, by)


def _settle(log: RunLog, data: Data, content: Data, happened: bool, by: str | None) -> None:
    log.size += len(content.get("text", ""))
    log.add("effect_settled", data | {"happened": happened, "by": by}, content)
    log.journal.unblock(log, content["guard"], data["effect"])
    if data.get("failed"):
        log.journal.block(log, FAILED + content["guard"], data["effect"])


def _did_nothing(error: BaseException | None) -> bool:
    return isinstance(error, ToolError) and not isinstance(error, RelayedToolError)


def outcome_of_call(value: Any, error: BaseException | None) -> tuple[ToolResult, Data]:
    """What the model is told, and what is recorded. Only our own errors' text is passed on."""
    if error is not None:
        told = isinstance(error, ToolError | ToolFailed)
        text = str(error) if told else f"The tool failed with {type(error).__name__}."
        text = encodable(text[:MAX_REPLY_CHARS])
        return ToolResult(text, True, True), {"text": text, "is_error": True, "error": repr(error)}
    is_json = not isinstance(value, str)
    try:
        text = json_text(value) if is_json else encodable(value)
    except Exception:  # the call has happened, however odd its result
        text, is_json = f"Done. The result, a {type(value).__name__}, cannot be shown.", False
    if len(text) > MAX_REPLY_CHARS:
        text, is_json = text[:MAX_REPLY_CHARS] + "\n[The rest of the result was cut.]", False
    content = {"text": text, "is_error": False, "is_json": is_json}
    return ToolResult(text, False, True, value), content
