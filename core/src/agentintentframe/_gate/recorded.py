"""What a resumed run is served instead of paying, or acting, again.

Calls are matched by content and occurrence, not by position, since parallel calls vary in order.
Each class reads the run's state once, as the pass begins.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Callable
from typing import NamedTuple

from .._codes import Reason
from .._journal import contents, records
from .._journal.state import RunState
from .._models.completion import Completion
from .._models.messages import Message, ModelRequest, ModelResponse, ToolResult
from .._steps import Steps
from .latch import Latch
from .proposed_call import ProposedCall
from .results import result_of
from .sizing import Sent

REPLAY_WAIT_SECONDS = 2.0


class _Reply(NamedTuple):
    call: records.ModelCall
    sent: contents.SentRequest
    messages: list[Message]
    response: ModelResponse


class RecordedReplies:
    """True while any recorded reply has yet to be served."""

    def __init__(self, state: RunState) -> None:
        self._unserved: list[_Reply] = []
        conversations: dict[int | None, list[Message]] = {None: []}
        for made in list(state.model_calls.values()):
            if (call := made.booked) is None or call.content is None:
                continue
            sent, response = call.content.request, call.content.response
            if sent and response:
                conversations[call.call] = conversations[sent["extends"]] + sent["messages"]
                if made.is_answer or not isinstance(response.native, Completion):
                    self._unserved.append(_Reply(call, sent, conversations[call.call], response))

    def __bool__(self) -> bool:
        return bool(self._unserved)

    def take(self, attempt: int, request: ModelRequest) -> tuple[Sent, ModelResponse] | None:
        wanted = (attempt, request.model.name, request.system, request.tools, request.messages)
        for index, (call, sent, messages, response) in enumerate(self._unserved):
            asked = (call.attempt, call.model, sent["system"], sent["tools"], messages)
            if wanted == asked or (wanted[:2] == asked[:2] and _same_once_stored(wanted, asked)):
                del self._unserved[index]
                return Sent(call.call, request, call.input_tokens), response
        return None


def _same_once_stored(first: object, second: object) -> bool:
    """A tuple comes back from storage as a list, and no NaN is equal to another."""
    from .._journal.codec import to_text

    return to_text(first) == to_text(second)


class RecordedCall(NamedTuple):
    """With no `result`, the call has not run, and is decided afresh."""

    number: int
    approval_id: str | None
    result: ToolResult | None
    effect: str | None  # the tool, if the call had an effect


class RecordedCalls:
    """A handler's own calls are kept apart, since a handler that is served is not run again."""

    def __init__(self, state: RunState) -> None:
        self._waiting: defaultdict[tuple[int, int, str], deque[RecordedCall]] = defaultdict(deque)
        self._effects: Counter[tuple[int, int, str | None]] = Counter()
        for number, call in list(state.tool_calls.items()):
            first, last = call.first, call.outcome
            if first.content is not None:
                acted = isinstance(last, records.EffectSettled) and last.happened
                effect = last.tool if last and acted else None
                approval_id, told = call.latest.approval if call.latest else None, call.told
                recorded = RecordedCall(number, approval_id, result_of(told, call.has_run), effect)
                self._waiting[first.attempt, first.within, first.content.proposal].append(recorded)
                self._effects[first.attempt, first.within, effect] += 1

    def take(self, attempt: int, within: int, proposal: str) -> RecordedCall | None:
        if not (waiting := self._waiting.get((attempt, within, proposal))):
            return None
        self._effects[attempt, within, waiting[0].effect] -= 1
        return waiting.popleft()

    def has_effect_like(self, call: ProposedCall) -> bool:
        """Whether an effect of the same tool, from the same place, has yet to be served."""
        return self._effects[call.attempt, call.within, call.name] > 0


class RecordedNesting:
    """The nested runs whose ids were generated, by where they began and what their work was."""

    def __init__(self, state: RunState) -> None:
        self._waiting: defaultdict[tuple[str, str], deque[str]] = defaultdict(deque)
        self._unmet: Counter[str] = Counter()
        for item in list(state.activity):
            if isinstance(item, records.NestedRun) and (origin := item.content):
                self._waiting[origin.place, origin.work].append(item.nested_run_id)
                self._unmet[origin.place] += 1

    def take(self, origin: contents.Origin) -> str | None:
        if not (waiting := self._waiting.get((origin.place, origin.work))):
            return None
        self._unmet[origin.place] -= 1
        return waiting.popleft()

    def all_met(self, place: str) -> bool:
        return not self._unmet[place]


def await_replay(latch: Latch, caught_up: Callable[[], bool], what: str) -> Steps[None]:
    """Stop the run unless the record is served first. Parallel branches get a moment to do so."""
    if not (yield from latch.wait_until(caught_up, REPLAY_WAIT_SECONDS)):
        words = (
            f"The resumed run {what} on record, so it might have acted twice. Keep clocks and "
            "random values out of what an executor or a handler asks for."
        )
        raise latch.stop(Reason("REPLAY_DIVERGED", words))
