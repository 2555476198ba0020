"""What the console and the API do to runs: submit, answer and resume."""

import os
import threading
from collections import OrderedDict
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import agentintentframe as aif
from agentintentframe import records
from agentintentframe.storage import RunLog
from agentintentframe_cli.recorded import layered, outermost, unmet_needs

from ._errors import Refusal, logger
from ._tokens import Caller
from ._workers import Workers

_MOST_NOTES = 1000


class Job(NamedTuple):
    """Until it `has_begun`, the outermost run `run_id` may not exist, or be other work's."""

    run_id: str
    done: Future[None]
    has_begun: Callable[[], bool] = lambda: True


@dataclass
class _StartListener:
    """Telemetry that notes a run's first event, and passes every one on to the app's."""

    run_id: str
    apps: aif.Telemetry | None
    has_begun: bool = False

    def emit(self, event: aif.Event) -> None:
        self.has_begun |= event.run_id == self.run_id
        if self.apps is not None:
            self.apps.emit(event)


class RunService:
    """Submits, answers and resumes runs, for callers whose roles allow it.

    Its methods block, and raise `Refusal`.
    """

    def __init__(self, runtime: aif.FrameRuntime) -> None:
        self.runtime, self.journal, self.workers = runtime, runtime.journal, Workers()
        # An app's own approver must not answer what another runtime left for a person.
        self._resumer = runtime.replace(approver=None)
        self._resolving, self._noting = threading.Lock(), threading.Lock()
        self._notes: OrderedDict[str, str] = OrderedDict()

    def log_of(self, caller: Caller, run_id: str) -> RunLog:
        """To a submitter, another's run is no different from one that doesn't exist."""
        if run_id.startswith(caller.run_prefix):
            with suppress(aif.RunStateError):
                return self.journal.require(run_id)
        raise Refusal("NOT_FOUND", "There is no such run. Check the id.")

    def why_left(self, run_id: str) -> str | None:
        """Why the last try at resuming it here did not go on with it."""
        return self._notes.get(run_id)

    def submit(
        self,
        caller: Caller,
        frame: aif.RequestFrame,
        artifacts: Mapping[str, str],
        context: Mapping[str, Any],
        key: str | None,
    ) -> Job:
        require_role(caller, "submitter")
        _require_entitled(caller, frame, context)
        if artifacts.keys() - {artifact.id for artifact in frame.artifacts}:
            words = "An artifact would be unused. Give each under an id that the frame names."
            raise Refusal("INVALID_REQUEST", words)
        files = {name: text.encode("utf-8", "surrogatepass") for name, text in artifacts.items()}
        run_id = caller.run_prefix + (key or os.urandom(16).hex())
        listener = _StartListener(run_id, self.runtime.telemetry)
        runtime = self.runtime.replace(
            artifacts=layered(files, self.runtime.options["artifacts"]),
            telemetry=listener,
        )
        done = self.workers.start(run_id, lambda: _execute(runtime, frame, context, run_id))
        return Job(run_id, done, lambda: listener.has_begun)

    def approve(self, caller: Caller, approval_id: str) -> Job:
        return self._answer(caller, approval_id, self.runtime.approve)

    def reject(self, caller: Caller, approval_id: str, reason: str) -> Job:
        if not reason.strip():
            raise Refusal("INVALID_REQUEST", "Give a reason. The model is told it.")
        return self._answer(caller, approval_id, self.runtime.reject, reason=reason.strip())

    def resolve(
        self, caller: Caller, effect_id: str, happened: bool, result: str | None, tries: int
    ) -> Job:
        """A call that is made again keeps its effect's id, so `tries` says which try is meant.

        Without it, a second "did not happen" would settle a try that nobody had looked into.
        """
        if result is not None and not happened:
            raise Refusal("INVALID_REQUEST", "A call that did not happen has no result.")
        log = self._asker(caller, effect_id, "effect")
        try:
            with self.journal.amending(log), self._resolving:
                if tries != (made := tries_of(log, effect_id)):
                    words = f"That answer is about try {tries}, and the call is at try {made}."
                    raise Refusal("ALREADY_ANSWERED", f"{words} Look at it again.")
                self.runtime.resolve(effect_id, happened=happened, by=caller.name, result=result)
        except aif.RunStateError as error:
            raise _too_late(log, "effect", effect_id, error) from None
        return self.resume(caller, log.run_id)

    def resume(self, caller: Caller, run_id: str) -> Job:
        require_role(caller, "approver")
        with suppress(aif.RunStateError):  # its parent is in another journal, as resuming will say
            run_id = outermost(self.journal, self.log_of(caller, run_id).run_id)
        return Job(run_id, self.workers.resume(run_id, lambda: self._go_on(run_id)))

    def cancel(self, caller: Caller, run_id: str) -> Job:
        require_role(caller, "approver")
        try:
            self.runtime.cancel(self.log_of(caller, run_id).run_id, by=caller.name)
        except aif.RunStateError as error:
            raise Refusal("WRONG_STATE", str(error)) from None
        return self.resume(caller, run_id)  # which only reports how it ended

    def _answer(
        self, caller: Caller, item_id: str, record: Callable[..., None], **said: str
    ) -> Job:
        log = self._asker(caller, item_id, "approval")
        try:
            record(item_id, by=caller.name, **said)
        except aif.RunStateError as error:
            raise _too_late(log, "approval", item_id, error) from None
        return self.resume(caller, log.run_id)

    def _asker(self, caller: Caller, item_id: str, kind: str) -> RunLog:
        require_role(caller, "approver")
        log = self.log_of(caller, item_id.rpartition(".")[0])
        if item_id not in (log.state.approvals if kind == "approval" else log.state.effects):
            raise Refusal("NOT_FOUND", f"The run has no such {kind}. Take an id from the inbox.")
        return log

    def _go_on(self, run_id: str) -> None:
        note = None
        try:
            if not (log := self.journal.require(run_id)).state.is_final:
                if needs := unmet_needs(self._resumer, run_id):
                    whose = log.start.resumed_by
                    note = f"The run is resumed by {whose}." if whose else _belongs_elsewhere(needs)
                else:
                    self._resumer.resume(run_id)
        except (aif.RunStateError, aif.ConfigError) as error:
            note = str(error)
        except (Exception, SystemExit) as error:
            note = _logged(run_id, error)
        with self._noting:
            self._notes.pop(run_id, None)
            if note is not None:
                self._notes[run_id] = note
                if len(self._notes) > _MOST_NOTES:
                    self._notes.popitem(last=False)


