"""A run's tool calls as checks see them, read from its record."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

from .._checks.check import CallRecord
from .._copies import private_copy
from .._tools.arguments import InvalidArguments, parse_arguments
from .._tools.tool import plain_name
from . import contents, records
from .log import RunLog
from .state import EffectState, RunState, ToolCallState

_WATCHED = "_Observed"  # the executor of a `Watch`


class CallsOnRecord(Sequence[CallRecord]):
    """The calls of a run and of those nested in it, up to the end of an attempt.

    A resumed run's record goes further than its replay has come, hence the attempt. `events` stops
    at a place in the record. Nothing is read until a check asks.
    """

    def __init__(self, log: RunLog, attempt: int, events: int | None = None) -> None:
        self._place = log, attempt, events

    @cached_property
    def _calls(self) -> list[CallRecord]:
        return _calls_of(*self._place)

    def __getitem__(self, index: Any) -> Any:
        return self._calls[index]

    def __iter__(self) -> Iterator[CallRecord]:
        return iter(self._calls)

    def __len__(self) -> int:
        return len(self._calls)

    def __repr__(self) -> str:
        return repr(self._calls)


def _calls_of(log: RunLog, attempt: float, events: int | None) -> list[CallRecord]:
    state, calls = log.state, list[CallRecord]()
    if events is not None:
        state = RunState()
        for record in log.records[:events]:
            state.apply(record)
    for item in list(state.activity):
        match item:
            case records.NestedRun() if item.attempt <= attempt:
                calls += _calls_of(log.children[item.nested_run_id], float("inf"), None)
            case records.CallsRecalled(content=contents.Recalled(calls=made)):
                calls += [_record(call.tool, call, completed=not call.failed) for call in made]
            case ToolCallState(latest=records.ToolDecided(content=contents.Proposal() as proposal)):
                if item.first.attempt <= attempt:
                    calls.append(
                        _outcome_of(item.outcome) or _record(proposal.name, proposal, False)
                    )
            case EffectState(record=records.EffectSettled(call=None) as twice):  # it ran twice
                calls += filter(None, [_outcome_of(twice) if twice.attempt <= attempt else None])
    if state.start is not None and state.start.executor == _WATCHED:
        return _with_results_shown(calls, state)
    return calls


def _outcome_of(record: records.ToolReturned | records.EffectSettled | None) -> CallRecord | None:
    if record is None or record.content is None:
        return None
    if isinstance(record, records.ToolReturned):
        return _record(record.tool, record.content, not record.error)
    return _record(record.tool, record.content, record.happened and not record.failed)


def _with_results_shown(calls: list[CallRecord], state: RunState) -> list[CallRecord]:
    """An application that is only watched runs its tools itself. Their results are on record all
    the same, in the requests that showed them to the model."""
    asked: dict[str, dict[str, Any]] = {}
    shown: dict[str, dict[tuple[str, str], CallRecord]] = {}  # a request may repeat earlier turns
    for sent in state.booked_calls:
        for turn in sent.content.request.get("messages", ()) if sent.content else ():
            asked |= {call["id"]: call for call in turn.get("tool_calls", ())}
            if call := asked.pop(turn.get("tool_call_id", ""), None):
                with suppress(InvalidArguments):
                    args, completed = parse_arguments(call["args"]), not turn.get("is_error")
                    seen = CallRecord(call["name"], args, completed, turn["content"])
                    shown.setdefault(plain_name(seen.tool), {})[call["id"], seen.result] = seen
    filled = []
    for made in reversed(calls):  # the conversation may begin with earlier runs' calls
        same = shown.get(plain_name(made.tool)) if made.completed else None
        filled.append(replace(same.popitem()[1], tool=made.tool) if same else made)
    return filled[::-1]


def _record(tool: str, call: contents.Call, completed: bool) -> CallRecord:
    args = call.args if isinstance(call.args, dict) else {}
    return CallRecord(tool, private_copy(args), completed, call.text or "")
