import json

import pytest

import agentintentframe as aif


def judged(reply, change):
    frame = change(aif.request("c").objective("o").artifact("r", "a").retries(0)).build()
    executor = aif.ScriptedExecutor({"c": [reply]})
    return aif.FrameRuntime(executor, artifacts={"a": "About 12,400 paid."}).run(frame)


def assessed(confidence, assumptions=()):
    return "ok\n" + json.dumps({"confidence": confidence, "assumptions": assumptions})


@pytest.mark.parametrize(
    ("check", "args", "passes", "fails"),
    [
        ("require_sections", {"sections": ["Risk"]}, "**Risk**: low", "The risk is low"),
        ("max_tokens", {"limit": 5}, "x" * 20, "x" * 21),
        ("max_tokens", {"limit": 5}, "a b c d e", "a b c d e f"),
        ("min_tokens", {"limit": 5}, "x" * 17, "x" * 16),
        ("must_include_phrases", {"phrases": ["roll back"]}, "ROLL  back", "scroll backs"),
        ("must_exclude_phrases", {"phrases": ["cat"]}, "category", "a Cat"),
        ("must_match", {"pattern": r"INC-\d{4}"}, "see INC-4471", "see INC-47"),
        ("must_match", {"pattern": r"^\d+$"}, "42\r\n", "42\nor so"),
        ("must_match", {"pattern": r"(?m)^Owner: \w+$"}, "Owner: Ann\r\nBye", "Owner:\r\nAnn"),
        ("must_include_phrases", {"phrases": ["10-20 days"]}, "10\u201320 days", "10 20 days"),
        ("must_include_phrases", {"phrases": ["R&D café"]}, '"R&amp;D caf\\u00e9"', "R&D cafe"),
        ("must_exclude_phrases", {"phrases": ["top secret"]}, "top", "top\u2013secret"),
        ("min_confidence", {"threshold": 0.75}, assessed("0.8", None), assessed("0.7", None)),
        ("must_exclude_patterns", {"classes": ["url"]}, "a@example.com", "https://example.com"),
        ("no_pii", {}, "https://example.com at 10:41", "ring 415-555-0163"),
        ("figures_in_artifacts", {}, "12400 paid", "12,500 paid"),
        ("min_confidence", {"threshold": 0.75}, assessed(0.75), assessed(0.74)),
        ("min_confidence", {"threshold": 0.1}, assessed(1), "no assessment"),
        ("max_assumptions", {"limit": 1}, assessed(1, ["a"]), assessed(1, ["a", "b"])),
        ("max_assumptions", {"limit": 1}, assessed(1), "no assessment"),
    ],
)
def test_each_check_tells_a_pass_from_a_failure(check, args, passes, fails):
    assert judged(passes, lambda b: b.criterion(check, **args)).outcome.fulfilled
    [failure] = judged(fails, lambda b: b.criterion(check, **args)).report.failures
    assert failure.check == check
    assert all([failure.note, failure.finding, failure.correction])


def test_a_hit_reports_its_class_and_position():
    message = judged("Ask ana@example.com", lambda b: b.no_pii()).outcome.message
    assert "email at 4-19" in message


def test_personal_data_cannot_ride_out_in_the_assumptions():
    reply = assessed(1, ["ana@example.com owns it"])
    assert not judged(reply, lambda b: b.no_pii().min_confidence(0.5)).outcome.fulfilled


def test_a_json_escape_cannot_hide_a_forbidden_phrase():
    def change(builder):
        return builder.output("json").criterion("must_exclude_phrases", phrases=["falcon"])

    assert not judged('{"a": ["f\\u0061lcon"]}', change).outcome.fulfilled
