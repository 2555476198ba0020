"""Approving, rejecting and resolving, and what becomes of the run."""

import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from fastapi.testclient import TestClient

import agentintentframe as aif
from agentintentframe_sql import SqlJournal


def code(response):
    return response.status_code, response.json()["error"]["code"]


def approve(shop, pending, name="dana"):
    return shop.client(name).post(f"/v1/approvals/{pending.approvals[0].id}/approve")


def test_the_inbox_has_the_call_and_an_approval_is_recorded_under_the_tokens_name(shop):
    pending = shop.ask("REFUND A1 150 torn")
    (item,) = shop.client("vic").get("/v1/inbox").json()["waiting"]
    assert [item[key] for key in ("tool", "args", "facts", "rule_ids", "reasons")] == [
        "refund",
        {"order": "A1", "amount": 150, "note": "torn"},
        {"total": 900},
        ["big"],
        ["It is over $100."],
    ]
    outcome = approve(shop, pending, "lee").json()["outcome"]
    assert (outcome["answer"], outcome["decisions"][0]["approved_by"]) == ("Settled.", "lee")
    assert (shop.paid, len(shop.model.told)) == ([("A1", 150)], 2)
    assert aif.replay(shop.journal, pending.run_id).ok


def test_a_rejection_needs_a_reason_and_the_model_is_told_it(shop):
    path, dana = f"/v1/approvals/{shop.ask().approvals[0].id}/reject", shop.client("dana")
    assert code(dana.post(path, json={"reason": " "})) == (422, "INVALID_REQUEST")
    assert dana.post(path, json={"reason": "No receipt."}).json()["status"] == "fulfilled"
    assert ("No receipt." in shop.model.told[-1], shop.paid) == (True, [])


def test_approvers_at_once_on_two_servers_pay_once(durable_shop, journal_url):
    shop, barrier = durable_shop, threading.Barrier(6)
    path = f"/v1/approvals/{shop.ask().approvals[0].id}/approve"

    def click(client):
        barrier.wait(30)
        return client.post(path)

    with SqlJournal(journal_url) as other, ThreadPoolExecutor(6) as pool:
        clients = [shop.client("dana")] * 3 + [shop.serve(journal=other).client("lee")] * 3
        won, *lost = sorted(pool.map(click, clients), key=lambda response: response.status_code)
    assert [code(response) for response in lost] == [(409, "ALREADY_ANSWERED")] * 5
    assert won.json()["outcome"]["decisions"][0]["approved_by"] in lost[0].text
    assert shop.paid == [("A1", 150)]


def test_an_effect_that_happened_is_not_made_again(durable_shop):
    shop = durable_shop
    shop.breaks()
    path, dana = (
        f"/v1/effects/{shop.ask('REFUND A1 50').effects[0].id}/resolve",
        shop.client("dana"),
    )
    assert code(dana.post(path, json={"happened": "false"})) == (422, "INVALID_REQUEST")
    assert code(dana.post(path, json={"happened": False, "result": "x"}))[0] == 422
    assert dana.post(path, json={"happened": True, "result": "R-7"}).json()["status"] == "fulfilled"
    assert code(dana.post(path, json={"happened": False})) == (409, "ALREADY_ANSWERED")
    assert (shop.paid, shop.model.told[-1]) == ([("A1", 50)], "R-7")


def test_saying_twice_that_it_did_not_happen_makes_the_call_once_more(durable_shop):
    shop = durable_shop
    shop.breaks()
    path, dana = (
        f"/v1/effects/{shop.ask('REFUND A1 50').effects[0].id}/resolve",
        shop.client("dana"),
    )
    (again,) = dana.post(path, json={"happened": False}).json()["waiting"]
    assert code(dana.post(path, json={"happened": False})) == (409, "ALREADY_ANSWERED")
    assert (again["tries"], len(shop.paid)) == (2, 2)
    assert dana.post(path, json={"happened": True, "tries": 2}).json()["status"] == "fulfilled"


CRASH = """
import os, pathlib, runpy, sys
from agentintentframe_sql import SqlJournal
folder = pathlib.Path(sys.argv[2])
journal = SqlJournal(folder / "runs.db", lease_seconds=2)
shop = runpy.run_path(sys.argv[1])["Shop"](folder, journal, None)
shop.after_paying = lambda: os._exit(9)
shop.ask("REFUND A1 50")
"""


def test_a_payment_cut_short_by_a_crash_is_resolved_and_not_made_again(file_shop, tmp_path):
    command = [sys.executable, "-c", CRASH, Path(__file__).with_name("conftest.py"), tmp_path]
    assert subprocess.call(command) == 9
    dana = file_shop.client("dana")
    while not (waiting := dana.get("/v1/inbox").json()["waiting"]):  # until its lease ends
        time.sleep(0.1)
    run = dana.post(f"/v1/effects/{waiting[0]['id']}/resolve", json={"happened": True}).json()
    assert (run["status"], file_shop.paid) == ("fulfilled", [])


def test_a_server_that_is_stopping_lets_a_run_finish(shop):
    pending, headers = shop.ask(), {"Authorization": "Bearer secret-lee"}
    shop.after_paying = lambda: time.sleep(0.3)
    with TestClient(shop.app, headers=headers) as client:
        client.post(f"/v1/approvals/{pending.approvals[0].id}/approve?wait=0")
    assert shop.journal.outcome(pending.run_id).fulfilled


