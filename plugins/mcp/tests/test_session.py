"""A client that retries, rewords, splits and reconnects gets no more than one run would."""

import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from itertools import count
from uuid import UUID

import pytest

import agentintentframe as aif
from agentintentframe_mcp import Gateway, _session
from agentintentframe_sql import SqlJournal

# A context whose runs have the same trace id as those of an empty one.
TWIN = next(c for n in count() if _session.digest(c := {"id": n})[:2] == _session.digest({})[:2])


def cap(most):
    when = {"field": "run.sum.refund.amount", "op": ">", "value": most}
    return {"id": "cap", "when": when, "action": "deny"}


def time_out():
    raise TimeoutError


@pytest.fixture
def later(monkeypatch):
    now = time.time
    return lambda seconds: monkeypatch.setattr(time, "time", lambda: now() + seconds)


def test_a_retry_gets_the_earlier_result_however_it_is_spelt(desk):
    gateway = desk.gateway(key=None)
    desk.refund(gateway, "A", 68)
    again = desk.said(gateway.call_tool("refund", {"note": "none", "amount": 68.0, "order": "A"}))
    assert (again["status"], desk.paid) == ("repeat", [("A", 68)])
    assert again["text"].endswith('Its earlier result: {"refunded":68.0}')
    notes = [e.data["values"] for e in desk.journal.events(again["run_id"]) if e.kind == "note"]
    assert [note["rule"] for note in notes] == ["session:repeat"]


def test_a_key_is_used_once_and_a_denied_call_does_not_use_it(desk):
    gateway = desk.gateway()
    statuses = [desk.refund(gateway, "A", amount)["status"] for amount in (450, 60, 61)]
    assert (statuses, desk.paid) == (["denied", "done", "denied"], [("A", 60)])


def test_an_approval_is_asked_once_and_pays_once(desk):
    gateway = desk.gateway()
    first, *retries = (desk.refund(gateway, "A", 150) for _ in range(3))
    assert (first["status"], retries) == ("pending", [first, first])
    assert [item.id for item in desk.journal.inbox()] == [first["approval_id"]]
    assert first["approval_id"] in first["text"]
    desk.office.approve(first["approval_id"], by="dana")
    assert desk.paid == []
    assert [desk.refund(gateway, "A", 150)["status"] for _ in range(2)] == ["done", "repeat"]
    assert desk.paid == [("A", 150)]


def test_a_repeatable_tool_runs_again_and_needs_a_new_approval(desk):
    gateway = desk.gateway(repeatable=True)
    assert [desk.refund(gateway, "A", 5)["status"] for _ in range(2)] == ["done", "done"]
    desk.office.approve(desk.refund(gateway, "B", 150)["approval_id"], by="dana")
    assert [desk.refund(gateway, "B", 150)["status"] for _ in range(2)] == ["done", "pending"]


def test_a_waiting_call_holds_its_key_until_it_is_rejected_and_is_not_asked_again(desk):
    gateway = desk.gateway()
    approval_id = desk.refund(gateway, "A", 150)["approval_id"]
    assert [desk.refund(gateway, "A", n)["status"] for n in (149, 100)] == ["denied", "denied"]
    desk.office.reject(approval_id, by="dana", reason="Too much")
    assert desk.refund(gateway, "A", 100)["status"] == "done"
    for _ in range(2):
        assert "rejected: Too much" in desk.refund(gateway, "A", 150)["text"]
    assert (desk.paid, list(desk.journal.inbox())) == ([("A", 100)], [])


def test_an_expired_approval_pays_nothing_and_may_be_asked_again(desk, later):
    gateway = desk.gateway(policy={"approval_ttl_seconds": 600})
    first = desk.refund(gateway, "A", 150)
    desk.office.approve(first["approval_id"], by="dana")
    later(601)
    again = desk.refund(gateway, "A", 150)
    assert (again["status"], desk.paid) == ("pending", [])
    assert again["approval_id"] != first["approval_id"]


def test_rewording_cannot_flood_the_inbox(desk):
    gateway = desk.gateway(key=None)
    said = [desk.refund(gateway, "A", 150, note=str(n)) for n in range(25)]
    assert [one["status"] for one in said] == ["pending"] * 20 + ["denied"] * 5
    desk.office.approve(said[0]["approval_id"], by="dana")
    assert desk.refund(gateway, "A", 150, note="0")["status"] == "done"