def require_role(caller: Caller, *roles: str) -> None:
    if caller.role not in roles:
        words = f"This takes the role {' or '.join(roles)}, and the token's is {caller.role}."
        raise Refusal("FORBIDDEN", words)


def tries_of(log: RunLog, effect_id: str) -> int:
    effect = log.state.effects.get(effect_id)
    return effect.tries if effect else 0


def _execute(
    runtime: aif.FrameRuntime, frame: aif.RequestFrame, context: Mapping[str, Any], run_id: str
) -> None:
    try:
        earlier = runtime.journal.find(run_id)
        unfinished = earlier is not None and earlier.records and not earlier.state.is_final
        needs = unmet_needs(runtime, run_id) if unfinished else []
        outcome = None if needs else runtime.execute(frame, context=context, run_id=run_id)
    except aif.ConfigError as error:
        raise Refusal("INVALID_REQUEST", str(error)) from None
    except aif.RunStateError as error:
        raise Refusal("WRONG_STATE", str(error)) from None
    except (Exception, SystemExit) as error:
        words = _logged(run_id, error)  # here, since the caller may have stopped waiting
        is_journals = isinstance(error, aif.JournalError)
        raise Refusal("JOURNAL_UNAVAILABLE" if is_journals else "INTERNAL_ERROR", words) from None
    if outcome is None:
        raise Refusal("OTHER_RUNTIME", _belongs_elsewhere(needs))
    if outcome.run_id != run_id and outcome.codes != ["RUN_ID_CONFLICT"]:
        raise Refusal("WRONG_STATE", "Its artifacts could not be read. Send it again, unchanged.")
    if outcome.run_id != run_id:
        words = "That key belongs to a run of other work, or to an erased one. Use a new key."
        raise Refusal("KEY_REUSED", words)


def _logged(run_id: str, error: BaseException) -> str:
    """Only the journal's own text is known to hold no content and no key."""
    kind = type(error).__name__
    logger.error("%r stopped: %s", run_id, error if isinstance(error, aif.JournalError) else kind)
    return f"The run {run_id!r} was stopped by {kind}. What is on record will not be repeated."


def _require_entitled(caller: Caller, frame: aif.RequestFrame, context: Mapping[str, Any]) -> None:
    """The policy trusts a capability's name and the context, so the operator hands them out."""
    if caller.capabilities is not None and frame.capability not in caller.capabilities:
        allowed = ", ".join(sorted(caller.capabilities)) or "none"
        raise Refusal("FORBIDDEN", f"This token may submit only these capabilities: {allowed}.")
    if context.keys() - caller.context:
        allowed = ", ".join(sorted(caller.context)) or "none"
        words = f"This token may set only these context keys: {allowed}. Its operator can add more."
        raise Refusal("FORBIDDEN", words)


def _belongs_elsewhere(needs: list[str]) -> str:
    return (
        f"This server left the run as it was, since it needs {'; '.join(needs)}. Resume it where "
        "it began, or serve it with the same --app and flags."
    )


def _too_late(log: RunLog, kind: str, item_id: str, error: aif.RunStateError) -> Refusal:
    if kind == "approval" and (approval := log.state.approvals.get(item_id)):
        if (answer := approval.answer) is not None:
            verdict = "approved" if answer.approved else "rejected"
            return Refusal("ALREADY_ANSWERED", f"It was already {verdict} by {answer.by}.")
        if approval.has_expired:
            return Refusal("EXPIRED", "The approval has expired. Resume the run to end it.")
    effect = log.state.effects.get(item_id) if kind == "effect" else None
    if effect and isinstance(effect.record, records.EffectSettled):
        by = effect.record.by or "the tool's own result"
        return Refusal("ALREADY_ANSWERED", f"It was already resolved by {by}.")
    return Refusal("WRONG_STATE", str(error))
