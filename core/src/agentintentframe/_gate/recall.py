"""Calls that were made before a run, which its decisions must still take into account."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from pydantic_core import from_json, to_json

from .._journal.log import Data, RunLog
from .._models.messages import Message, ToolCall
from .._policy.terms import Terms
from .._tokens import encodable
from .._tools.arguments import (
    InvalidArguments,
    arguments_of,
    identity_of,
    parse_arguments,
)
from .._tools.tool import plain_name
from .deeds import Deeds, intent_of, rule_args_in
from .repeats import ALREADY_MADE, compared_as, guard_of

# A call with its result's text, or as it was recorded, or `None` where a user's message came.
Made = tuple[ToolCall, str] | Data | None
_CARRIED = ("args", "formats", "given", "signature", "spelling", "text")


def recall(made: Iterable[Made], terms: Terms, deeds: Deeds, log: RunLog) -> None:
    """A repair, a resumed run and a run nested beside others may know some of them already."""
    known = Counter((tool, _values_of(args)) for tool, args in deeds.tally)
    requested = {plain_name(name): name for name in terms.permitted}
    fresh: list[Data] = []
    marked = 0
    for entry in made:
        if entry is None:
            for record in fresh[marked:]:
                record["before_message"] = True
            marked = len(fresh)
            continue
        try:
            record = (
                dict(entry) if isinstance(entry, dict) else _record_of(*entry, terms, requested)
            )
        except InvalidArguments:  # no tool could have been run with them
            continue
        known[same := (record["tool"], _values_of(rule_args_in(record)))] -= 1
        if known[same] < 0:
            fresh.append(record)
            log.size += len(record["signature"]) + len(record["text"])
    if fresh:
        deeds.recalled({"calls": fresh})
        log.add("calls_recalled", {"calls": len(fresh)}, {"calls": fresh})


def calls_in(history: Iterable[Message]) -> Iterator[Made]:
    """The calls that a conversation shows as having run, and then the message that follows it."""
    proposed: dict[object, Data] = {}
    for turn in history:
        if turn["role"] == "user":
            yield None
        elif "aif_effects" in turn:
            yield from turn["aif_effects"]
        elif isinstance(calls := turn.get("tool_calls"), list):
            proposed |= {str(call.get("id")): call for call in calls if isinstance(call, dict)}
        elif (call := proposed.pop(turn.get("tool_call_id"), None)) and _has_run(turn):
            yield ToolCall(str(call.get("name")), call.get("args", {})), turn["content"]
    yield None


def effects_not_in(turns: Iterable[Message], log: RunLog) -> list[Data]:
    """The effects that the next turn must know of, and that these turns do not show as done.

    They are those of nested runs, those that code called for, and those that failed.
    """
    shown = Counter(
        (plain_name(call[0].name), call[1]) for call in calls_in(turns) if isinstance(call, tuple)
    )
    unshown = []
    for member in log.family():
        for _, kind, data, content in member.entries:
            if kind == "effect_settled" and data["happened"] and content:
                same = plain_name(data["tool"]), content["text"]
                if member is log and shown[same] and not data.get("failed"):
                    shown[same] -= 1
                    continue
                # With no key, a guard holds the context, which stays out of a conversation.
                key = content["guard"] if content["guard"].startswith("{") else ""
                effect = {"tool": data["tool"], "guard": key, "failed": bool(data.get("failed"))}
                unshown.append(
                    effect | {name: content[name] for name in _CARRIED if name in content}
                )
    return unshown


def _values_of(args: Any) -> str:
    return identity_of(from_json(to_json(args)))  # a decimal among them is no JSON


def _has_run(result: Message) -> bool:
    return not (result.get("is_error") or result["content"].startswith(ALREADY_MADE))


def _record_of(call: ToolCall, result: str, terms: Terms, requested: dict[str, str]) -> Data:
    name, args = encodable(call.name), parse_arguments(call.args)
    tool = terms.registry.called(name)
    name, key = (tool.name, terms.policy.key_of(tool)) if tool else (requested.get(name, name), ())
    # Arguments that are invalid now were run all the same, perhaps under an older schema.
    arguments = tool and compared_as(tool, args, terms.policy)
    arguments = arguments or arguments_of(name, args, args, args, (), key, {})
    entry = terms.policy.entry_for(name)
    record = {"tool": name, "text": encodable(result)} | intent_of(
        arguments, guard_of(arguments, terms)
    )
    if terms.has_effects(tool) if tool else not (entry and entry.read_only):
        return record
    return record | {"read_only": True}
