"""Checks read the run's tool calls, and a figure in a result is supported."""

import re

import pytest

import agentintentframe as aif
from agentintentframe._journal import tool_calls
from agentintentframe_checks._content import figures_in_artifacts
from agentintentframe_checks._figures import reading


@pytest.fixture
def seen():
    """What a check named `sees_calls` was shown, each time. It passes an answer with "Done"."""
    shown = []

    @aif.register_check("sees_calls", "is done")
    def _(args, ctx):
        shown.append([(call.tool, call.completed) for call in ctx.calls])
        return aif.CheckOutcome("Done" in ctx.text)

    return shown


def figures(desk, result, answer, order_id="A1", **options):
    def lookup(order_id):
        if isinstance(result, Exception):
            raise result
        return result

    tools = [desk.lookup_tool(lookup)]
    runtime = desk.runtime(desk.call("lookup", order_id), answer, tools=tools, **options)
    ticket = desk.ticket(tools=["lookup"]).criterion("figures_in_artifacts").retries(0)
    outcome = desk.execute(runtime, ticket)
    assert aif.replay(runtime.journal, outcome.run_id).problems == []
    return outcome


@pytest.mark.parametrize(
    ("result", "true", "false"),
    [
        ("There are 348 sacks.", "348", "349"),
        ("There are 348 sacks.", "about 350", "about 400"),
        ({"counts": [120, 450]}, "450", "120,450"),
        ({"weight": 1.275}, "1.275", "1275"),
        ({"change": -4, "note": "line\n17"}, "-4 or 17", "+4"),
        ({"returned_percent": 21.7, "sacks": 9}, "21.7%", "9%"),
        (1.5e-05, "0.000015", "1.5"),
    ],
)
def test_a_figure_in_a_result_is_supported(one_desk, result, true, false):
    assert figures(one_desk, result, f"It is {true}.").fulfilled
    assert figures(one_desk, result, f"It is {false}.").codes == ["CRITERIA_FAILED"]


@pytest.mark.parametrize("echo", ["No 1250 here; 7 left.", "$1,250.00 for 7", {"q": 1250, "n": 7}])
def test_an_echo_of_the_arguments_supports_nothing(one_desk, echo):
    assert figures(one_desk, echo, "It is 7.", order_id="1250").fulfilled
    for answer in ("It is 1,250.", "It is about 1,300."):
        assert not figures(one_desk, echo, answer, order_id="1250").fulfilled


def test_an_error_or_a_denial_supports_nothing(desk):
    assert not figures(desk, aif.ToolError("Try in 348 seconds."), "It is 348.").fulfilled
    rule = desk.RULES[0] | {"action": "deny"}
    runtime = desk.runtime(desk.refund(500), "The limit is $100.", rules=[rule])
    outcome = desk.execute(runtime, desk.ticket().criterion("figures_in_artifacts").retries(0))
    assert "$100" in runtime.executor.model.told[0]
    assert outcome.codes == ["CRITERIA_FAILED"]


def test_a_check_gets_each_call_whole_and_cannot_change_the_record(desk):
    shown = []

    @aif.register_check("keeps_calls", "is kept")
    def _(args, ctx):
        shown.append((ctx.calls[0].args.pop("amount"), ctx.calls[0], len(ctx.calls)))
        return aif.CheckOutcome(True)

    runtime = desk.runtime(desk.refund(), "Done.")
    outcome = desk.execute(runtime, desk.ticket().criterion("keeps_calls"))
    assert aif.replay(runtime.journal, outcome.run_id).ok
    call = aif.CallRecord("refund", {"order_id": "A1"}, True, '{"receipt":1}')
    assert shown == [(68, call, 1)] * 2


