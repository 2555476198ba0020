"""`aif batch --queue`, run again with changes while an earlier command's runs are on the queue."""

import json
import re
import signal
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest

import agentintentframe as aif
from agentintentframe.storage import recorded_budget
from agentintentframe_cli import main
from agentintentframe_cli._batches.edits import Edits
from agentintentframe_sql import SqlJournal
from agentintentframe_workers._engine import _Submitter
from plugins.workers.tests.fleet import until
from plugins.workers.tests.serving import serving

ASK = {"id": "big", "when": {"field": "args.order", "op": "==", "value": "big"}, "action": "ask"}


class Model:
    name = price_key = "m"

    def complete(self, system, messages, tools, max_tokens=None):
        call = aif.ToolCall(
            "refund", {"order": re.search(r"order: (.+)", messages[0]["content"])[1]}
        )
        return aif.ModelResponse("Done.") if messages[1:] else aif.ModelResponse("", [call])


@pytest.fixture
def desk(postgres, tmp_path, monkeypatch):
    paid, may_pay = [], threading.Event()
    may_pay.set()

    @aif.tool
    def refund(order: str) -> str:
        """Refund an order."""
        paid.append(order)
        may_pay.wait(50)
        return "Paid."

    def batch(*items, objective="Refund.", usd=10, collect=True):
        frame = aif.request("desk").objective(objective).limits(tools=["refund"], tokens=50)
        Path("frame.json").write_text(frame.build().to_json())
        Path("i.jsonl").write_text("".join(json.dumps(item) + "\n" for item in items))
        line = f"batch frame.json i.jsonl --out out.jsonl --queue --app desk:runtime --budget {usd}"
        with monkeypatch.context() as patch:
            if not collect:
                patch.setattr(
                    _Submitter, "_collect", lambda _: signal.raise_signal(signal.SIGINT) or ()
                )
            return main(line.split())

    monkeypatch.chdir(tmp_path)
    table = {"refund": {"action": "allow", "rules": [ASK]}}
    with SqlJournal(postgres.new_database()) as journal:
        runtime = aif.FrameRuntime(
            aif.AgentExecutor(Model()),
            aif.OrgPolicy(privileged_capabilities=["desk"], tools=table),
            tools=[refund],
            prices={"m": aif.Price(1, 1)},
            journal=journal,
        )
        monkeypatch.setattr(sys, "path", list(sys.path))
        monkeypatch.setitem(sys.modules, "desk", SimpleNamespace(runtime=runtime))
        yield SimpleNamespace(runtime=runtime, batch=batch, paid=paid, may_pay=may_pay)


@pytest.mark.parametrize("objective", ["Refund.", "Pay it back."])
def test_no_worker_does_the_old_run_of_a_changed_or_removed_item(desk, objective):
    a, b, c = ({"id": name, "order": name} for name in "abc")
    desk.batch(a, b, c, collect=False)
    desk.batch(a | {"note": "x"}, c, objective=objective, collect=False)
    with serving(desk.runtime):
        assert desk.batch(a | {"note": "x"}, c, objective=objective) == 0
        assert sorted(desk.paid) == ["a", "c"]
        assert desk.batch(a | {"note": "x"}, b, c, objective=objective) == 0
    assert sorted(desk.paid) == ["a", "b", "c"]


def test_a_changed_item_is_held_if_a_worker_is_doing_its_old_run(desk, monkeypatch):
    def survey(edits, has_work, whole=Edits.survey):
        whole(edits, has_work)
        desk.may_pay.set()

    desk.batch({"id": 1, "order": "a"}, collect=False)
    desk.may_pay.clear()
    monkeypatch.setattr(Edits, "survey", survey)
    with serving(desk.runtime):
        until(lambda: desk.paid, 50)
        assert desk.batch({"id": 1, "order": "a", "note": "x"}) == 1
    row = json.loads(Path("out.jsonl").read_text())
    assert (desk.paid, row["id"], len(row["effects"])) == (["a"], 1, 1)


def test_a_lower_budget_binds_a_paused_run_whose_item_has_left(desk):
    journal = desk.runtime.journal
    with serving(desk.runtime):
        assert desk.batch({"id": 1, "order": "big"}) == 3
        assert desk.batch({"id": 2, "order": "b"}, usd=1) == 0
    (paused,) = journal.runs(status="pending")
    assert float(recorded_budget(journal.require(paused.run_id))["usd"]) == 1
