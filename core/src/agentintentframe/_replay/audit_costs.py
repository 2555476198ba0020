"""Check that each of one run's model calls is booked once, at what its tokens and rates give."""

from collections.abc import Callable, Iterator

from .._journal.log import Data
from .._journal.outcomes import ENDINGS
from .._journal.spending import AMOUNTS
from .._models.prices import cost_of, dollars, to_usd
from .money import price_of
from .timeline import RecordedRun, Step

_TOKENS = ("input_tokens", "output_tokens", "cached_tokens", "cache_write_tokens")


class CostAudit:
    def __init__(self, run: RecordedRun, note: Callable[[str], None]) -> None:
        self._run = run
        self._note = note
        self._unbooked: set[int] = set()
        self._unanswered: dict[int, Data] = {}

    def problems(self, step: Step) -> Iterator[str]:
        kind, data = step.kind, step.data
        if kind == "model_reserved":
            self._unbooked.add(data["call"])
        elif kind == "model_unsent":
            self._unbooked.discard(data["call"])
        elif kind == "model_call" and data["call"] not in self._unbooked:
            yield "a model call has no reservation"
        elif kind == "model_call":
            self._unbooked.remove(data["call"])
            yield from self._usage(step)
            yield from self._cost(data)
            if data["failure"] is not None:
                self._unanswered[data["call"]] = data
        elif kind == "charge_written_off":
            call = self._unanswered.pop(data["call"], None)
            if call is None or any(call[name] != data[name] for name in AMOUNTS):
                yield "a charge was written off that is not an unanswered call's"
        elif kind in ENDINGS and self._unbooked:
            yield "the run ended with a model call that was never booked"

    def _usage(self, step: Step) -> Iterator[str]:
        for name in _TOKENS[:2]:
            said, booked = getattr(step.content.get("response"), name, None), step.data[name]
            if type(said) is int and 0 < said != booked:
                yield f"a model call is booked with {booked} {name}, and its reply has {said}"

    def _cost(self, call: Data) -> Iterator[str]:
        held = self._run.reservations[call["call"]]
        cost = cost_of(price_of(call["picos_per_token"]), *(call[name] for name in _TOKENS))
        if call["estimated"] and all(call[name] == held[name] for name in _TOKENS[:2]):
            # With no usage from the provider, a call costs its whole reservation. A nominal price
            # is marked as estimated too, so the reply may have had just the reserved size.
            cost = held["reserved_picos"] if call["cost_picos"] != cost else cost
        if call["failure"] == "LOST":
            self._note("a model call was lost in a crash, so its cost is its reservation")
            cost = held["reserved_picos"]
        if (call["cost_picos"], call["cost_usd"]) != (cost, to_usd(cost)):
            yield (
                f"a model call is booked at {dollars(call['cost_picos'])} "
                f"(cost_usd {call['cost_usd']}), and its tokens and rates give {dollars(cost)}"
            )