def test_an_approved_call_is_decided_again_on_the_totals_of_now(desk):
    gateway = desk.gateway(cap(200))
    desk.office.approve(desk.refund(gateway, "A", 150)["approval_id"], by="dana")
    assert desk.refund(gateway, "B", 60)["status"] == "done"
    denied = desk.refund(gateway, "A", 150)
    assert (denied["status"], desk.paid) == ("denied", [("B", 60)])
    assert aif.replay(desk.journal, denied["run_id"]).ok


@pytest.mark.parametrize("seed", range(10))
def test_totals_decide_a_session_as_they_would_decide_one_run(desk, seed):
    chance = random.Random(seed)
    few_looks = {"not": {"field": "run.calls.refund", "op": "<=", "ref": "run.calls.lookup"}}
    rules = [cap(0.9), {"id": "look-first", "when": {"all": [few_looks]}, "action": "deny"}]
    tools = {"refund": {"action": "allow", "rules": rules}, "lookup": {"action": "allow"}}
    policy, earlier = aif.OrgPolicy(tools=tools), []
    for number in range(25):
        if number % 10 == 0:
            gateway = desk.gateway(policy={"tools": tools})
        call = ("lookup", {"order": "A"})
        if chance.random() < 0.6:
            call = ("refund", {"order": str(number), "amount": chance.choice([0.1, 0.2, 0.3])})
        allowed = policy.decide(*call, earlier=earlier).action == "allow"
        assert desk.said(gateway.call_tool(*call))["status"] == ("done" if allowed else "denied")
        earlier += [call] * allowed


@pytest.mark.parametrize("key", [["order"], None])
@pytest.mark.parametrize("happened", [True, False])
def test_an_unknown_effect_is_not_tried_again_until_resolved(desk, key, happened):
    gateway, desk.after_paying = desk.gateway(cap(100), key=key), time_out
    unknown = desk.refund(gateway, "A", 60)
    desk.after_paying = lambda: None
    assert (unknown["status"], desk.refund(gateway, "A", 60)) == ("unknown", unknown)
    if key:
        assert desk.refund(gateway, "A", 30, note="again")["status"] == "denied"
    assert desk.refund(gateway, "B", 41)["status"] == "denied"  # it counts towards the cap
    assert desk.refund(gateway, "B", 40)["status"] == "done"
    desk.office.resolve(unknown["effect_id"], happened=happened, by="dana")
    assert [desk.refund(gateway, "A", 60)["status"] for _ in range(2)] == ["done", "repeat"]
    assert desk.paid.count(("A", 60)) == (1 if happened else 2)


def test_a_call_that_did_not_happen_is_not_run_once_another_has_used_its_key(desk):
    gateway, desk.after_paying = desk.gateway(), time_out
    desk.office.resolve(desk.refund(gateway, "A", 60)["effect_id"], happened=False, by="dana")
    desk.after_paying = lambda: None
    assert [desk.refund(gateway, "A", n)["status"] for n in (59, 60)] == ["done", "denied"]


def test_the_window_forgets_what_was_done_but_never_an_unknown_effect(desk, later):
    options = {"key": None, "window_seconds": 600}
    gateway = desk.gateway(cap(100), **options)
    desk.refund(gateway, "A", 60)
    later(601)
    assert desk.refund(gateway, "A", 60)["status"] == "done"
    desk.after_paying = time_out
    desk.refund(gateway, "B", 5)
    later(10**6)
    for each in (gateway, desk.gateway(**options)):
        assert desk.refund(each, "B", 5)["status"] == "unknown"
    assert desk.paid.count(("B", 5)) == 1


def test_a_repeat_after_another_effect_waits_for_a_person_and_then_runs_once(desk):
    gateway = desk.gateway(key=None)
    statuses = [desk.refund(gateway, order, 5)["status"] for order in "AAB"]
    asked = desk.refund(gateway, "A", 5)
    assert [*statuses, asked["status"]] == ["done", "repeat", "done", "pending"]
    assert "repeatable" in asked["text"]
    desk.office.approve(asked["approval_id"], by="approver")
    restarted = desk.gateway(key=None)
    assert [desk.refund(restarted, "A", 5)["status"] for _ in range(2)] == ["done", "repeat"]
    assert [order for order, _ in desk.paid] == ["A", "B", "A"]


