"""A call as a session knows it: what makes it the same as another, and what became of it."""

from __future__ import annotations

import hashlib
import json
import math
from dataclasses import dataclass
from typing import Any, Literal

import agentintentframe as aif
from agentintentframe import records
from agentintentframe.storage import RunLog, compared_as

from ._totals import number_in


@dataclass(frozen=True)
class Call:
    """`signature` is equal for identical calls, and `target` for those with the same key.

    A session keeps a call for long, so of its arguments only the `numbers` stay, for the totals.
    """

    tool: aif.Tool
    numbers: dict[str, Any]
    signature: str
    target: str | None

    @classmethod
    def of(cls, tool: aif.Tool, arguments: str, policy: aif.OrgPolicy) -> Call:
        """Arguments are compared as the gate compares them. It will deny any that are invalid."""
        read = compared_as(tool, arguments, policy)
        if read is None:
            return cls(tool, {}, digest([tool.name, arguments]), None)
        numbers = {name: v for name, v in read.values.items() if number_in(v) is not None}
        target = None if read.key is None else digest([tool.name, read.key])
        return cls(tool, numbers, digest(read.signature), target)


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


@dataclass
class Record:
    """One run of a session.

    `item_id` is the approval or the unknown effect, and `expires_at` when that stops mattering.
    `answer` is `None` unless the run was fulfilled, so text that failed a check is never in it.
    """

    run_id: str
    call: Call
    ended: bool
    updated_at: float
    state: Literal["idle", "waiting", "rejected", "unknown", "read", "failed", "done"] = "idle"
    acted_at: float = 0.0  # when its effect was reported or, until then, when it began
    answer: str | None = None
    item_id: str = ""
    expires_at: float = math.inf

    @classmethod
    def of(cls, log: RunLog, call: Call) -> Record:
        record = cls(log.run_id, call, log.state.has_ended, log.state.updated_at)
        for event in list(log.records):
            match event:
                case records.ApprovalRequested():
                    record.state, record.item_id = "waiting", event.approval
                    record.expires_at = event.expires_at
                case records.ApprovalAnswered(approved=False):
                    record.state = "rejected"
                case records.EffectStarted():
                    record.state, record.item_id = "unknown", event.effect
                    record.expires_at, record.acted_at = math.inf, event.at
                case records.EffectSettled(happened=True):
                    record.state = "failed" if event.failed else "done"
                case records.EffectSettled():
                    record.state, record.acted_at = "idle", 0.0
                case records.Handoff() if record.acted_at:
                    record.acted_at = event.at
                case records.ToolReturned():
                    record.state = "read"
        record.ended &= record.state != "unknown"  # a cancelled run's effect may yet be resolved
        if record.ended and record.state == "waiting":  # it expired, or a deny beat it
            record.state = "idle"
        if record.state in ("done", "rejected"):
            record.answer = log.state.answer.answer if log.state.answer else None
        return record

    @property
    def counts(self) -> bool:
        """Whether it is in the totals. An effect that may have happened is."""
        return self.state in ("done", "unknown", "failed", "read")
