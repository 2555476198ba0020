"""A run's tool calls as checks see them, read from its record."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

from .._checks.check import CallRecord
from .._tools.arguments import InvalidArguments, parse_arguments
from .._tools.tool import plain_name
from .log import Data, Entry, RunLog, private_copy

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
    calls: dict[object, CallRecord] = {}  # in the order in which they were first decided
    reached = 1  # the attempt, for events that don't name theirs
    for number, (_, kind, data, content) in enumerate(log.entries[:events]):
        reached = data.get("attempt") or reached
        if reached > attempt:
            continue
        if kind == "nested_run":
            inner = _calls_of(log.children[data["nested_run_id"]], float("inf"), None)
            calls |= {(number, place): call for place, call in enumerate(inner)}
        elif content is None:  # it was erased
            continue
        elif kind == "calls_recalled":
            for place, made in enumerate(content["calls"]):
                calls[number, place] = _record(made["tool"], made, not made.get("failed"))
        elif kind == "tool_decided":
            earlier = calls.get(data["call"])
            if not (earlier and earlier.completed):
                calls[data["call"]] = _record(content["name"], content, completed=False)
        elif kind == "tool_result":
            calls[data["call"]] = _record(data["tool"], content, not data["error"])
        elif kind == "effect_settled":  # one that turned out to have run twice has no number
            completed = data["happened"] and not data.get("failed")
            calls[data["call"] or data["effect"]] = _record(data["tool"], content, completed)
    if log.entries and log.entries[0][2].get("executor") == _WATCHED:
        return _with_results_shown(list(calls.values()), log.entries[:events])
    return list(calls.values())


def _with_results_shown(calls: list[CallRecord], entries: list[Entry]) -> list[CallRecord]:
    """An application that is only watched runs its tools itself. Their results are on record all
    the same, in the requests that showed them to the model."""
    asked: dict[str, Data] = {}
    shown: dict[str, dict[tuple[str, str], CallRecord]] = {}  # a request may repeat earlier turns
    for _, kind, _, content in entries:
        request = content["request"] if kind == "model_call" and content else None
        for turn in request["messages"] if request else ():
            asked |= {call["id"]: call for call in turn.get("tool_calls", ())}
            if call := asked.pop(turn.get("tool_call_id", ""), None):
                with suppress(InvalidArguments):
                    told = {"args": parse_arguments(call["args"]), "text": turn["content"]}
                    seen = _record(call["name"], told, completed=not turn.get("is_error"))
                    shown.setdefault(plain_name(seen.tool), {})[call["id"], seen.result] = seen
    filled = []
    for made in reversed(calls):  # the conversation may begin with earlier runs' calls
        same = shown.get(plain_name(made.tool)) if made.completed else None
        filled.append(replace(same.popitem()[1], tool=made.tool) if same else made)
    return filled[::-1]


def _record(tool: str, content: Data, completed: bool) -> CallRecord:
    args = content["args"] if isinstance(content["args"], dict) else {}
    return CallRecord(tool, private_copy(args), completed, content.get("text", ""))