@pytest.mark.parametrize(
    ("entry", "statuses"),
    [
        ({"key": ["order"]}, ["done", "done", "repeat", "denied"]),
        ({"repeatable": True}, ["done", "done", "done", "done"]),
    ],
)
def test_the_policy_can_give_a_key_or_allow_repeats(desk, entry, statuses):
    table = {"refund": {"action": "allow", **entry}}
    gateway = desk.gateway(key=None, policy={"tools": table})
    calls = [("A", 5), ("B", 5), ("A", 5), ("A", 6)]
    assert [desk.refund(gateway, *call)["status"] for call in calls] == statuses


def test_a_session_compares_arguments_as_the_handler_gets_them(desk):
    closed = []

    @aif.tool
    def close(account: UUID, fee: Decimal):
        """Close an account."""
        closed.append(account)

    policy, account = aif.OrgPolicy(privileged_capabilities=["mcp"]), str(UUID(int=0xABC))
    gateway = Gateway(desk.office.replace(policy=policy, tools=[close]))
    calls = [{"account": account, "fee": 1.5}, {"account": account.upper(), "fee": "1.50"}]
    statuses = [desk.said(gateway.call_tool("close", call))["status"] for call in calls]
    assert (statuses, len(closed)) == (["done", "repeat"], 1)


def test_a_failed_call_holds_back_its_own_key_alone(desk):
    def fail():
        raise aif.ToolFailed("The bank said no.")

    gateway, desk.after_paying = desk.gateway(), fail
    failed = desk.refund(gateway, "A", 60)
    desk.after_paying = lambda: None
    assert (failed["status"], failed["text"]) == ("failed", "The bank said no.")
    assert desk.refund(gateway, "B", 60)["status"] == "done"
    desk.office.approve(desk.refund(gateway, "A", 59)["approval_id"], by="approver")
    assert [desk.refund(gateway, "A", 59)["status"] for _ in range(2)] == ["done", "repeat"]


@pytest.mark.parametrize(
    "other", [{"session": "staging"}, {"identity": aif.Identity("eve")}, {"context": TWIN}]
)
def test_another_session_can_use_neither_an_approval_nor_a_result(desk, other):
    ours, theirs = desk.gateway(), desk.gateway(**other)
    desk.office.approve(desk.refund(ours, "A", 150)["approval_id"], by="dana")
    assert desk.refund(theirs, "A", 150)["status"] == "pending"
    assert [desk.refund(each, "B", 5)["status"] for each in (ours, theirs)] == ["done", "done"]


def test_a_session_outlasts_the_runs_that_a_journal_in_memory_drops(desk_on):
    desk = desk_on(aif.MemoryJournal(max_runs=1))
    gateway = desk.gateway()
    assert [desk.refund(gateway, order, 5)["status"] for order in "ABCA"][-1] == "repeat"


def test_a_slow_effect_holds_up_other_effects_for_a_bounded_time_and_no_read(desk, monkeypatch):
    monkeypatch.setattr(_session, "TURN_WAIT_SECONDS", 0.05)
    gateway, began, finish = desk.gateway(), threading.Event(), threading.Event()
    desk.after_paying = lambda: (began.set(), finish.wait(30))
    with ThreadPoolExecutor() as pool:
        pool.submit(desk.refund, gateway, "A", 5)
        began.wait(30)
        statuses = [desk.refund(each, "B", 5)["status"] for each in (gateway, desk.gateway())]
        statuses.append(desk.said(gateway.call_tool("lookup", {"order": "A"}))["status"])
        finish.set()
    assert (statuses, desk.paid) == (["denied", "denied", "done"], [("A", 5)])


def test_servers_that_share_a_database_race_to_one_approval_one_payment_and_one_cap(
    desk_on, journal_url
):
    with SqlJournal(journal_url) as first, SqlJournal(journal_url) as second:
        desks = [desk_on(first), desk_on(second)]
        gateways = [desk.gateway(cap(200)) for desk in desks] * 3

        def race(orders, amount):
            with ThreadPoolExecutor(6) as pool:
                said = pool.map(desks[0].refund, gateways, orders, [amount] * 6)
                return sorted(one["status"] for one in said)

        assert race("AAAAAA", 150) == ["pending"] * 6
        (approval,) = first.inbox()
        desks[1].office.approve(approval.id, by="dana")
        assert race("AAAAAA", 150) == ["done"] + ["repeat"] * 5
        assert race("BCDEFG", 20) == ["denied"] * 4 + ["done"] * 2
        assert sum(amount for desk in desks for _, amount in desk.paid) == 190
        assert all(aif.replay(first, run.run_id).ok for run in list(first.runs()))
