"""A model call through the gate: reserve the worst case, send, settle, and retry if it can help.

Invariants:
- Nothing is sent until its cost is reserved and the reservation is committed to the journal.
  Observe mode only records, and `book_unseen` charges for a call that never came through here.
- Every try is counted, reserved and recorded as a call of its own, so usage matches what was sent.
- A call that was sent is booked exactly once. With no reply it costs its whole reservation, unless
  the error says that it cannot have been billed.
- A resumed run is given its recorded replies first, and sends nothing until they are used up. A
  request that matches none of them stops it with `REPLAY_DIVERGED`.
"""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from .._bounds import MAX_REPLY_CHARS
from .._codes import Reason, journal_failed
from .._copies import private_copy
from .._errors import ExecutorError, JournalError, RunStopped
from .._interrupts import uninterrupted
from .._journal import contents, records
from .._models.messages import (
    REFUSED,
    CallSettings,
    ModelRequest,
    ModelResponse,
    ModelSpec,
)
from .._models.prices import Price, cost_of, rates_of, to_usd, worst_cost_of
from .._steps import Call, Callee, OutOfTime, Pause, Sleep, Steps
from .._tokens import count_tokens
from .breaker import Breaker
from .meter import Reservation
from .recorded import RecordedReplies
from .replies import is_billed_outage, is_cut_off, reason_for, usable_count, well_formed
from .scope import RunScope
from .sizing import Sent, input_bound, json_text, shared_start

_MOST_TRIES = 3
_FIRST_BACKOFF = 0.25
_LONGEST_RETRY_AFTER = 60.0
_FREE = Price(0, 0)


class OwnSettings(NamedTuple):
    """A model's own cap and retry count; `None` is unknown."""

    max_tokens: int | None
    max_retries: int | None


@dataclass(slots=True, eq=False, repr=False)
class _Flight:
    """A call that has left, and is not yet booked."""

    call: int
    attempt: int
    model: ModelSpec
    price: Price | None
    request: contents.SentRequest


