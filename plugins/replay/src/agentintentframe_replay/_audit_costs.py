"""Check that each of one run's model calls is booked once, at what its tokens and rates give."""

from collections.abc import Callable, Iterator

from agentintentframe import records
from agentintentframe.auditing import cost_by_usage, dollars, to_usd

from ._timeline import RecordedRun, Step


class CostAudit:
    def __init__(self, run: RecordedRun, note: Callable[[str], None]) -> None:
        self._run = run
        self._note = note

    def problems(self, step: Step) -> Iterator[str]:
        calls = self._run.state.model_calls
        match record := step.record:
            case records.ModelCall() if record.call not in calls or calls[record.call].booked:
                yield "a model call has no reservation"
            case records.ModelCall():
                yield from self._usage(record)
                yield from self._cost(record)
            case records.ChargeWrittenOff():
                made = calls.get(record.call)
                call = made.booked if made and not made.written_off else None
                if not (call and call.failure and _billed(call) == _billed(record)):
                    yield "a charge was written off that is not an unanswered call's"
            case records.Handoff() | records.Refuse() | records.Escalate():
                if not all(call.booked for call in calls.values()):
                    yield "the run ended with a model call that was never booked"

    def _usage(self, call: records.ModelCall) -> Iterator[str]:
        reply = call.content and call.content.response
        for name in ("input_tokens", "output_tokens"):
            said, booked = getattr(reply, name, None), getattr(call, name)
            if type(said) is int and 0 < said != booked:
                yield f"a model call is booked with {booked} {name}, and its reply has {said}"

    def _cost(self, call: records.ModelCall) -> Iterator[str]:
        held, size = self._run.reservation_of(call), (call.input_tokens, call.output_tokens)
        cost = cost_by_usage(call)
        if call.estimated and size == (held.input_tokens, held.output_tokens):
            # With no usage from the provider, a call costs its whole reservation. A nominal price
            # is marked as estimated too, so the reply may have had just the reserved size.
            cost = held.reserved_picos if call.cost_picos != cost else cost
        if call.failure == "LOST":
            self._note("a model call was lost in a crash, so its cost is its reservation")
            cost = held.reserved_picos
        if (call.cost_picos, call.cost_usd) != (cost, to_usd(cost)):
            yield (
                f"a model call is booked at {dollars(call.cost_picos)} "
                f"(cost_usd {call.cost_usd}), and its tokens and rates give {dollars(cost)}"
            )


def _billed(record: records.Billed) -> list[object]:
    return [getattr(record, name) for name in records.Billed.__annotations__]