OTHERS = {
    "its policy": lambda shop: {"policy": shop.policy(max_model_calls=99)},
    "the tool refund": lambda shop: {"tools": []},
    "its app's facts": lambda shop: {"facts": None},
    "its executor": lambda shop: {"executor": "extractive"},
    "the prompts": lambda shop: {"executor": aif.AgentExecutor(shop.model, system="Be rude.")},
}


@pytest.mark.parametrize("need", OTHERS)
def test_another_runtimes_run_gets_its_answer_and_is_left_for_that_runtime(shop, need):
    pending = shop.ask()
    run = approve(shop.serve(**OTHERS[need](shop)), pending).json()
    assert (run["status"], shop.paid, len(shop.model.told)) == ("pending", [], 1)
    assert need in run["left_because"]
    assert shop.journal.events(pending.run_id)[-1].kind == "approval_answered"
    assert shop.client("vic").get("/v1/inbox").json()["stalled"][0]["run_id"] == pending.run_id
    resumed = shop.serve().client("lee").post(f"/v1/runs/{pending.run_id}/resume").json()
    assert (resumed["status"], shop.paid) == ("fulfilled", [("A1", 150)])


@pytest.mark.parametrize("lax", [{"approver": lambda approval: True}, {"mode": "observe"}])
def test_a_laxer_server_lets_through_only_what_was_approved(shop, lax):
    policy = shop.policy(review_required_at=["Secret"])
    review = shop.ask(frame=shop.frame(classification="Secret"), policy=policy)
    run = approve(shop.serve(policy=policy, **lax), review).json()
    assert ([item["tool"] for item in run["waiting"]], shop.paid) == (["refund"], [])


def test_a_nested_runs_approval_goes_on_with_the_outermost(file_shop):
    shop = file_shop

    @aif.tool(read_only=True)
    def delegate():
        """Hand it over."""
        return shop.ask().answer

    model = aif.ScriptedModel([aif.ToolCall("delegate"), "Handed over."])
    options = {"executor": aif.AgentExecutor(model), "tools": [delegate]}
    options["policy"] = shop.policy(tools=None)
    frame = shop.frame(limits={"tools": ["delegate", "refund"]})
    pending = shop.ask(run_id="outer", frame=frame, **options)
    inner = pending.approvals[0].run_id
    assert "REFUND A1 150" in shop.serve(**options).signed_in().get("/").text
    assert len(shop.client("vic").get("/v1/inbox").json()["waiting"]) == 1
    run = approve(shop, pending).json()
    assert (run["run_id"], run["status"], shop.paid) == ("outer", "fulfilled", [("A1", 150)])
    assert "Nested in" in shop.signed_in().get("/run", params={"id": inner}).text


def test_an_expired_approval_is_refused_and_its_run_can_be_ended(shop):
    policy = shop.policy(approval_ttl_seconds=0.01)
    pending = shop.serve(policy=policy).ask(policy=policy)
    asked = next(e for e in shop.journal.events(pending.run_id) if e.kind == "approval_requested")
    time.sleep(0.02)
    dana = shop.client("dana")
    assert code(dana.post(f"/v1/approvals/{asked.data['approval']}/approve")) == (409, "EXPIRED")
    assert "is fulfilled" in shop.press(shop.signed_in(), "/resume").text
    assert shop.paid == []


def test_an_id_that_names_no_question_is_not_found(shop):
    run_id, dana = shop.ask().run_id, shop.client("dana")
    for item in ("absent", "absent.a1", f"{run_id}.a0", run_id):
        assert code(dana.post(f"/v1/approvals/{item}/approve")) == (404, "NOT_FOUND")


def test_an_approver_cancels_a_run_and_its_unknown_effect_stays_in_the_inbox(durable_shop):
    shop, dana = durable_shop, durable_shop.client("dana")
    shop.breaks()
    pending = shop.ask("REFUND A1 50")
    path = f"/v1/runs/{pending.run_id}/cancel"
    assert code(shop.client("vic").post(path)) == (403, "FORBIDDEN")
    assert dana.post(path).json()["outcome"]["codes"] == ["CANCELLED", "EFFECT_UNKNOWN"]
    [item] = dana.get("/v1/inbox").json()["waiting"]
    assert dana.post(f"/v1/effects/{item['id']}/resolve", json={"happened": False}).is_success
    inbox = dana.get("/v1/inbox").json()
    assert (inbox["waiting"], inbox["stalled"], len(shop.paid)) == ([], [], 1)


@pytest.mark.parametrize(("button", "status"), [("/resume", "fulfilled"), ("/cancel", "refused")])
def test_a_run_that_an_outage_stopped_is_resumed_or_cancelled_in_the_console(shop, button, status):
    def fail(*request, **settings):
        raise aif.ExecutorError("It is down.", transient=True, retry_after=0, billed=False)

    class Flaky:
        name, price_key, is_up = shop.model.name, shop.model.price_key, False

        def complete(self, *request, max_tokens=None):
            send = shop.model.complete if self.is_up or not shop.paid else fail
            return send(*request, max_tokens=max_tokens)

    model = Flaky()
    stopped = shop.serve(executor=aif.AgentExecutor(model)).submit(ticket="REFUND A1 50").json()
    assert (stopped["status"], stopped["outcome"]["resumable"]) == ("interrupted", True)
    assert len(shop.client("dana").get("/v1/inbox").json()["stalled"]) == 1
    model.is_up = True
    shop.press(shop.signed_in(), button, f"/run?id={stopped['run_id']}")
    assert (shop.journal.outcome(stopped["run_id"]).status, len(shop.paid)) == (status, 1)
