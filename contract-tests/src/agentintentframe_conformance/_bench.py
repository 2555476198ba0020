"""What a case works with: a provider, the executor under test, and the tools."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, wraps
from typing import Any, TypeVar, cast

import pytest

import agentintentframe as aif

from ._driver import Driver
from ._provider import ScriptedProvider
from ._request import Request
from ._script import Step
from ._shop import CAPABILITY, Shop, policy
from ._suite import environment, marker

Move = Step | Callable[[Request], Step]
Case = TypeVar("Case", bound=Callable[..., None])

INPUT_USD, OUTPUT_USD, CACHED_USD = 2, 10, 0.5  # for a million tokens
PATIENCE = 30.0  # seconds that a case waits for what a sound executor does at once


class ExecutorForm:
    """What a subclass of `ExecutorSuite` says of its executor."""

    model_name = "gpt-4o-mini"

    routing_tools: Sequence[str] = ()
    """Tools that every frame must request for this form to work, such as a team's handoffs."""

    def executor(self, provider: ScriptedProvider, model: str) -> Any:
        """An executor that asks `provider` for `model`. One case passes an unlisted name."""
        raise NotImplementedError(f"{type(self).__name__} needs executor(self, provider, model).")

    def executor_with_tool(
        self, provider: ScriptedProvider, model: str, function: Callable[..., str]
    ) -> Any:
        """The same, with `function` as the framework agent's own tool, under its `__name__`.

        The function is sync, annotated and documented. Leave this out if there are no such tools.
        """
        return None

    def aside(self, request: Request) -> Step | None:
        """Answer a team's extra calls, such as a selector's; `None` leaves one to the case.

        The case's script plays the one agent whose answer counts. Asides are still billed, capped
        and searched for leaks.
        """
        return None


class Bench:
    """`work` is the requests that the case's script answered: all but the framework's asides."""

    def __init__(self, form: ExecutorForm, driver: Driver) -> None:
        self.form = form
        self.driver = driver
        self.shop = Shop()
        self.provider = ScriptedProvider(self._answer)
        self.answer = f"The answer is {marker()}."
        self.work: list[Request] = []
        self.hears_asides = True
        self._moves: Sequence[Move] = [self.answer]
        self._lock = threading.Lock()

    @contextmanager
    def serving(self) -> Iterator[Bench]:
        with self.provider, environment(self.provider.env):
            yield self
        assert [request.rejected for request in self.provider.requests if request.rejected] == []

    @cached_property
    def executor(self) -> Any:
        return self.form.executor(self.provider, self.form.model_name)

    @property
    def is_callable(self) -> bool:
        """A callable is one call, reserved by estimate, and so needs no cap."""
        return isinstance(self.executor, aif.CallableExecutor)

    def play(self, *moves: Move) -> None:
        """Start the count again, and answer with these in order. The last repeats."""
        with self._lock:
            self._moves, self.work = moves, []
            self.provider.requests.clear()

    def ask(self, objective: str = "", *, tools: Sequence[str] = (), **limits: Any) -> Any:
        """A frame's builder, with no retries."""
        builder = aif.request(CAPABILITY).objective(objective or f"Explain {marker()}.")
        return builder.limits(tools=[*tools, *self.form.routing_tools], **limits).retries(0)

    def runtime(self, executor: Any = None, **options: Any) -> aif.FrameRuntime:
        price = aif.Price(INPUT_USD, OUTPUT_USD, cached=CACHED_USD)
        usual: dict[str, Any] = {
            "policy": policy(*self.form.routing_tools),
            "tools": self.shop.tools,
            "prices": {self.form.model_name: price},
        }
        return aif.FrameRuntime(executor or self.executor, **usual | options)

    def run(self, builder: Any, runtime: aif.FrameRuntime | None = None, **options: Any) -> Any:
        return self.driver.execute(runtime or self.runtime(), builder.build(), **options)

    def decisions(self, outcome: aif.Outcome) -> list[tuple[str | None, str]]:
        routing = self.form.routing_tools
        return [(d.tool, d.action) for d in outcome.decisions if d.tool not in routing]

    def require_answer(self, outcome: Any, answer: str | None = None) -> None:
        assert outcome.fulfilled, outcome
        assert outcome.answer.strip() == (answer or self.answer)

    def require_exact_usage(self, outcome: aif.Outcome) -> None:
        usage, tally = outcome.usage, self.provider.tally
        assert usage.model_calls == len(self.provider.calls) > 0
        assert (usage.input_tokens, usage.output_tokens) == (tally.input, tally.output)
        assert usage.cost_usd == pytest.approx(self.bill())
        assert not usage.estimated

    def bill(self) -> float:
        """What the provider would charge."""
        tally = self.provider.tally
        paid_in = (tally.input - tally.cached) * INPUT_USD + tally.cached * CACHED_USD
        return (paid_in + tally.output * OUTPUT_USD) / 1e6

    def require_no_spend(self, outcome: aif.Outcome, code: str) -> None:
        assert set(outcome.codes) == {code}, outcome
        assert self.provider.calls == []
        assert (self.shop.looked_up, self.shop.refunded) == ([], [])
        assert outcome.usage.cost_usd == 0

    def require_refusal_of(self, capability: str) -> None:
        frames = {
            "output_cap": self.ask(cost_usd=5),
            "model_calls": self.ask(model_calls=20),
            "tools": self.ask(tools=["lookup_order"]),
            "resume": self.ask(tools=["issue_refund"]),
        }
        self.require_no_spend(self.run(frames[capability]), "UNENFORCEABLE")

    def _answer(self, request: Request) -> Step:
        if self.hears_asides and (aside := self.form.aside(request)) is not None:
            return aside
        with self._lock:
            move = self._moves[min(len(self.work), len(self._moves) - 1)]
            self.work.append(request)
        return move(request) if callable(move) else move


def needs(*capabilities: str) -> Callable[[Case], Case]:
    """For an executor that doesn't declare one of these, the case is that it is refused."""

    def decorate(case: Case) -> Case:
        @wraps(case)
        def either(self: object, bench: Bench, **parameters: Any) -> None:
            held = {*bench.executor.enforces, *(["output_cap"] if bench.is_callable else [])}
            if held.issuperset(capabilities):
                return case(self, bench, **parameters)
            for capability in sorted(set(capabilities) - held):
                bench.require_refusal_of(capability)
            return None

        return cast(Case, either)

    return decorate
