"""A rule that cannot work is an error, found before any run."""

from datetime import datetime
from decimal import Decimal
from typing import Any, Literal

import pytest
from pydantic import BaseModel

import agentintentframe as aif


class Address(BaseModel):
    country: str


@aif.tool
def pay(
    amount: float,
    fee: Decimal,
    method: Literal["card", "wire"],
    at: datetime,
    to: Address | None = None,
    urgent: bool = False,
    tags: list[str] = (),
    extra: dict[str, Any] | None = None,
    anything: Any = None,
):
    """Pay."""


def policy(when, action="allow", verdict="deny", **entry):
    rule = {"id": "the-rule", "when": when, "action": verdict}
    table = {"pay": {"action": action, "rules": [rule], **entry}}
    return aif.OrgPolicy(privileged_capabilities=["desk"], tools=table)


def runtime(policy, tools=(pay,), **options):
    executor = aif.AgentExecutor(aif.ScriptedModel(["Done."]))
    return aif.FrameRuntime(executor, policy, tools=tools, **options)


def compare(field, op, value=None, **ref):
    return {"field": field, "op": op, **(ref or ({} if value is None else {"value": value}))}


FRAME = aif.request("desk").objective("Pay.").limits(tools=["pay"]).build()
MISSPELT = compare("args.amuont", "missing")


@pytest.mark.parametrize(
    ("when", "words"),
    [
        (MISSPELT, "no argument 'amuont'. Did you mean 'amount'"),
        ({"not": {"any": [compare("args.urgent", "==", True), MISSPELT]}}, "amuont"),
        (compare("facts.total", "<", ref="args.amuont"), "amuont"),
        (compare("args.to.county", "==", "NO"), "Did you mean 'country'"),
        (compare("args.amount.value", ">", 1), "no member of amount"),
        (compare("run.sum.pay.amuont", ">", 1), "amuont"),
        (compare("run.sum.pay.method", ">", 1), "cannot be summed"),
        (compare("args.amount", "==", "100"), "is a number"),
        (compare("args.amount", "in", ["1", "2"]), "is a number"),
        (compare("args.amount", "matches", "^1"), "is a number"),
        (compare("args.urgent", "==", "true"), "is true or false"),
        (compare("args.at", ">", 5), "is text"),
        (compare("args.tags", "==", "vip"), "is a list"),
        (compare("args.method", "==", "Wire"), "Did you mean 'wire'"),
        (compare("args.method", "in", ["card", "wirre"]), "Did you mean 'wire'"),
        (compare("args.at", "==", "2030-13-01"), "is a date-time"),
        (compare("args.amount", "==", ref="args.method"), "is a number"),
        (compare("facts.x", "in", ref="args.method"), "needs a list"),
        (compare("identity.scopes", "==", "admin"), "is a list"),
        (compare("run.calls.pay", "==", "1"), "is a number"),
    ],
)
def test_a_runtime_refuses_a_rule_that_does_not_fit_its_tool(when, words):
    with pytest.raises(aif.ConfigError, match="the-rule") as raised:
        runtime(policy(when))
    assert words in str(raised.value)


@pytest.mark.parametrize(
    "when",
    [
        compare("args.fee", ">", 1),
        compare("args.fee", "==", "1.50"),
        compare("args.to.country", "not_in", ["NO"]),
        compare("args.to", "missing"),
        compare("args.extra.any.depth", "==", 1),
        compare("args.anything.at.all", "matches", "x"),
        compare("args.method", "in", ["wire", "cheque"]),
        compare("args.method", "in", []),
        compare("args.tags", "==", ["vip"]),
        compare("context.tag", "in", ref="args.tags"),
        compare("run.sum.pay.fee", ">", ref="facts.limit"),
    ],
)
def test_a_rule_that_can_work_is_accepted(when):
    assert runtime(policy(when)).execute(FRAME).fulfilled


def test_a_schema_that_takes_any_member_takes_any_rule():
    tool = aif.Tool("pay", "", {"additionalProperties": True}, print)
    assert runtime(policy(MISSPELT), [tool]).execute(FRAME).fulfilled


def test_a_key_must_be_an_argument():
    with pytest.raises(aif.ConfigError, match="key: pay has no argument 'order'"):
        runtime(policy(compare("args.amount", ">", 1), key=["order"]))


@pytest.mark.parametrize("action", ["ask", "deny"])
def test_an_exception_to_a_stricter_action_is_refused_and_its_policy_still_loads(action):
    loaded = policy(compare("args.amount", "<", 5), action, "allow")
    with pytest.raises(aif.ConfigError, match="the-rule cannot allow anything"):
        runtime(loaded, tools=())


def test_a_tool_that_comes_later_is_checked_before_any_spend():
    later = runtime(policy(MISSPELT), tools=())
    later.tools.add(pay)
    outcome = later.execute(FRAME)
    assert (outcome.codes, outcome.usage.model_calls) == (["INVALID_RULE"], 0)


def test_observe_mode_reports_such_a_rule_and_goes_on():
    outcome = runtime(policy(MISSPELT), mode="observe").execute(FRAME)
    assert (outcome.fulfilled, outcome.would_block) == (True, ["INVALID_RULE"])
