"""The suite for journals."""

import json
import threading
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

import agentintentframe as aif
from agentintentframe_replay import replay
from agentintentframe_reports import InMemoryTelemetry

from ._driver import Driver
from ._journals import normalised
from ._shop import CAPABILITY, NEEDS_A_PERSON, Shop, policy
from ._suite import Suite, marker

_PRICES = {"model": aif.Price(0, 1000)}  # a call of 100 tokens costs $0.10
_CHECKED_TWICE = {"field": "facts.refunded", "op": "==", "value": True}


class JournalSuite(Suite):
    """Subclass it with a factory, and run pytest. Every case runs sync and async.

    class TestAcmeJournal(JournalSuite):
        def journal(self):
            return AcmeJournal(self.folder / "runs")
    """

    def journal(self) -> aif.Journal:
        """A journal on this case's store, which starts empty. `self.folder` is the case's own.

        If it is `durable`, this is called again for each new view of the same store, as another
        process would have. Its `close()`, if it has one, is called after the case.
        """
        raise NotImplementedError(f"{type(self).__name__} needs journal(self).")

    @pytest.fixture(autouse=True)
    def _own_store(self, tmp_path: Path) -> Iterator[None]:
        self._begin(tmp_path)
        yield
        for view in self._views:
            getattr(view, "close", lambda: None)()

    def _begin(self, folder: Path) -> None:
        self.folder, self._shop = folder, Shop()
        self._views: list[aif.Journal] = []
        self._asked: list[None] = []

    def _view(self) -> aif.Journal:
        if not self._views or self._views[0].durable:
            self._views.append(self.journal())
        return self._views[-1]

    def _runtime(self, *script: Any, **options: Any) -> aif.FrameRuntime:
        defaults: dict[str, Any] = {
            "policy": policy(),
            "tools": self._shop.tools,
            "prices": _PRICES,
        }
        executor = aif.AgentExecutor(_Model(script, self._asked))
        return aif.FrameRuntime(executor, journal=self._view(), **(defaults | options))

    def _refund(self, amount: float = 28.5) -> aif.ToolCall:
        return aif.ToolCall("issue_refund", {"order_id": self._shop.order, "amount": amount})

    def test_a_run_reads_back_as_it_was_returned(self, driver: Driver) -> None:
        answer = f"{marker()} \0 Żółć 🧾 '; --\n"
        runtime = self._runtime(self._refund(), answer)
        outcome = driver.execute(runtime, _frame(), context={"customer": marker()})
        assert outcome.fulfilled, outcome
        stored: Any = self._view().outcome(outcome.run_id)
        assert (stored.to_dict(), stored.history) == (outcome.to_dict(), outcome.history)
        assert replay(self._view(), outcome.run_id).problems == []

    def test_its_events_are_the_ones_that_happened_and_hold_no_content(
        self, driver: Driver
    ) -> None:
        heard = InMemoryTelemetry()
        runtime = self._runtime(self._refund(), answer := marker(), telemetry=heard)
        run_id = driver.execute(runtime, _frame()).run_id
        stored, happened = self._view().events(run_id), heard.for_trace(run_id)
        stored[0] = replace(stored[0], data={k: stored[0].data[k] for k in happened[0].data})
        assert normalised(stored) == normalised(happened)
        text = json.dumps([event.to_dict() for event in self._view().events(run_id)])
        assert [word for word in (answer, self._shop.order) if word in text] == []

    def test_a_call_is_on_record_before_it_is_made(self, driver: Driver) -> None:
        run_id, latest = marker(), []

        def note(order_id: str = "", amount: float = 0) -> str:
            latest.append(watcher.events(run_id)[-1].kind)
            return "Done."

        watcher = self._view()
        tools = [aif.Tool("issue_refund", "Refund an order.", self._shop.tools[1].params, note)]
        runtime = self._runtime(self._refund(), note, tools=tools)
        assert driver.execute(runtime, _frame(), run_id=run_id).fulfilled
        assert latest == ["effect_started", "model_reserved"]

    def test_a_run_is_paused_approved_and_finished_on_three_views(self, driver: Driver) -> None:
        script = (self._refund(NEEDS_A_PERSON), "Refunded.")
        pending = driver.execute(self._runtime(*script), _frame())
        office = self._runtime()
        (approval,) = office.journal.inbox()
        assert (approval.id, approval.args) == (pending.approvals[0].id, script[0].args)
        office.approve(approval.id, by="dana")
        with pytest.raises(aif.RunStateError, match="dana"):
            self._runtime().reject(approval.id, by="lee")
        for _ in range(2):
            outcome = driver.resume(self._runtime(*script), pending.run_id)
            assert (outcome.codes, outcome.decisions[0].approved_by) == ([], "dana")
        assert (len(self._shop.refunded), len(self._asked)) == (1, 2)
        assert list(office.journal.inbox()) == []

    def test_callers_with_one_id_at_once_share_one_run(self, driver: Driver) -> None:
        runtimes = [self._runtime(_slowly(self._refund()), "Done.") for _ in range(3)]
        outcomes = driver.spread(runtimes, [(_frame(), {"run_id": "ticket"})] * 6)
        assert {(o.run_id, o.fulfilled) for o in outcomes} == {("ticket", True)}
        assert (len(self._shop.refunded), len(self._asked)) == (1, 2)
        other = driver.execute(self._runtime("Done."), _frame("Other work."), run_id="ticket")
        assert other.codes == ["RUN_ID_CONFLICT"]

    def test_a_budget_is_shared_to_the_cent(self, driver: Driver) -> None:
        budget = aif.Budget(name := marker(), usd=1)
        runtimes = [self._runtime(_slowly("Done."), budget=budget) for _ in range(3)]
        outcomes = driver.spread(runtimes, [(_frame(), {})] * 16)
        assert sorted(o.codes for o in outcomes) == [[]] * 10 + [["BUDGET_EXHAUSTED"]] * 6
        assert (len(self._asked), self._view().spent_usd(name)) == (10, 1.0)
        assert self._runtime().ledger().total().cost_usd == 1.0

    def test_two_runs_cannot_both_see_that_an_order_is_not_refunded(self, driver: Driver) -> None:
        def facts(tool: str, args: object) -> dict[str, bool]:
            refunded = bool(self._shop.refunded)
            time.sleep(0.05)
            return {"refunded": refunded}

        rules = [{"id": "twice", "when": _CHECKED_TWICE, "action": "deny"}]
        tools: dict[str, Any] = {"issue_refund": {"action": "allow", "rules": rules}}
        strict = aif.OrgPolicy(privileged_capabilities=frozenset({CAPABILITY}), tools=tools)
        barrier = threading.Barrier(3)

        def together() -> aif.ToolCall:
            barrier.wait(30)
            return self._refund()

        runtimes = [self._runtime(together, "Done.", policy=strict, facts=facts) for _ in range(3)]
        outcomes = driver.spread(runtimes, [(_frame(), {})] * 3)
        assert sorted(o.decisions[0].rule_ids for o in outcomes) == [[], ["twice"], ["twice"]]
        assert len(self._shop.refunded) == 1

    def test_an_unknown_effect_blocks_its_key_until_it_is_resolved(self, driver: Driver) -> None:
        script = (self._refund(), "Done.")
        self._shop.breaks_after_paying = True
        first = driver.execute(self._runtime(*script), _frame())
        self._shop.breaks_after_paying = False
        second = driver.execute(self._runtime(*script), _frame())
        assert (first.codes, second.decisions[0].rule_ids) == (
            ["EFFECT_UNKNOWN"],
            ["gate:unknown-effect"],
        )
        (effect,) = self._view().inbox()
        self._runtime().resolve(effect.id, happened=True, by="dana")
        assert driver.resume(self._runtime(*script), first.run_id).fulfilled
        assert len(self._shop.refunded) == 1
        assert driver.execute(self._runtime(*script), _frame()).decisions[0].action == "allow"

    def test_runs_are_listed_newest_first_and_can_be_filtered(self, driver: Driver) -> None:
        done = driver.execute(self._runtime("Done."), _frame())
        time.sleep(0.02)  # some clocks tick slowly
        pending = driver.execute(self._runtime(self._refund(NEEDS_A_PERSON)), _frame())
        time.sleep(0.02)
        refused = driver.execute(self._runtime("Done."), _frame(capability="other.work"))
        journal = self._view()
        listed = list(journal.runs())
        assert [(run.run_id, run.status, list(run.codes), run.cost_usd) for run in listed] == [
            (o.run_id, o.status, o.codes, o.usage.cost_usd) for o in (refused, pending, done)
        ]
        assert list(journal.runs(status="pending")) == listed[1:2]
        assert list(journal.runs(capability=CAPABILITY)) == listed[1:]
        assert list(journal.runs(since=listed[1].started_at)) == listed[:2]
        with pytest.raises(aif.RunStateError):
            journal.events(marker())

    def test_a_listing_goes_on_from_any_run_and_can_keep_to_a_prefix(self, driver: Driver) -> None:
        runtime = self._runtime("Done.")
        for run_id in ("a%1", "A%2", "ab3", "a%4"):
            driver.execute(runtime, _frame(), run_id=run_id)
        journal = self._view()
        listed = list(journal.runs())
        for place, run in enumerate(listed):
            assert list(journal.runs(before=(run.started_at, run.run_id))) == listed[place + 1 :]
        assert sorted(run.run_id for run in journal.runs(prefix="a%")) == ["a%1", "a%4"]

    def test_spend_is_listed_by_budget_and_by_period(self, driver: Driver) -> None:
        for name, usd in (("b", 5), ("b", 2), ("a", 0.05), ("b", 0.25)):
            driver.execute(self._runtime("Done.", budget=aif.Budget(name, usd)), _frame())
            time.sleep(0.02)  # some clocks tick slowly
        journal = self._view()
        assert journal.budgets() == [("a", 0.05, 0, 0), ("b", 0.25, 0.2, 0)]
        first, second, third, _ = sorted(run.started_at for run in journal.runs())
        assert journal.spend_by_period([first - 9, first, third]) == [0, 0.2, 0]
        assert journal.spend_by_period([second]) == [0.1]

    def test_erasing_forgets_an_ended_runs_content_and_nothing_else(self, driver: Driver) -> None:
        runtime = self._runtime(self._refund(), "Done.")
        erased, kept = (driver.execute(runtime, _frame(), run_id=name) for name in "ab")
        pending = driver.execute(self._runtime(self._refund(NEEDS_A_PERSON)), _frame())
        events = self._view().events("a")
        self._view().erase(erased.run_id)
        with pytest.raises(aif.RunStateError):
            self._view().erase(pending.run_id)
        journal = self._view()
        assert (journal.content("a"), journal.events("a")[: len(events)]) == ([], events)
        assert self._shop.order in str(journal.content(kept.run_id))
        assert driver.execute(runtime, _frame(), run_id="a").codes == ["RUN_ID_CONFLICT"]
        assert runtime.ledger().by("run")["a"].cost_usd == 0.2


class _Model:
    """Replies by the turn of the conversation, so runs can share it. A line may be a function."""

    name = price_key = "model"

    def __init__(self, script: tuple[Any, ...], asked: list[None]) -> None:
        self._script, self._asked = script, asked

    def complete(
        self, system: str, messages: list[Any], tools: list[Any], max_tokens: int | None = None
    ) -> aif.ModelResponse:
        self._asked.append(None)
        line = self._script[sum(message["role"] == "assistant" for message in messages)]
        line = line() if callable(line) else line
        text, calls = (line, []) if isinstance(line, str) else ("", [line])
        return aif.ModelResponse(text, calls, 10, 100, finish_reason="stop")


def _slowly(line: Any) -> Any:
    def say() -> Any:
        time.sleep(0.05)
        return line

    return say


def _frame(objective: str = "Settle it.", capability: str = CAPABILITY) -> aif.RequestFrame:
    builder = aif.request(capability).objective(objective)
    return builder.limits(tools=["issue_refund"], tokens=100).build()
