"""A journal whose events are of format 2 is verified, read, and gone on with."""

import shutil
from pathlib import Path
from uuid import UUID

import pytest

import agentintentframe as aif
from agentintentframe_sql import SqlJournal

ACCOUNT = "00000000-0000-0000-0000-000000000abc"
FRAME = aif.request("desk").objective("Settle it.").limits(tools=["refund"], tokens=100).build()
RUNS = {
    "stopped": ("interrupted", ("EXECUTOR_ERROR",), 0.01),
    "failed": ("fulfilled", (), 0.02),
    "cancelled": ("refused", ("CANCELLED", "EFFECT_UNKNOWN"), 0.01),
}


def paying(account, amount="19.90"):
    call = aif.ToolCall("refund", {"account": account, "amount": amount})
    return aif.ModelResponse("", [call], 1, 10)


def desk_on(journal, *replies, handler):
    """A resumed run must ask for what it asked before, so none of this may change."""

    def refund(account, amount):
        return handler(account)

    table = {"refund": {"action": "allow", "key": ["account"]}}
    # The schema is written out, since pydantic's own differs between its versions.
    members = {"account": {"format": "uuid"}, "amount": {"format": "decimal"}}
    return aif.FrameRuntime(
        aif.AgentExecutor(aif.ScriptedModel(replies, "small")),
        aif.OrgPolicy(privileged_capabilities=["desk"], tools=table),
        tools=[aif.Tool("refund", "Refund it.", {"properties": members}, refund)],
        prices={"small": aif.Price(0, 1000)},
        budget=aif.Budget("april", usd=50),
        journal=journal,
    )


@pytest.fixture
def journal(tmp_path):
    stored = Path(__file__).with_name("journal-2") / "journal.db"
    with SqlJournal(shutil.copy(stored, tmp_path)) as opened:
        yield opened


def test_every_run_is_listed_and_replays_and_the_write_off_stands(journal):
    assert {run.run_id: (run.status, run.codes, run.cost_usd) for run in journal.runs()} == RUNS
    assert [aif.replay(journal, run_id).problems for run_id in RUNS] == [[]] * 3
    total = aif.Ledger(journal.charges).total()
    assert (total.cost_usd, total.written_off_usd, journal.spent_usd("april")) == (0.04, 0.3, 0.04)


def test_a_stopped_run_goes_on_and_knows_its_effect_in_any_spelling(journal):
    outcome = desk_on(journal, paying(ACCOUNT, 19.9), "Done.", handler=pytest.fail).resume(
        "stopped"
    )
    assert (outcome.answer, outcome.decisions[1].rule_ids) == ("Done.", ["gate:repeat"])


@pytest.mark.parametrize(("number", "rule_id"), [(1, "gate:failed"), (2, "gate:unknown-effect")])
def test_failed_and_unknown_effects_still_hold_their_keys_back(journal, number, rule_id):
    runtime = desk_on(journal, paying(str(UUID(int=number))), "Done.", handler=pytest.fail)
    assert runtime.execute(FRAME).decisions[0].rule_ids == [rule_id]
