"""A signed SQLite journal is verified, read, and gone on with."""

import json
import sqlite3
from contextlib import closing

import pytest

import agentintentframe as aif
from agentintentframe_mcp import Gateway
from agentintentframe_sql import SqlJournal

RUNS = {
    "repaired": ("fulfilled", (), 0.008),
    "refused": ("refused", ("CRITERIA_FAILED",), 0.004),
    "not-admitted": ("refused", ("TOOL_ESCALATION",), 0),
    "asking": ("pending", ("APPROVAL_REQUIRED",), 0.002),
    "unknown": ("pending", ("EFFECT_UNKNOWN",), 0.002),
    "erased": ("fulfilled", (), 0.004),
    "queued": ("queued", (), 0),
}


def test_every_run_is_listed_and_replays(desk):
    listed = desk.journal.runs(capability="support.refund"), desk.journal.runs(status="refused")
    found = {run.run_id: (run.status, run.codes, run.cost_usd) for runs in listed for run in runs}
    assert found == RUNS
    assert [aif.replay(desk.journal, run.run_id).problems for run in desk.journal.runs()] == [
        []
    ] * 8


def test_every_event_has_the_data_that_was_stored(desk):
    with closing(sqlite3.connect("journal.db")) as database:
        stored = database.execute("SELECT run_id, seq, kind, data FROM aif_events").fetchall()
    assert len(stored) > 50
    for run_id, seq, kind, text in stored:
        event, data = desk.journal.events(run_id)[seq], json.loads(text)
        own = ("heading", "chosen", "versions")  # the journal's, which it takes out or fills in
        read, written = ({k: v for k, v in d.items() if k not in own} for d in (event.data, data))
        assert (event.kind, read) == (kind, written)


def test_a_repaired_run_gives_its_outcome_and_no_rejected_draft(desk):
    outcome = aif.replay(desk.journal, "repaired").outcome
    assert (outcome.answer, outcome.usage.attempts) == ("A1 is refunded.", 2)
    assert [decision.action for decision in outcome.decisions] == ["deny", "allow"]
    assert [(e.status, e.args["amount"], e.result) for e in outcome.effects] == [
        ("done", 50, "Refunded A1.")
    ]
    assert "zoe@" not in str(outcome.to_dict())
    assert "zoe@" in str(desk.journal.content("repaired"))


def test_its_own_policy_changes_no_decision_and_a_stricter_one_does(desk):
    def verdict(policy):
        (found,) = aif.what_if(desk.journal, policy=policy, runs=["repaired"])
        return found.verdict

    policy = aif.OrgPolicy.load("policy.yaml")
    assert (verdict(policy), verdict(policy.model_copy(update={"tools": {}}))) == (
        "same",
        "changed",
    )


def test_the_same_work_under_its_id_is_served_from_the_record(desk):
    runtime, frame = desk.runtime("Never sent."), aif.RequestFrame.load("frame.yaml")
    outcome = runtime.execute(frame, context={"customer": 7}, run_id="repaired")
    assert (outcome.answer, runtime.executor.model.calls, desk.paid) == ("A1 is refunded.", 0, [])


def test_a_pending_run_is_approved_and_resumed(desk):
    runtime = desk.runtime("C3 is refunded.")
    (approval,) = desk.journal.outcome("asking").approvals
    runtime.approve(approval.id, by="dana")
    assert runtime.resume("asking").answer == "C3 is refunded."
    assert (desk.paid, runtime.executor.model.calls) == ([("C3", 250)], 1)
    assert aif.replay(desk.journal, "asking").problems == []


def test_an_unknown_effect_blocks_its_key_until_it_is_resolved_and_is_not_repeated(desk):
    again = aif.ToolCall("refund", {"order": "D4", "amount": 41})
    other = desk.runtime(again, "D4 must wait.").execute(aif.RequestFrame.load("frame.yaml"))
    assert [decision.rule_ids for decision in other.decisions] == [["gate:unknown-effect"]]

    runtime = desk.runtime("D4 is refunded.")
    (effect,) = desk.journal.outcome("unknown").effects
    runtime.resolve(effect.id, happened=True, by="dana", result="It arrived.")
    assert (runtime.resume("unknown").answer, desk.paid) == ("D4 is refunded.", [])


def test_a_queued_run_is_taken_up(desk):
    assert desk.runtime("Nothing is owed on F6.").resume("queued").fulfilled


def test_an_erased_run_has_its_events_and_no_content(desk):
    assert desk.journal.content("erased") == []
    assert desk.journal.events("erased")[-1].kind == "content_erased"


def test_a_budget_goes_on_from_what_was_spent(desk):
    assert [(b.name, b.limit_usd, b.spent_usd) for b in desk.journal.budgets()] == [
        ("march", 5, 0.02)
    ]
    for name, codes in (("march", ["BUDGET_EXHAUSTED"]), ("april", [])):
        runtime = desk.runtime("Nothing is owed on H8.").replace(budget=aif.Budget(name, usd=0.03))
        assert runtime.execute(aif.RequestFrame.load("frame.yaml")).codes == codes


def test_an_mcp_session_remembers_its_call(desk):
    gateway = Gateway(desk.runtime("Never sent."), session="example")
    result = gateway.call_tool("refund", {"order": "G7", "amount": 20})
    assert (result["_meta"]["agentintentframe/call"]["status"], desk.paid) == ("repeat", [])


def test_another_key_reads_no_run(key):
    with (
        SqlJournal("journal.db", signing_key=key[::-1]) as journal,
        pytest.raises(aif.JournalError, match="not signed"),
    ):
        journal.outcome("repaired")
