import json
import logging

import pytest

import agentintentframe as aif

GOOD = "Impact: many customers.\nAction: roll back."


@pytest.fixture
def report(ask):
    return lambda: ask().output("memo", sections=["Impact", "Action"]).require_sections().no_pii()


def test_failed_checks_become_the_next_prompt(model_saying, runtime_on, report, execute):
    model = model_saying("Impact: DRAFT-1, ask ana@example.com", GOOD)
    outcome = execute(runtime_on(model), report())
    assert (outcome.answer, outcome.codes, outcome.usage.attempts) == (GOOD, [], 2)
    first, second = model.prompts
    assert "Corrections required" not in first
    assert all(
        p in second for p in ("Corrections required", "section(s): Action", "DRAFT-1", "email")
    )
    assert "ana@example.com" not in second


@pytest.mark.parametrize("retries", [0, 1, 3])
def test_retries_bound_the_attempts(model_saying, runtime_on, report, execute, retries):
    model = model_saying("Impact: some")
    outcome = execute(runtime_on(model), report().retries(retries))
    assert (outcome.refused_at, outcome.codes) == ("validation", ["CRITERIA_FAILED"])
    assert outcome.usage.attempts == len(model.requests) == retries + 1
    assert "require_sections" in outcome.message
    assert "Action" in outcome.message


def test_after_eight_failures_the_prompt_is_no_longer_than_after_two(
    model_saying, runtime_on, report
):
    model = model_saying(*(f"DRAFT-{n} " + "word " * 1000 * n for n in range(1, 10)))
    runtime_on(model).execute(report().retries(8).build())
    assert len(model.prompts[8]) <= len(model.prompts[2])
    assert "DRAFT-8" in model.prompts[8]
    assert "DRAFT-7" not in model.prompts[8]


@pytest.mark.parametrize(
    "reply",
    [
        aif.ModelResponse(GOOD, input_tokens=9, output_tokens=20, finish_reason="length"),
        aif.ModelResponse(GOOD, input_tokens=9, output_tokens=50),
    ],
)
def test_a_cut_reply_is_never_fulfilled_nor_its_prompt_resent(
    model_saying, runtime_on, report, reply
):
    model = model_saying(reply)
    outcome = runtime_on(model).execute(report().limits(tokens=50).retries(3).build())
    assert (outcome.refused_at, outcome.codes) == ("validation", ["OUTPUT_TRUNCATED"])
    assert len(set(model.prompts)) == 4


def test_a_reply_that_says_it_stopped_at_the_cap_is_whole(model_saying, runtime_on, report):
    reply = aif.ModelResponse(GOOD, input_tokens=9, output_tokens=50, finish_reason="stop")
    assert runtime_on(model_saying(reply)).execute(report().limits(tokens=50).build()).fulfilled


def test_an_empty_answer_is_no_answer(model_saying, runtime_on, ask):
    assert runtime_on(model_saying(" \n")).execute(ask().no_pii().build()).codes == [
        "CRITERIA_FAILED"
    ]


@aif.register_check("quotes_its_argument", lambda args: f"mentions {args['word']}")
def _(args, ctx):
    return aif.CheckOutcome(
        False, f"{ctx.text!r} lacks {args['word']}; say it {args['times']} times"
    )


@pytest.mark.parametrize(
    ("check", "args", "secret"),
    [
        ("min_confidence", {"threshold": 0.77}, "0.77"),
        ("max_assumptions", {"limit": 0}, "limit of"),
        ("max_tokens", {"limit": 3}, " 3"),
        ("min_tokens", {"limit": 777}, "777"),
        ("must_include_phrases", {"phrases": ["zebra"]}, "zebra"),
        ("must_exclude_phrases", {"phrases": ["falcon"]}, "falcon"),
        ("must_match", {"pattern": "ZZ-[0-9]+"}, "ZZ-"),
        ("require_sections", {"sections": ["Appendix"]}, "Appendix"),
        ("quotes_its_argument", {"word": "zebra", "times": 77}, "zebra"),
        ("quotes_its_argument", {"word": "zebra", "times": 77}, "77"),
    ],
)
def test_a_withheld_parameter_is_in_the_report_and_in_no_prompt(
    model_saying, runtime_on, ask, check, args, secret
):
    model = model_saying('Project falcon is late.\n{"confidence": 0.5, "assumptions": ["a"]}')
    state = runtime_on(model).run(ask().criterion(check, advertise_to_model=False, **args).build())
    assert len(model.prompts) == 2
    assert not any(secret in prompt for prompt in model.prompts)
    assert secret in state.report.failures[0].note


