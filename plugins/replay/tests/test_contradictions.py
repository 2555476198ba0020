"""A record that contradicts itself is a problem, with no hash chain to give it away."""

from dataclasses import replace

import pytest

import agentintentframe as aif


class Record:
    def __init__(self, journal, run_id):
        self.journal, self.run_id = journal, run_id
        self.entries = list(journal.require(run_id).entries)

    def place(self, kind, nth=-1):
        return [n for n, entry in enumerate(self.entries) if entry[1] == kind][nth]

    def data(self, kind, nth=-1):
        return self.entries[self.place(kind, nth)][2]

    def content(self, kind, nth=-1):
        return self.entries[self.place(kind, nth)][3]

    def drop(self, kind, nth=-1):
        del self.entries[self.place(kind, nth)]

    def repeat(self, kind):
        self.entries.insert(self.place(kind), self.entries[self.place(kind)])

    def swap(self, one, other):
        a, b = self.place(one), self.place(other)
        self.entries[a], self.entries[b] = self.entries[b], self.entries[a]

    def reply(self, **members):
        content = self.content("model_call")
        content["response"] = replace(content["response"], **members)

    def problems(self):
        self.journal.require(self.run_id).entries = self.entries
        report = aif.replay(self.journal, self.run_id)
        assert (report.outcome is None) == bool(report.problems)
        return " ".join(report.problems)


@pytest.fixture
def record(shop):
    """A refund that a person approved, a draft that failed, and one that passed."""
    answer = aif.ModelResponse('{"paid": 500}', input_tokens=90, output_tokens=7)
    ticket = shop.ticket().output("json").criterion("must_include_phrases", phrases=["paid"])
    outcome = shop.run(shop.refund(500), "{}", answer, ticket=ticket, approver=bool)
    record = Record(shop.journal, outcome.run_id)
    assert (outcome.fulfilled, record.problems()) == (True, "")
    return record


def another_answer_throughout(record):
    text = '{"paid": 5}'
    record.content("validate")["draft"] = record.content("handoff")["history"][-1]["content"] = text
    record.content("handoff").update(answer=text, data={"paid": 5})


def a_free_call(record):
    record.data("model_call").update(input_tokens=0, output_tokens=0, cost_picos=0, cost_usd=0.0)


def a_verdict_reversed(record):
    checks = record.data("validate", 0)["checks"]
    checks[0] = checks[0] | {"passed": False}


CHANGES = {
    "not the draft that passed": lambda r: r.content("handoff").update(answer="Other."),
    "not what the model replied": another_answer_throughout,
    "data is not the answer's": lambda r: r.content("handoff").update(data={"paid": 5}),
    "self-assessment": lambda r: r.content("handoff").update(assessment=aif.SelfAssessment(1.0)),
    "cut off passed": lambda r: r.reply(finish_reason="length"),
    "another verdict": a_verdict_reversed,
    "verdicts do not give": lambda r: r.data("validate", 0).update(passed=True),
    "has no verdict": lambda r: r.data("validate")["checks"].pop(),
    "no draft passed": lambda r: r.drop("validate"),
    "the policy gives ask": lambda r: r.data("tool_decided").update(approved_by=None),
    "the policy gives allow": lambda r: r.content("tool_decided").update(args={"amount": 5}),
    "without a decision": lambda r: r.drop("tool_decided"),
    "other arguments": lambda r: r.content("effect_started").update(args={}),
    "settled as another": lambda r: r.content("effect_settled").update(args={}),
    "never started": lambda r: r.drop("effect_started"),
    "no word on an effect": lambda r: r.drop("effect_settled"),
    "refund ran": lambda r: r.repeat("effect_started"),
    "nobody gave": lambda r: r.drop("approval_answered"),
    "an approval that nobody": lambda r: r.data("approval_answered").update(approved=False),
    "answered twice": lambda r: r.repeat("approval_answered"),
    "had expired": lambda r: r.data("approval_requested").update(expires_at=0),
    "something else": lambda r: r.content("approval_requested").update(args={}),
    "its tokens and rates give": lambda r: r.data("model_call").update(cost_picos=1),
    "its reply has 90": a_free_call,
    "never booked": lambda r: r.drop("model_call", 0),
    "no reservation": lambda r: r.drop("model_reserved"),
    "out of order": lambda r: r.swap("invoke", "validate"),
    "was due": lambda r: r.drop("repair"),
    "went ahead": lambda r: r.swap("approval_answered", "tool_decided"),
    "TOOL_ESCALATION": lambda r: r.content("run_started").update(policy=aif.OrgPolicy()),
}


@pytest.mark.parametrize(("words", "change"), CHANGES.items(), ids=CHANGES)
def test_a_change_to_a_fulfilled_run_is_a_problem(record, words, change):
    change(record)
    assert words in record.problems()


@pytest.mark.parametrize(
    ("kind", "members"),
    [
        ("validate", {"checks": None}),
        ("model_reserved", {"reserved_picos": "9" * 100}),
        ("model_call", {"output_tokens": "9"}),
        ("model_call", {"picos_per_token": [[1]] * 4}),
        ("tool_decided", {"action": "perhaps"}),
    ],
)
def test_an_event_with_a_member_of_the_wrong_type_is_not_read(record, kind, members):
    record.data(kind).update(members)
    with pytest.raises(ValueError, match=f"{kind} event is malformed"):
        record.problems()


@pytest.mark.parametrize("members", [{"codes": ["TOOL_BANNED"]}, {"refused_at": "budget"}])
def test_a_changed_refusal_is_a_problem(shop, members):
    record = Record(shop.journal, shop.run("Done.", policy=aif.OrgPolicy()).run_id)
    record.data("refuse").update(members)
    assert "not those of its reasons" in record.problems()


def test_a_review_that_is_missing_is_a_problem(shop):
    ticket, policy = shop.ticket().classification("X"), shop.policy(review_required_at=["X"])
    outcome = shop.run("Done.", ticket=ticket, policy=policy, approver=bool)
    record = Record(shop.journal, outcome.run_id)
    record.drop("review_used")
    assert "without the review" in record.problems()


def test_a_problem_in_a_nested_run_is_its_parents_too(shop):
    outcome = shop.run(aif.ToolCall("delegate"), "Done.")
    inner = next(run.run_id for run in shop.journal.runs() if run.parent)
    nested = Record(shop.journal, inner)
    nested.content("handoff")["answer"] = "Other."
    assert "not the draft that passed" in nested.problems()
    assert f"of the nested run {inner}" in Record(shop.journal, outcome.run_id).problems()
