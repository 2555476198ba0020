"""A user's program, as the cases for `govern` run it."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import pytest

import agentintentframe as aif

from ._bench import CACHED_USD, INPUT_USD, OUTPUT_USD
from ._driver import Driver
from ._provider import ScriptedProvider
from ._request import Request
from ._script import Call, Step
from ._shop import CAPABILITY, Shop, policy
from ._suite import environment, marker

TOOLS = ("lookup_order", "issue_refund")


class GovernForm:
    """What a subclass of `GovernSuite` says of the objects that it governs."""

    model_name = "gpt-4o-mini"

    runs_tools = True
    """False if the object only proposes calls, and `ask` runs them in a loop of its own."""

    def build(
        self, provider: ScriptedProvider, functions: Sequence[Callable[..., str]], mode: str
    ) -> Any:
        """The user's object, on `model_name` at `provider`, with these functions as its tools."""
        raise NotImplementedError

    def govern(self, obj: Any, frame: Any, **options: Any) -> Any:
        raise NotImplementedError

    def ask(self, obj: Any, text: str) -> Any:
        """Put the text to the object, and return what it returns."""
        raise NotImplementedError

    async def aask(self, obj: Any, text: str) -> Any:
        raise NotImplementedError

    def text_of(self, returned: Any) -> str:
        raise NotImplementedError

    def stream(self, obj: Any, text: str) -> Iterator[str]:
        """Like `ask`, yielding each piece of the model's text as the object streams it."""
        raise NotImplementedError

    def astream(self, obj: Any, text: str) -> AsyncIterator[str]:
        raise NotImplementedError

    def bypass(self, obj: Any) -> Any:
        """Call a method that would spend without passing the gate. It may return an awaitable."""
        raise NotImplementedError


class Program:
    def __init__(self, form: GovernForm, driver: Driver) -> None:
        self.form, self.driver = form, driver
        self.shop = Shop()
        self.provider = ScriptedProvider(self._answer)
        self.journal = aif.MemoryJournal()
        self.question, self.answer = f"Explain {marker()}.", f"The answer is {marker()}."
        self.objective = f"Never sent: {marker()}."
        self._steps: Sequence[Step] = [self.answer]

    @contextmanager
    def serving(self) -> Iterator[Program]:
        with self.provider, environment(self.provider.env):
            yield self
        assert [request.rejected for request in self.provider.requests if request.rejected] == []

    def play(self, *steps: Step) -> None:
        """Start every count again, and answer with these in order. The last repeats."""
        self._steps = [
            replace(step, id=f"call_{n}") if isinstance(step, Call) else step
            for n, step in enumerate(steps)
        ]
        for tally in (self.provider.requests, self.shop.looked_up, self.shop.refunded):
            tally.clear()

    def frame(self, **limits: Any) -> Any:
        """A builder, with no retries."""
        return aif.request(CAPABILITY).objective(self.objective).limits(**limits).retries(0)

    def bare(self, tools: bool = False) -> Any:
        both: list[Callable[..., str]] = [self.shop.lookup_order, self.shop.issue_refund]
        functions = both if tools else []
        return self.form.build(self.provider, functions, "async" if self.driver.loop else "sync")

    def governed(self, builder: Any, obj: Any = None, **options: Any) -> Any:
        price = aif.Price(INPUT_USD, OUTPUT_USD, cached=CACHED_USD)
        usual = {"policy": policy(), "prices": {self.form.model_name: price}}
        options = usual | {"journal": self.journal} | options
        return self.form.govern(self.bare() if obj is None else obj, builder.build(), **options)

    def ask(self, obj: Any) -> Any:
        if self.driver.loop:
            return self.driver.loop.run(self.form.aask(obj, self.question))
        return self.form.ask(obj, self.question)

    def text(self, obj: Any) -> str:
        return self.form.text_of(self.ask(obj)).strip()

    def stream(self, obj: Any, into: list[str]) -> list[str]:
        async def collect() -> None:
            async for piece in self.form.astream(obj, self.question):
                into.append(piece)

        if self.driver.loop:
            self.driver.loop.run(collect())
        else:
            into.extend(self.form.stream(obj, self.question))
        return into

    def unfulfilled(self, obj: Any, code: str) -> aif.NotFulfilled[Any]:
        with pytest.raises(aif.NotFulfilled) as raised:
            self.ask(obj)
        assert set(raised.value.outcome.codes) == {code}, raised.value.outcome
        return raised.value

    def require_exact_usage(self) -> None:
        charges, tally = list(self.journal.charges()), self.provider.tally
        assert sum(charge.calls for charge in charges) == len(self.provider.calls) > 0
        bill = (tally.input * INPUT_USD + tally.output * OUTPUT_USD) / 1e6
        assert sum(run.cost_usd for run in self.journal.runs()) == pytest.approx(bill)

    def _answer(self, request: Request) -> Step:
        return self._steps[min(len(self.provider.calls), len(self._steps)) - 1]
