"""`aif cancel` and `aif writeoff`, and going on after an outage."""

from pathlib import Path

import pytest

APP = """
import pathlib
import agentintentframe as aif

@aif.tool
def issue_refund(order: str) -> str:
    with open("paid.txt", "a") as paid:
        print(order, file=paid)

class Model:
    name = price_key = "m"

    def complete(self, system, messages, tools, *, max_tokens=None):
        if len(messages) == 1:
            return aif.ModelResponse("", [aif.ToolCall("issue_refund", {"order": "A1"})], 1, 10)
        if pathlib.Path("outage").exists():
            raise aif.ExecutorError("It is down.", transient=True, retry_after=0)
        return aif.ModelResponse("Settled.", (), 1, 10)

runtime = aif.FrameRuntime(
    aif.AgentExecutor(Model()),
    aif.OrgPolicy(privileged_capabilities=["support.refund"], max_tokens_ceiling=100),
    tools=[issue_refund],
    prices={"m": aif.Price(0, 1000)},
    budget=aif.Budget("day", usd=100),
)
"""


@pytest.fixture
def stopped(aif, write):
    write("desk.py", APP)
    write("outage", "")
    return aif("run refund.yaml --app desk:runtime --run-id t")


def test_an_outage_after_an_effect_says_how_to_go_on_and_pays_once(aif, stopped):
    assert (stopped.status, "aif resume t --app desk:runtime" in stopped.err) == (1, True)
    assert "may help" not in stopped.err
    Path("outage").unlink()
    assert aif("resume t --app desk:runtime")[:2] == (0, "Settled.\n")
    assert Path("paid.txt").read_text() == "A1\n"


def test_a_cancelled_run_lists_its_effects_and_can_be_erased(aif, stopped):
    refused = aif("erase t")
    assert (refused.status, "cancel" in refused.out) == (1, True)
    outcome = aif("cancel t --by operator --json").json
    assert (outcome["codes"], outcome["effects"][0]["args"]) == (["CANCELLED"], {"order": "A1"})
    assert "issue_refund" in aif("cancel t").out
    assert (aif("erase t").status, aif("replay t").status, aif("cancel u").status) == (0, 0, 2)


def test_estimated_charges_stand_apart_until_they_are_written_off(aif, stopped):
    def total():
        sums = aif("costs --json").json["total"]
        return [sums[name] for name in ("cost_usd", "estimated_usd", "written_off_usd")]

    unconfirmed = aif("writeoff --since 1h")
    assert (unconfirmed.status, "$0.30" in unconfirmed.err, total()) == (2, True, [0.31, 0.3, 0])
    assert "ESTIMATED" in aif("costs").out
    assert aif("writeoff --since 1h --yes --by operator --json").json["written_off_usd"] == 0.3
    assert (total(), aif("writeoff t --yes").status) == ([0.01, 0, 0.3], 2)
    assert "by operator" in aif("runs show t").out
