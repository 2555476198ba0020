"""The application runs the tools, and is handed only the calls that the gate allows."""

import pytest

import agentintentframe as aif
from agentintentframe_conformance import Call, Fault, Reply

LEAK = "mira@example.com"
both_ways = pytest.mark.parametrize("mode", ["sync", "async"])


def refund(order, usd=60):
    return Call("orders_refund", {"order": order, "usd": usd})


def denials(journal):
    events = [event for run in journal.runs() for event in journal.events(run.run_id)]
    decided = [e.data for e in events if e.kind == "tool_decided" and e.data["action"] == "deny"]
    return sorted(rule for data in decided for rule in data["rule_ids"])


def test_repeats_keys_and_totals_hold_across_the_applications_loop(app, streamed, paying):
    asked = [refund("A"), refund("A"), refund("A", 1), refund("B", 90), refund("C", 51)]
    app.play(*asked, "Done.")
    client = app.govern(tools=[paying])
    assert app.converse(client, streamed) == "Done."
    assert app.ran == [{"order": "A", "usd": 60}, {"order": "B", "usd": 90}]
    journal = client.runtime.journal
    assert denials(journal) == ["gate:key", "gate:repeat", "total"]
    assert "Its earlier result: Receipt 7." in app.provider.calls[2].tool_results[-1]
    assert [aif.replay(journal, run.run_id).problems for run in journal.runs()] == [[]] * 3
    assert {found.verdict for found in aif.what_if(journal, policy=client.runtime.policy)} == {
        "same"
    }


def test_a_denied_call_is_taken_out_from_among_allowed_ones(app, streamed):
    calls = [Call("wire_money"), refund("A"), Call("lookup", {"order": 7}), refund("B")]
    app.play(Reply("One moment.", calls, reasoning="Two refunds."), "Done.")
    assert app.converse(app.govern(), streamed) == "Done."
    assert [args["order"] for args in app.ran] == ["A", "B"]
    assert "One moment." in app.provider.calls[1].prompt
    assert "Two refunds." in str(app.provider.calls[1].body)


def test_what_is_said_or_thought_beside_a_call_is_withheld_if_a_check_forbids_it(app):
    thought = "" if app.wire == "responses" else f"It is {LEAK}."  # there it is sealed
    app.play(Reply(f"Mailing {LEAK}.", [refund("A")], reasoning=thought))
    client = app.govern()
    for reply, events in ((app.turn(client), []), app.helped(client)):
        assert not any(part in f"{reply!r} {events!r}" for part in ("Mailing", "mira", "example"))
        app.follow(reply)
    assert len(app.ran) == 2


def test_a_hosts_tool_lends_its_scope_and_is_not_called_unless_the_request_offers_it(app):
    lookup = aif.Tool("lookup", "", {}, lambda: pytest.fail("ran"), scope="read", read_only=True)
    other = aif.Tool("other", "", {}, lambda: pytest.fail("ran"), read_only=True)
    app.play(Call("lookup", {"order": "A"}), Call("other"), "Done.")
    client = app.govern(app.frame(tools=["lookup", "other"]), tools=[lookup, other], policy=None)
    assert (app.converse(client), app.ran) == ("Done.", [])
    assert denials(client.runtime.journal) == ["gate:grant", "gate:scope"]
    app.play(Call("lookup", {"order": "A"}), "Done.")
    app.converse(client.using(identity=aif.Identity("clerk", scopes={"read"})))
    assert app.ran == [{"order": "A"}]


@both_ways
def test_an_approved_call_is_handed_over_once(app, streamed):
    app.play(Reply(calls=[refund("A", 10), refund("B", 150)]))
    client = app.govern()
    with pytest.raises(aif.NotFulfilled, match="APPROVAL_REQUIRED") as raised:
        app.turn(client, streamed=streamed)
    pending = raised.value.outcome
    client.runtime.approve(pending.approvals[0].id, by="dana")
    again = client.using(run_id=pending.run_id)
    app.follow(app.turn(again, streamed=streamed))
    with pytest.raises(aif.RunStateError, match="already handed"):
        app.turn(again, streamed=streamed)
    assert ([args["usd"] for args in app.ran], len(app.provider.calls)) == ([10, 150], 1)


@both_ways
def test_a_waiting_call_is_resumed_from_sync_or_async_code(app):
    app.play(refund("B", 150))
    client = app.govern()
    with pytest.raises(aif.NotFulfilled) as raised:
        app.turn(client)
    client.runtime.approve(raised.value.outcome.approvals[0].id, by="dana")
    app.follow(raised.value.resume() if app.mode == "async" else app.wait(raised.value.aresume()))
    assert app.ran == [{"order": "B", "usd": 150}]


def test_the_model_is_told_of_a_rejection(app):
    app.play(refund("B", 150), "Sorry.")
    client = app.govern(approver=lambda approval: False)
    assert (app.converse(client), app.ran) == ("Sorry.", [])
    assert "rejected" in app.provider.calls[1].tool_results[0]


def test_a_schema_that_cannot_be_checked_refuses_only_a_frame_that_wants_its_tool(app):
    odd = {"name": "lookup", "input_schema": {"properties": {"id": {"pattern": "(?=a)"}}}}
    with pytest.raises(aif.NotFulfilled, match=r"UNENFORCEABLE.*lookaround"):
        app.create(app.govern(), tools=[odd])
    app.create(app.govern(app.frame()), tools=[odd], tool_choice="auto")
    assert [{"tools", "tool_choice"} & call.body.keys() for call in app.provider.calls] == [set()]


def test_a_repeat_after_a_users_message_waits_for_a_person(app):
    app.play(refund("A"), refund("A"), "Done.", refund("A"))
    client, turns = app.govern(), [{"role": "user", "content": "Refund A."}]
    while more := app.follow(app.turn(client, turns)):
        turns += more
    with pytest.raises(aif.NotFulfilled) as stop:
        app.turn(client, [*turns, {"role": "user", "content": "Once more."}])
    assert (stop.value.outcome.approvals[0].rule_ids, len(app.ran)) == (["gate:repeat"], 1)


def test_a_figure_from_a_tools_result_is_supported(app):
    def answer(text):
        app.play(refund("A"), text)
        return app.converse(app.govern(frame))

    frame = app.frame(tools=["orders.refund"]).criterion("figures_in_artifacts")
    app.follow = lambda reply: app.form.follow(reply, lambda name, args: "It has 348 points.")
    assert answer("You have 348 points.") == "You have 348 points."
    with pytest.raises(aif.NotFulfilled, match="CRITERIA_FAILED"):
        answer("You have 349 points.")


def test_a_call_that_an_outage_stopped_can_be_resumed(app):
    app.play(*[Fault(503, retry_after=0)] * 3, "Done.")
    with pytest.raises(aif.NotFulfilled) as stop:
        app.turn(app.govern())
    assert app.form.text_of(stop.value.resume()) == "Done."
