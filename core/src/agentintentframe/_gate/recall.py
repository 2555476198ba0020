"""Calls that were made before a run, which its decisions must still take into account."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from pydantic_core import from_json, to_json

from .._journal import contents, records
from .._journal.entries import Data, members_of, recalled_call_of
from .._journal.log import RunLog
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
from .proposed_call import intent_of
from .repeats import ALREADY_MADE, compared_as, guard_of
from .scope import RunScope

# A call with its result's text, or as it was recorded, or `None` where a user's message came.
Made = tuple[ToolCall, str] | Data | None
_CARRIED = ("args", "formats", "given", "signature", "spelling", "text")


def recall(made: Iterable[Made], scope: RunScope) -> None:
    """A repair, a resumed run and a run nested beside others may know some of them already."""
    terms, log = scope.terms, scope.log
    requested = {plain_name(name): name for name in terms.permitted}
    fresh: list[contents.RecalledCall] = []
    marked = 0
    with scope.latch.lock:
        tally = scope.history().tally
        known = Counter((t, _values_of(args)) for t, args in [*tally, *tally.under_way.values()])
        for entry in made:
            if entry is None:
                for call in fresh[marked:]:
                    call.before_message = True
                marked = len(fresh)
                continue
            try:
                call = (
                    recalled_call_of(entry)
                    if isinstance(entry, dict)
                    else _read(*entry, terms, requested)
                )
            except InvalidArguments:  # no tool could have been run with them
                continue
            known[same := (call.tool, _values_of(call.rule_args))] -= 1
            if known[same] < 0:
                fresh.append(call)
                log.size += len(call.signature or "") + len(call.text or "")
        if fresh:
            log.append(
                records.CallsRecalled(calls=len(fresh), content=contents.Recalled(calls=fresh))
            )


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
        for effect in list(member.state.effects.values()):
            tool, call, failed = (
                effect.record.tool,
                effect.record.content,
                effect.status == "failed",
            )
            if call is None or effect.status not in ("done", "failed"):
                continue
            if member is log and shown[same := (plain_name(tool), call.text or "")] and not failed:
                shown[same] -= 1
                continue
            # With no key, a guard holds the context, which stays out of a conversation.
            key = call.guard if call.guard and call.guard.startswith("{") else ""
            carried = {name: value for name, value in members_of(call).items() if name in _CARRIED}
            unshown.append({"tool": tool, "guard": key, "failed": failed} | carried)
    return unshown


def _values_of(args: Any) -> str:
    return identity_of(from_json(to_json(args)))  # a decimal among them is no JSON


def _has_run(result: Message) -> bool:
    return not (result.get("is_error") or result["content"].startswith(ALREADY_MADE))


def _read(
    call: ToolCall, result: str, terms: Terms, requested: dict[str, str]
) -> contents.RecalledCall:
    name, args = encodable(call.name), parse_arguments(call.args)
    tool = terms.registry.called(name)
    name, key = (tool.name, terms.policy.key_of(tool)) if tool else (requested.get(name, name), ())
    # Arguments that are invalid now were run all the same, perhaps under an older schema.
    arguments = tool and compared_as(tool, args, terms.policy)
    arguments = arguments or arguments_of(name, args, args, args, (), key, {})
    entry = terms.policy.entry_for(name)
    has_effects = terms.has_effects(tool) if tool else not (entry and entry.read_only)
    more = {"tool": name, "text": encodable(result), "read_only": not has_effects}
    return intent_of(contents.RecalledCall, arguments, guard_of(arguments, terms), **more)