def test_a_resumed_run_and_its_replay_see_each_attempt_as_it_was(desk, seen):
    repair = [desk.refund(500), "Done."]
    runtime = desk.runtime(
        desk.call("lookup"), desk.call("absent"), "No.", repair=repair, rules=desk.RULES
    )
    pending = desk.execute(runtime, desk.ticket().criterion("sees_calls"))
    outcome = desk.approve_and_resume(runtime, pending)
    assert aif.replay(runtime.journal, outcome.run_id).notes == []
    first = [("lookup", True), ("absent", False)]
    second = [*first, ("refund", True)]
    assert seen == [first, first, second, first, second]


def test_a_nested_runs_calls_are_its_parents_too(one_desk, seen):
    desk = one_desk
    child = desk.runtime(desk.call("lookup"), "Found.")
    delegate = desk.lookup_tool(
        lambda order_id: child.execute(desk.ticket().build()).answer, "delegate"
    )
    runtime = desk.runtime(desk.call("delegate"), "Done: $68.", more=[delegate])
    ticket = desk.ticket(tools=["delegate", "lookup", "refund", "email"])
    ticket = ticket.criterion("sees_calls").criterion("figures_in_artifacts")
    assert desk.execute(runtime, ticket).fulfilled
    assert seen == [[("delegate", True), ("lookup", True)]]


def test_an_observed_call_that_would_be_denied_has_run_all_the_same(desk, seen):
    runtime = desk.runtime(desk.refund(500), "Done.", rules=desk.RULES, mode="observe")
    desk.execute(runtime, desk.ticket().criterion("sees_calls"))
    assert seen == [[("refund", True)]]


@pytest.mark.parametrize(("failed", "blocks"), [(False, 0), (True, 1)])
def test_a_watched_calls_result_is_read_from_the_conversation(one_desk, failed, blocks):
    desk, journal = one_desk, aif.MemoryJournal()
    frame = desk.ticket().criterion("figures_in_artifacts").build()
    governor = aif.Governor(frame, policy=desk.policy(), journal=journal, mode="observe")
    call = aif.ToolCall("lookup", {"order_id": "A1"}, "c1")
    turns = aif.ModelResponse().exchange([call], [aif.ToolResult("$68", failed)])
    with governor.watch([desk.lookup_tool(), desk.refund_tool(), desk.email_tool()]) as watch:
        watch.tool_call(call)
        watch.model_call(aif.ModelRequest(aif.ModelSpec("m", "m"), turns), aif.ModelResponse("$68"))
        watch.answer = "It is $68."
    codes = [e.data["code"] for e in journal.events(watch.run_id) if e.kind == "would_block"]
    assert codes.count("CRITERIA_FAILED") == blocks


def test_what_if_judges_a_new_criterion_with_the_recorded_calls(one_desk):
    runtime = one_desk.runtime(one_desk.call("lookup"), "It is $68.")
    one_desk.execute(runtime)
    [told] = aif.what_if(runtime.journal, criteria=["figures_in_artifacts"])
    assert told.verdict == "same"


def test_the_record_is_not_read_unless_a_check_asks(one_desk, monkeypatch):
    monkeypatch.setattr(tool_calls, "_calls_of", None)
    runtime = one_desk.runtime(one_desk.call("lookup"), "Done.")
    assert one_desk.execute(runtime, one_desk.ticket().no_pii()).fulfilled


def test_a_run_rejected_under_older_rules_resumes_and_replays_as_it_went(desk, monkeypatch):
    ticket = desk.ticket().criterion("figures_in_artifacts")
    runtime = desk.runtime("Open 24/7.", repair=[desk.refund(500), "Paid."], rules=desk.RULES)
    with monkeypatch.context() as old:
        old.setitem(vars(figures_in_artifacts), "revision", None)
        old.setattr(reading, "_IDIOM", lambda: re.compile("(?!)"))
        pending = desk.execute(runtime, ticket)
    outcome = desk.approve_and_resume(runtime, pending)
    assert (outcome.answer, desk.paid) == ("Paid.", [("A1", 500)])
    report = aif.replay(runtime.journal, outcome.run_id)
    assert report.problems == []
    assert "has been revised" in report.notes[0]
