"""Every event has a type, and a run's state depends on its records alone."""

import json

import pytest

import agentintentframe as aif
from agentintentframe import records
from agentintentframe.storage import (
    RunLog,
    decode_content,
    encode_content,
    entry_of,
    outcome_of,
    record_of,
    to_text,
)

SCRIPTS = {
    "approved": lambda desk: ([desk.call("lookup"), desk.refund(150)], "Done."),
    "repeated": lambda desk: (desk.refund(), desk.refund(), desk.call("absent"), "Done."),
    "deferred": lambda desk: ([desk.refund(150), desk.call("email")], "Done."),
    "refused": lambda desk: (desk.refund(), ""),
}


def test_every_type_of_event_is_public_and_documented():
    kinds = set()
    for kind in (ahead := [records.Record]):
        ahead += kind.__subclasses__()
        if getattr(records, kind.__name__) is kind and "kind" in vars(kind):
            assert not kind.__doc__.startswith(kind.__name__)
            kinds.add(kind.kind)
    assert kinds > {*aif.TRANSITIONS, "run_started", "effect_settled"}


@pytest.mark.parametrize("script", SCRIPTS.values(), ids=SCRIPTS)
def test_a_run_that_is_stored_and_read_back_has_the_same_events_and_outcome(desk, script):
    runtime = desk.runtime(*script(desk), rules=desk.RULES)
    outcome = desk.execute(runtime)
    if outcome.status == "pending":
        outcome = desk.approve_and_resume(runtime, outcome)
    log = runtime.journal.require(outcome.run_id)
    copy = RunLog(log.heading, log.journal, log.chosen)
    for at, kind, data, content in log.entries:
        read = content and decode_content(encode_content(content), copy)
        if content and "policy" in content:
            read["policy"] = content["policy"]
        copy.entries.append((at, kind, json.loads(to_text(data)), read))
    assert copy.events() == log.events()
    assert outcome_of(copy).to_dict() == outcome.to_dict()
    assert not any(isinstance(event.record, records.Unrecognised) for event in log.events())


@pytest.mark.parametrize("kind", ["note", "of_a_later_release"])
def test_what_a_later_release_adds_is_kept(kind):
    entry = (1.0, kind, {"name": "step", "values": {}, "new": [1]}, None)
    assert entry_of(record_of(entry)) == entry


def test_a_record_shows_no_content_when_it_is_printed(desk):
    runtime = desk.runtime(desk.refund(note="a secret"), "a secret")
    log = runtime.journal.require(desk.execute(runtime).run_id)
    assert ("secret" in repr(log.records), "secret" in repr(log.entries)) == (False, True)


def test_a_refusal_names_the_budget_that_ran_out_whatever_it_is_called(desk):
    budget = aif.Budget("the run's cost_usd", usd=0.01)
    shared = desk.execute(desk.runtime("Done.", budget=budget))
    own = desk.execute(desk.runtime("Done."), desk.ticket(cost_usd=0.01))
    assert shared.codes == own.codes == ["BUDGET_EXHAUSTED"]
    assert (shared.budget, own.budget) == (budget.name, None)