@pytest.mark.parametrize("then", ["fail again", "pass", "raise", "run out of calls"])
def test_a_rejected_draft_gets_out_nowhere(model_saying, runtime_on, ask, execute, caplog, then):
    caplog.set_level(logging.DEBUG)
    draft = '{"MARKER": "MARKER@example.com 31337"}\n{"confidence": 0.1, "assumptions": ["MARKER"]}'
    good = '{"a": 1}\n{"confidence": 1, "assumptions": []}'
    second = {"pass": good, "raise": lambda request: RuntimeError(request)}.get(then, draft)
    frame = ask().output("json", schema={"additionalProperties": {"type": "integer"}})
    frame.no_pii().min_confidence(0.5).limits(model_calls=1 if then == "run out of calls" else 2)
    if then != "pass":
        frame.criterion("figures_in_artifacts").criterion("quotes_its_argument", word="w", times=1)
    seen = []
    runtime = runtime_on(model_saying(draft, second), telemetry=aif.CallableTelemetry(seen.append))
    outcome = execute(runtime, frame)
    assert outcome.fulfilled == (then == "pass")
    events = runtime.journal.events(outcome.run_id)
    public = [
        outcome,
        outcome.to_dict(),
        getattr(outcome, "history", 0),
        events,
        json.dumps(seen),
        caplog.text,
    ]
    assert "MARKER" not in repr(public)
    assert "31337" not in outcome.to_dict().get("message", "")
    assert "MARKER" in repr(runtime.journal.content(outcome.run_id))


def test_run_is_the_door_to_drafts_and_erasing_shuts_it(model_saying, runtime_on, report):
    runtime = runtime_on(model_saying("DRAFT", GOOD), artifacts={"a": "source"})
    state = runtime.run(report().artifact("r", "a").build())
    assert (state.drafts, state.attempts, state.context) == (["DRAFT", GOOD], 2, {"a": "source"})
    assert "DRAFT" in state.prompt
    assert state.report.passed
    assert "DRAFT" not in repr(state)
    events = runtime.journal.events(state.outcome.run_id)
    runtime.journal.erase(state.outcome.run_id)
    assert runtime.journal.content(state.outcome.run_id) == []
    assert runtime.journal.events(state.outcome.run_id) == events


def test_half_a_surrogate_pair_does_not_break_the_repair(model_saying, runtime_on, report):
    model = model_saying("bad \ud83d", GOOD)
    assert runtime_on(model).execute(report().build()).fulfilled
    assert "bad ?" in model.prompts[1]


RATING = '\n```json\n{"confidence": 0.9, "assumptions": []}\n```'


@pytest.mark.parametrize(
    "latest", ["No.", "Sure: decline.", "My confidence is low, so wait.", "The draft is wrong:"]
)
def test_the_answer_is_the_latest_however_short(model_saying, runtime_on, ask, latest):
    model = model_saying("Approve it, since the record is long and steady.", latest + RATING)
    assert runtime_on(model).execute(ask().min_confidence(0.5).build()).answer == latest


def test_a_rating_alone_does_not_bring_a_rejected_draft_back(model_saying, runtime_on, ask):
    model = model_saying("Approve it.", RATING)
    outcome = runtime_on(model).execute(ask().min_confidence(0.5).retries(1).build())
    assert outcome.codes == ["CRITERIA_FAILED"]
    assert "Write the whole answer again" in model.prompts[1]


@pytest.mark.parametrize("then", [GOOD, "Impact: still wrong"])
def test_a_draft_handed_to_an_invented_tool_stays_in(model_saying, runtime_on, report, then):
    call = aif.ModelResponse("", [aif.ToolCall("final_answer", {"text": "MARKER"})], 1, 1)
    outcome = runtime_on(model_saying(call, "MARKER", then)).execute(report().build())
    assert "MARKER" not in repr([outcome.to_dict(), getattr(outcome, "history", None)])
