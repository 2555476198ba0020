"""What earlier side effects mean for a proposed one: that it is done, barred, or in doubt."""

from collections.abc import Callable
from typing import Any, NamedTuple

from .._journal import contents
from .._journal.log import FAILED
from .._policy.policy import OrgPolicy
from .._policy.terms import Terms
from .._tools.arguments import (
    Arguments,
    InvalidArguments,
    identity_of,
    parse_arguments,
    read_arguments,
)
from .._tools.tool import Tool
from .call_scope import CallScope
from .proposed_call import ProposedCall

DOUBTS = ("gate:repeat", "gate:failed")  # the rule ids under which the gate itself may ask
ALREADY_MADE = "This exact call was already made, and was not run again."


class Obstacle(NamedTuple):
    """Why a call is not run. The model is told `words`, and `earlier` is a repeat's result."""

    check: str
    words: str
    earlier: contents.Call | None = None
    for_the_record: str = ""


def compared_as(tool: Tool, args: dict[str, Any] | str, policy: OrgPolicy) -> Arguments | None:
    """A call's arguments as the gate compares them, or `None` if it would find them invalid."""
    try:
        return read_arguments(tool, parse_arguments(args), policy.key_of(tool))
    except InvalidArguments:
        return None


def guard_of(arguments: Arguments, terms: Terms) -> str:
    """With no key, one caller's failed call says nothing of another's."""
    whose = None if arguments.key else identity_of([terms.identity.name, terms.context])
    return arguments.key or f"{arguments.signature} {whose}"


def obstacle_in_run(call: ProposedCall, tool: Tool, here: CallScope) -> Obstacle | None:
    """What this run's family has done, or is doing. Hold the latch's lock.

    If there is no obstacle, `call.doubts` says what a person must be asked.
    """
    terms, history = here.run.terms, here.run.history()
    key, repeatable = terms.policy.key_of(tool), terms.policy.is_repeatable(tool)
    call.doubts = {}
    history.reread(tool.name, lambda args: compared_as(tool, args, terms.policy))
    earlier = history.identical_to(call.arguments)
    if earlier is not None and not repeatable:
        if key or earlier is history.latest:
            return Obstacle("repeat", ALREADY_MADE, earlier)
        call.doubts["gate:repeat"] = (
            f"{tool.name} has already run with these arguments, but something has happened since, "
            "so this may be meant. Mark the tool repeatable if such calls should run, or give it a "
            "key if they should not."
        )
    under_way = [(held.call.name, held.call.intent()) for held in here.held_outside()]
    under_way += [(e.tool, e.content) for e in list(history.handed_over.values()) if e.content]
    for name, other in under_way:
        if name == call.name and (other.signature == call.signature or other.guard == call.guard):
            return Obstacle("repeat", "The same call is already under way.")
    if earlier is None and key and history.has_used_key(tool.name, call.arguments):
        return Obstacle("key", f"{tool.name} has already been run for this {' and '.join(key)}.")
    return None


def obstacle_in_journal(
    call: ProposedCall, repeatable: bool, blocker: Callable[[str], str | None]
) -> Obstacle | None:
    """What any run has left unknown. A failed effect only adds to `call.doubts`."""
    # A journal of format 1 blocked a call by its spelling alone.
    as_spelt = call.arguments.key_as_spelt or call.arguments.spelling
    if effect_id := blocker(call.guard) or (as_spelt != call.guard and blocker(as_spelt)):
        words = "An earlier call on the same thing may have happened. A person must resolve it."
        # The id names another run, perhaps another tenant's, so the model is not told it.
        return Obstacle("unknown-effect", words, for_the_record=f"It is the effect {effect_id}.")
    call.failed_effect = None if repeatable else blocker(FAILED + call.guard)
    if call.failed_effect:
        call.doubts["gate:failed"] = (
            "An earlier call on the same thing failed, and may have acted before it did."
        )
    return None