class ModelDoor:
    __slots__ = (
        "_flights",
        "_last",
        "_latch",
        "_log",
        "_meter",
        "_numbered",
        "_prices",
        "_recorded",
        "_scope",
        "_terms",
        "truncated",
        "was_metered",
    )

    def __init__(self, scope: RunScope) -> None:
        self._scope = scope
        self._log, self._terms = scope.log, scope.terms
        self._latch, self._meter = scope.latch, scope.meter
        self._recorded = RecordedReplies(scope.log.state) if scope.is_resumed else None
        self._numbered = scope.log.state.last_model_call
        self._prices: dict[str, Price | None] = {}
        self._flights: dict[Reservation, _Flight] = {}
        self._last: Sent | None = None
        self.was_metered = False  # a call of this attempt was sent, or served from the record
        self.truncated = False  # a reply of this attempt was cut off

    def price_of(self, model: ModelSpec) -> Price | None:
        key = model.price_key or model.name
        price = self._scope.services.prices.get(key)
        if price is not None:
            return price
        if model.price_key is None:
            return self._terms.profile.price
        if model.list_price is None:  # one call may ask for a tier that is priced apart
            return None
        if key not in self._prices:
            self._prices[key] = model.list_price()
        return self._prices[key]

    def objection_to(self, model: ModelSpec) -> Reason | None:
        """Why a call to this model could not be kept within the dollar limits."""
        if self.price_of(model) is None:
            return Reason(
                "UNPRICED_MODEL",
                f"A dollar limit applies, and {model.price_key!r} has no price. Give it one in "
                "prices= (zero is valid), or remove the limit.",
            )
        if not (model.capped or model.estimated):
            return Reason(
                "UNENFORCEABLE",
                f"A dollar limit applies, and the output of {model.name!r} cannot be capped. "
                "Make it accept max_tokens.",
            )
        return None

    def call(
        self,
        request: ModelRequest,
        step_for: Callable[[CallSettings], Call | Pause],
        read: Callable[[Any], ModelResponse] | None = None,
        own: OwnSettings | None = None,
    ) -> Steps[ModelResponse]:
        """`step_for` makes the step that sends; `read` turns its result into a response.

        With `own`, the gate can set nothing: the model is reserved as it is, and retries by itself.
        """
        latch, terms, model = self._latch, self._terms, request.model
        latch.check()
        request = ModelRequest(model, list(request.messages), request.system, request.tools)
        if self._recorded:
            return self._serve(self._recorded, request)
        if self._meter.limits and (objection := self.objection_to(model)):
            latch.forbid(objection)
        if own is not None:
            self._require_within_terms(model, own)
        price, last = self.price_of(model), self._last
        shared = shared_start(request, last)
        tokens = input_bound(request, last, shared)
        record: contents.SentRequest = {
            "system": request.system,
            "tools": request.tools,
            "extends": last.call if last and shared else None,
            "messages": request.messages[shared:] if shared else request.messages,
        }
        budget, began = None if terms.observed else self._meter.budget, time.monotonic()
        breaker = budget and Breaker(budget, model)
        for tries in range(1, _MOST_TRIES + 1):
            pace = self._scope.services.pace
            sent_at = (yield from pace.turn(latch)) if pace else 0.0
            try:
                if breaker:
                    yield from breaker.wait_for_turn(latch)
                hold = self._hold_for(price, tokens, model, own)
                hold.is_retry = tries > 1
                try:
                    fit, limit = self._meter.try_hold(hold)
                    if fit == "never" and (
                        exact := (yield from self._count_exactly(request, price))
                    ):
                        hold = self._hold_for(price, tokens := exact, model, own)
                        fit, limit = self._meter.try_hold(hold)
                    if fit != "held":
                        yield from self._meter.wait_for_room(hold, fit, limit)
                except JournalError as error:
                    raise latch.stop(journal_failed(error)) from None
                call = self._depart(hold, model, price, record)
                try:
                    settings = CallSettings(
                        terms.max_tokens,
                        terms.temperature,
                        latch.remaining(),
                        terms.temperature_ceiling,
                    )
                    response = yield step_for(settings)
                    response = well_formed(read(response) if read else response)
                except BaseException as error:
                    if pace:
                        pace.failed(sent_at, error)
                    if breaker and hold.picos and is_billed_outage(error):
                        breaker.failed(hold.picos)
                    pause = self._failed(hold, error, _MOST_TRIES if own else tries)
                else:
                    if pace:
                        pace.answered()
                    if breaker:
                        breaker.answered()
                    charged = self._arrive(hold, response)
                    return self._accept(Sent(call, request, charged), response)
            except RunStopped:
                latch.lose(time.monotonic() - began)
                raise
            finally:
                if pace:
                    pace.leave(latch)
            yield Sleep(pause)
        raise AssertionError("the last try raises")

    def require_room(self) -> None:
        """An executor is not even started if its first call would be refused."""
        self._latch.check()
        if not (self._recorded or self.was_metered):  # a watched call has made its calls by now
            self._meter.require_a_call_left()

    def book_unseen(self, request: ModelRequest, response: ModelResponse) -> None:
        """Charge for an answer that never passed the door."""
        hold = Reservation(0, input_bound(request, None, 0), 0, False)
        with self._latch.lock:
            self._meter.open(hold)
        self._depart(hold, request.model, self.price_of(request.model), {})
        self._accept(Sent(0, request, self._arrive(hold, response)), response)

    def close(self) -> None:
        """A call that is still in flight may be billed, so it costs its whole reservation."""
        while self._flights:
            hold = next(iter(self._flights))
            self._book(hold, None, (hold.input_tokens, hold.output_tokens, 0, 0), True, "ABANDONED")

    def _require_within_terms(self, model: ModelSpec, own: OwnSettings) -> None:
        for setting, value, most in (
            ("max_tokens", own.max_tokens, self._terms.max_tokens),
            ("max_retries", own.max_retries, _MOST_TRIES - 1),
        ):
            if value is None or value > most:
                words = (
                    f"The gate cannot change the settings of {model.name!r}, and its {setting} is "
                    f"{'unknown' if value is None else value}. Set it to at most {most}."
                )
                self._latch.forbid(Reason("UNENFORCEABLE", words))
        self._meter.require_a_call_left(spare=own.max_retries or 0)

    def _hold_for(
        self, price: Price | None, tokens: int, model: ModelSpec, own: OwnSettings | None
    ) -> Reservation:
        cap = self._terms.max_tokens
        if own is not None:
            cap, tries = own.max_tokens or cap, 1 + (own.max_retries or 0)
            worst = worst_cost_of(price or _FREE, tokens, cap)
            return Reservation(worst * tries, tokens * tries, cap * tries, False)
        return Reservation(worst_cost_of(price or _FREE, tokens, cap), tokens, cap, model.estimated)

    def _output_fits(self, price: Price | None) -> bool:
        """If the cap alone is too dear, no count can help, and the prompt stays here."""
        least = worst_cost_of(price or _FREE, 1, self._terms.max_tokens)
        return all(p.account.spent + least <= p.limit for p in self._meter.limits)

    def _count_exactly(self, request: ModelRequest, price: Price | None) -> Steps[int | None]:
        if request.model.count_tokens is None or not self._output_fits(price):
            return None
        counter = Callee.of(request.model.count_tokens)
        try:
            shown = request.system, private_copy(request.messages), private_copy(request.tools)
            count = yield Call(counter, shown)
        except Exception:
            return None  # the bound stands
        # A provider may call its own count an estimate, so leave a little room.
        return usable_count(count) and usable_count(count) * 101 // 100 + 8

    def _depart(
        self, hold: Reservation, model: ModelSpec, price: Price | None, record: contents.SentRequest
    ) -> int:
        with self._latch.lock:
            if hold not in self._meter.holds:  # the run ended meanwhile, and let it go
                self._latch.check()
            call = self._numbered = self._numbered + 1
            self._flights[hold] = _Flight(call, self._scope.attempt, model, price, record)
        self._log.append(
            records.ModelReserved(
                call=call,
                attempt=self._scope.attempt,
                model=model.name,
                input_tokens=hold.input_tokens,
                output_tokens=hold.output_tokens,
                reserved_picos=hold.picos,
            )
        )
        try:
            self._latch.commit(self._log)
        except RunStopped:
            with self._latch.lock:
                if self._flights.pop(hold, None):
                    self._meter.settle(hold, 0)
                    self._log.append(records.ModelUnsent(call=call))
            raise
        self.was_metered = True
        return call

    def _arrive(self, hold: Reservation, response: ModelResponse) -> int:
        """Book a reply, and return the input tokens charged. Zero usage is absent usage."""
        tokens_in, tokens_out = (
            usable_count(response.input_tokens),
            usable_count(response.output_tokens),
        )
        estimated = not (tokens_in and tokens_out)
        cached = written = 0
        if tokens_in:
            cached = min(usable_count(response.cached_tokens), tokens_in)
            written = min(usable_count(response.cache_write_tokens), tokens_in - cached)
        if not tokens_out and hold.encloses:
            calls = json_text(response.tool_calls) if response.tool_calls else ""
            tokens_out = count_tokens(response.text + calls)
        elif not tokens_out:
            tokens_out = hold.output_tokens
        tokens_in = tokens_in or hold.input_tokens
        self._book(hold, response, (tokens_in, tokens_out, cached, written), estimated)
        return tokens_in

    def _book(
        self,
        hold: Reservation,
        response: ModelResponse | None,
        tokens: tuple[int, int, int, int],
        estimated: bool,
        failure: str | None = None,
        detail: str = "",
    ) -> None:
        with self._latch.lock, uninterrupted():
            flight = self._flights.pop(hold, None)
            if flight is None:  # charged in full when the run ended
                return
            price = flight.price
            whole = estimated and tokens[:2] == (hold.input_tokens, hold.output_tokens)
            cost = hold.picos if whole and hold.picos else cost_of(price or _FREE, *tokens)
            self._meter.settle(hold, cost)
            if failure is not None:
                self._meter.count_unanswered(cost)
            nominal = price is None or price is self._terms.profile.price
            self._log.size += hold.input_tokens + (len(response.text) if response else 0)
            booked = records.ModelCall(
                call=flight.call,
                attempt=flight.attempt,
                model=flight.model.name,
                answered_by=response and response.model,
                sent=dict(response.sent) if response and response.sent else None,
                finish_reason=response and response.finish_reason,
                failure=failure,
                input_tokens=tokens[0],
                output_tokens=tokens[1],
                cached_tokens=tokens[2],
                cache_write_tokens=tokens[3],
                cost_picos=cost,
                cost_usd=to_usd(cost),
                estimated=estimated or (nominal and tokens[0] > 0),
                price_source=price.source if price else None,
                picos_per_token=rates_of(price, tokens[0]) if price else None,
                content=contents.Exchange(request=flight.request, response=response, error=detail),
            )
            self._log.append(booked)

    def _failed(self, hold: Reservation, error: BaseException, tries: int) -> float:
        """Book a failure. Return the pause before the next try, or raise if there is to be none."""
        known = error if isinstance(error, ExecutorError) else None
        billed = known is None or known.billed
        reason, detail = reason_for(error, "The model call")
        tokens = (hold.input_tokens, hold.output_tokens, 0, 0) if billed else (0, 0, 0, 0)
        ours = isinstance(error, OutOfTime | RunStopped) or not isinstance(error, Exception)
        self._book(hold, None, tokens, billed, "ABANDONED" if ours else reason.code, detail)
        remaining = self._latch.remaining()
        if isinstance(error, OutOfTime) or (remaining == 0 and not ours):
            raise self._latch.out_of_time() from None
        if ours:
            raise error
        if known is not None and known.transient and tries < _MOST_TRIES:
            pause = known.retry_after
            if (
                pause is None
            ):  # with jitter, so that runs that failed together don't return together
                pause = _FIRST_BACKOFF * 2 ** (tries - 1) * (1 + os.urandom(1)[0] / 255)
            if pause <= _LONGEST_RETRY_AFTER and (remaining is None or pause < remaining):
                return max(0.0, pause)
        raise self._latch.stop(reason, detail) from None

    def _serve(self, recorded: RecordedReplies, request: ModelRequest) -> ModelResponse:
        with self._latch.lock:
            found = recorded.take(self._scope.attempt, request)
        if found is None:
            words = (
                "The resumed run asked the model something other than what is on record. Resume "
                "it with the same executor, tools, prompts and model, or start a new run."
            )
            raise self._latch.stop(Reason("REPLAY_DIVERGED", words))
        self.was_metered = True
        return self._accept(*found)

    def _accept(self, sent: Sent, response: ModelResponse) -> ModelResponse:
        self._last = sent
        if len(response.text) > MAX_REPLY_CHARS:
            words = f"A reply passed {MAX_REPLY_CHARS:,} characters. Ask for less."
            self._latch.forbid(Reason("REPLY_TOO_LARGE", words))
        if str(response.finish_reason).lower() in REFUSED:
            words = "The model, or the provider's content filter, declined. Reword the request."
            self._latch.forbid(Reason("MODEL_REFUSED", words), response.text)
        if is_cut_off(response, self._terms.max_tokens):
            self.truncated = True
        if self._latch.reason is not None:
            self._latch.check()
        return response
