"""What one caller has done lately, so that many runs keep the promises of one.

A session is named by the host, never by the connection, since a client can always reconnect. It is
read from the journal, under a lock in the journal, so it outlasts a restart and holds between
processes. Nothing here may be used outside `turn()`.
"""

from __future__ import annotations

import heapq
import json
import os
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from itertools import chain, takewhile
from typing import Any, NamedTuple, cast

import agentintentframe as aif

from ._calls import Call, Record, digest
from ._totals import Totals

TURN_WAIT_SECONDS = 30.0
MOST_WAITING = 20
_CLOCK_SKEW_SECONDS = 2.0


class Busy(Exception):
    """Another call kept the turn for too long."""


class Objection(NamedTuple):
    """Why a call is not put to the gate. `run_id` is the earlier run that stands in its way."""

    rule: str
    run_id: str
    words: str


class Session:
    def __init__(
        self,
        runtime: aif.FrameRuntime,
        totals: Totals,
        name: str,
        capability: str,
        identity: aif.Identity,
        context: Mapping[str, Any],
        window_seconds: float,
    ) -> None:
        self._runtime, self._journal, self._totals = runtime, runtime.journal, totals
        self._capability, self._window = capability, window_seconds
        self._context = digest(context)
        caller = digest([name, capability, identity.name, sorted(identity.scopes)])
        # A trace id outlasts erasure, so it has too little of the context's digest to give it away.
        self.trace_id = caller[:30] + self._context[:2]
        self._lock_name = f"mcp {caller} {self._context}"
        self._mutex = threading.Lock()
        self._read_at: float | None = None
        self._records: dict[str, Record] = {}  # by run
        self._open: dict[str, Record] = {}  # those whose runs have not ended
        self._settled: dict[str, Record] = {}  # the latest that was done or rejected, by signature
        self._targets: dict[str, Record] = {}  # the latest that was done, by key
        self._effects: dict[str, float] = {}  # when each run acted
        self._ages: list[tuple[float, str]] = []

    @contextmanager
    def turn(self) -> Iterator[None]:
        """One call at a time, each seeing all before it. Raises `Busy` or `aif.JournalError`."""
        give_up_at, owner = time.monotonic() + TURN_WAIT_SECONDS, os.urandom(16).hex()
        if not self._mutex.acquire(timeout=TURN_WAIT_SECONDS):
            raise Busy
        with ExitStack() as held:
            held.callback(self._mutex.release)
            while not self._journal.lock(self._lock_name, owner):
                if time.monotonic() > give_up_at:
                    raise Busy
                time.sleep(0.02)
            held.callback(self._journal.unlock, self._lock_name, owner)
            self._catch_up()
            yield

    def unfinished(self, call: Call) -> Record | None:
        """The run that a retry of this call goes on with."""
        return next((r for r in self._open.values() if r.call.signature == call.signature), None)

    def may_mean_again(self, call: Call) -> bool:
        """Whether the same call is done, and another side effect has come since."""
        earlier = self._settled.get(call.signature)
        if earlier is None or earlier.state != "done":
            return False
        return any(at > earlier.acted_at for at in reversed(self._effects.values()))

    def objection_to(self, call: Call, own: Record | None) -> Objection | None:
        if own is not None and own.state not in ("idle", "waiting"):
            return None  # its run has only to report
        tool, earlier = call.tool, self._settled.get(call.signature)
        if earlier and earlier.state == "rejected":
            return Objection("rejected", earlier.run_id, earlier.answer or "It was rejected.")
        key = " and ".join(self._runtime.policy.key_of(tool))
        repeats = earlier is not None and not self._runtime.policy.is_repeatable(tool)
        if earlier and repeats and (key or not self.may_mean_again(call)):
            words = "This exact call was already made, and was not run again."
            result = f" Its earlier result: {earlier.answer}" if earlier.answer else ""
            return Objection("repeat", earlier.run_id, words + result)
        used = self._targets.get(call.target or "")
        if used and used.call.signature != call.signature:
            return _denial("key", used, f"{tool.name} has already been run for this {key}.")
        waiting = []
        for other in self._open.values():
            if other is own:
                continue
            related = call.target is not None and other.call.target == call.target
            if other.state == "unknown" and related:
                words = f"An earlier call may have happened. A person must resolve {other.item_id}."
                return _denial("unknown-effect", other, words)
            if other.state == "waiting" and time.time() < other.expires_at and own is None:
                waiting.append(other)
                if related:
                    words = f"Another call for this {key} has the approval {other.item_id} open."
                    return _denial("key", other, f"{words} Retry that call, unchanged.")
        if len(waiting) >= MOST_WAITING:
            words = f"{len(waiting)} calls wait for approval, or for their retry. Finish those."
            return _denial("waiting", waiting[0], words)
        return None

    def read(self, run_id: str) -> None:
        """Take in where a run now stands. One that was erased, or is another's, is left out."""
        log = self._journal.find(run_id)
        started = log.state.request if log else None
        self._forget(run_id)
        if log is None or not started or digest(started.context) != self._context:
            return
        inputs = cast(dict[str, str], started.frame.inputs)
        if tool := self._runtime.tools.get(json.loads(inputs["tool"])):
            self._remember(Record.of(log, Call.of(tool, inputs["arguments"], self._runtime.policy)))

    def _catch_up(self) -> None:
        now = time.time()
        for run_id in [*self._open, *self._new_runs(now)]:
            self.read(run_id)
        self._read_at = now
        while self._ages and self._ages[0][0] < now - self._window:
            self._forget(heapq.heappop(self._ages)[1])
        for record in list(self._open.values()):
            if record.state == "waiting":
                stale = record.expires_at < now
            else:
                stale = record.state != "unknown" and record.updated_at < now - self._window
            if stale:
                self._forget(record.run_id)

    def _new_runs(self, now: float) -> list[str]:
        """Oldest first."""
        journal, capability = self._journal, self._capability
        statuses = []
        if self._read_at is None:  # a call may be run long after it was first made
            since = now - self._window - self._runtime.policy.approval_ttl_seconds
            statuses = ["running", "interrupted", "pending"]
        else:
            since = self._read_at - _CLOCK_SKEW_SECONDS * journal.durable
        # A database is quickest when told where to stop, and a journal in memory when left early.
        recent = journal.runs(capability=capability, since=since if journal.durable else 0.0)
        runs = chain(
            takewhile(lambda run: run.started_at >= since, recent),
            *(journal.runs(capability=capability, status=status) for status in statuses),
        )
        ours = (run for run in runs if run.trace_id == self.trace_id and not run.parent)
        new = {(run.updated_at, run.run_id) for run in ours if run.run_id not in self._records}
        return [run_id for _, run_id in sorted(new)]

    def _remember(self, record: Record) -> None:
        call = record.call
        self._records[record.run_id] = record
        if record.counts:
            self._totals.count(call.tool.name, call.numbers, 1)
        if record.acted_at:
            self._effects[record.run_id] = record.acted_at
        if not record.ended:
            self._open[record.run_id] = record
        else:
            heapq.heappush(self._ages, (record.updated_at, record.run_id))
        if record.state in ("done", "rejected"):
            self._settled[call.signature] = record
        if record.state == "done" and call.target:
            self._targets[call.target] = record

    def _forget(self, run_id: str) -> None:
        if (record := self._records.pop(run_id, None)) is None:
            return
        call = record.call
        self._open.pop(run_id, None)
        self._effects.pop(run_id, None)
        if record.counts:
            self._totals.count(call.tool.name, call.numbers, -1)
        for index, name in ((self._settled, call.signature), (self._targets, call.target or "")):
            if index.get(name) is record:
                del index[name]


def _denial(rule: str, because_of: Record, words: str) -> Objection:
    return Objection(rule, because_of.run_id, f"Denied, and not run. {words}")
