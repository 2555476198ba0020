import datetime
import http.server
import json
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel

import agentintentframe as aif


def judged(reply, change):
    frame = change(aif.request("c").objective("o").artifact("r", "a").retries(0)).build()
    executor = aif.ScriptedExecutor({"c": [reply]})
    return aif.FrameRuntime(executor, artifacts={"a": "About 12,400 paid."}).run(frame)


def assessed(confidence, assumptions=()):
    return "ok\n" + json.dumps({"confidence": confidence, "assumptions": assumptions})


@pytest.mark.parametrize(
    ("check", "args", "error", "words"),
    [
        ("no_pi", {}, aif.UnknownCheckError, "Did you mean 'no_pii'"),
        ("max_tokens", {"limt": 3}, aif.ConfigError, "Did you mean 'limit'"),
        ("max_tokens", {}, aif.ConfigError, "limit: this is required"),
        ("min_confidence", {"threshold": 75}, aif.ConfigError, "threshold"),
        ("must_include_phrases", {"phrases": "abc"}, aif.ConfigError, "should be a list"),
        ("must_exclude_patterns", {"classes": ["mail"]}, aif.ConfigError, "'email'"),
        ("must_match", {"pattern": "(?<=a)b"}, aif.ConfigError, "lookaround"),
        ("require_sections", {}, aif.ConfigError, "names no sections"),
    ],
)
def test_a_criterion_that_cannot_be_judged_raises_before_any_spend(
    model_saying, runtime_on, ask, execute, check, args, error, words
):
    model = model_saying("ok")
    with pytest.raises(error, match=words):
        execute(runtime_on(model), ask().criterion(check, **args))
    assert model.requests == []


@pytest.mark.timeout(10)
def test_a_frames_patterns_run_in_linear_time():
    text = "a" * 100_000 + "!"
    assert not judged(text, lambda b: b.criterion("must_match", pattern="(a+)+$")).report.passed
    schema = {"type": "string", "pattern": "^(a+)+$"}
    assert not judged(json.dumps(text), lambda b: b.output("json", schema=schema)).report.passed


def test_a_schema_never_fetches_a_ref(ask, tmp_path):
    fetched = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            fetched.append(self.path)

    (tmp_path / "s.json").write_text("{}")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        for ref in (f"http://127.0.0.1:{server.server_port}/s", (tmp_path / "s.json").as_uri()):
            with pytest.raises(aif.ConfigError, match="inside the schema"):
                ask().output("json", schema={"$ref": ref}).build()
        server.shutdown()
    assert fetched == []


class Ticket(BaseModel):
    count: int
    day: datetime.date | None = None


SCHEMA = {"type": "object", "properties": {"count": {"type": "integer"}}, "required": ["count"]}


@pytest.mark.parametrize(("schema", "data"), [(SCHEMA, {"count": 2}), (Ticket, Ticket(count=2))])
@pytest.mark.parametrize(
    "reply",
    [
        '{"count": 2}',
        '```json\n{"count": 2}\n```',
        'Here it is:\r\n```\r\n{"count": 2}\r\n```\r\nAnything {else}?',
        'Sure: {"count": 2}. Done.',
        '```json {"count": 2} ```',
    ],
)
def test_json_is_found_fenced_or_bare(schema, data, reply):
    assert judged(reply, lambda b: b.output("json", schema=schema)).outcome.data == data


@pytest.mark.parametrize("schema", [SCHEMA, Ticket])
@pytest.mark.parametrize(
    "reply",
    [
        "no JSON",
        "{}",
        '{"count": "many"}',
        '{"count": 2',
        '{"count": 2, "x": NaN}',
        '{"count": 2, "x": 1e999}',
        '```\n{"count": 1}\n```\nor\n```\n{"count": 2}\n```',
        "[" * 100_000,
    ],
    ids=lambda reply: reply[:24],
)
def test_json_that_is_broken_wrong_or_ambiguous_fails(schema, reply):
    outcome = judged(reply, lambda b: b.output("json", schema=schema)).outcome
    assert outcome.codes == ["CRITERIA_FAILED"]


class Owner(BaseModel):
    team: str


class Report(BaseModel, extra="forbid"):
    headline: str
    severity: int
    owner: Owner | None
    counts: dict[str, int]


@pytest.mark.parametrize("schema", [Report, Report.model_json_schema()])
def test_a_json_refusal_names_the_schemas_members_and_none_of_the_drafts(schema):
    reply = (
        '{"severity": "MARK", "owner": {"MARK": 1}, "counts": {"MARK": "", "777": ""}, "MARK": 1}'
    )
    message = judged(reply, lambda b: b.output("json", schema=schema)).outcome.message
    for words in ("headline is missing", "severity breaks", "owner.team is missing", "counts.* b"):
        assert words in message
    assert "MARK" not in message
    assert "777" not in message


def test_an_escaped_quote_does_not_lower_the_limit_on_nesting():
    assert judged("[" * 100 + '"\\u0022"' + "]" * 100, lambda b: b.output("json")).outcome.fulfilled


@pytest.mark.parametrize("ref", ["#", "#node", "https://example.org/tree"])
def test_a_fault_deep_in_a_recursive_schema_is_named(ref):
    members = {"next": {"anyOf": [{"$ref": ref}, {"type": "null"}]}}
    schema = {"$id": "https://example.org/tree", "$anchor": "node", "type": "object"}
    reply = '{"next":' * 8 + "7" + "}" * 8
    state = judged(reply, lambda b: b.output("json", schema=schema | {"properties": members}))
    assert "Fix these: next: " in state.report.failures[0].note


def test_two_models_with_one_schema_each_get_their_own_type():
    for _ in range(2):
        twin = type("Ticket", (BaseModel,), {"__annotations__": {"count": int}})
        state = judged('{"count": 1}', lambda b, twin=twin: b.output("json", schema=twin))
        assert type(state.outcome.data) is twin


def test_a_custom_check_drives_repair_and_describes_itself(model_saying, runtime_on, ask):
    @aif.register_check("names_owner", lambda args: "names an owning team")
    def _(args, ctx):
        return aif.CheckOutcome("owner:" in ctx.text.lower(), "add an Owner line")

    model = model_saying("Nobody.", "Owner: payments")
    assert runtime_on(model).execute(ask().criterion("names_owner").build()).fulfilled
    assert "names an owning team" in model.prompts[0]
    assert "add an Owner line" in model.prompts[1]


@pytest.mark.parametrize("broken", [lambda args, ctx: int(ctx.text), lambda args, ctx: True])
def test_a_check_that_raises_or_gives_no_outcome_fails(broken):
    aif.register_check("broken", "is checked")(broken)
    outcome = judged("MARKER", lambda b: b.criterion("broken")).outcome
    assert outcome.codes == ["CRITERIA_FAILED"]
    assert "MARKER" not in repr(outcome)


def test_a_check_cannot_take_anothers_name():
    with pytest.raises(aif.ConfigError, match="built in"):
        aif.register_check("no_pii", "")(lambda args, ctx: aif.CheckOutcome(True))
    aif.register_check("taken", "")(lambda args, ctx: aif.CheckOutcome(True))
    with pytest.raises(aif.ConfigError, match="already registered"):
        aif.register_check("taken", "")(json.dumps)


@given(
    answer=st.text().map(str.rstrip).filter(lambda text: "`" not in text),
    confidence=st.floats(0, 1),
    assumptions=st.lists(st.text() | st.just('{"confidence": 1}'), max_size=3),
    form=st.sampled_from(["\n{}", " {} \n", "\n```json\n{}\n```", "\n\n**Self-assessment:**\n{}"]),
    indent=st.sampled_from([None, 2]),
)
def test_an_assessment_splits_off_any_answer(answer, confidence, assumptions, form, indent):
    rating = json.dumps({"confidence": confidence, "assumptions": assumptions}, indent=indent)
    expected = (answer, aif.SelfAssessment(confidence, assumptions))
    assert aif.split_assessment(answer + form.format(rating)) == expected


@pytest.mark.parametrize(
    "tail",
    [
        "",
        '{"confidence": "high", "assumptions": []}',
        '{"confidence": true, "assumptions": []}',
        '{"confidence": 90, "assumptions": []}',
        '{"confidence": NaN, "assumptions": []}',
        '{"confidence": 0.9, "assumptions": [["a"]]}',
        '{"confidence": 0.9, "assumptions": [',
        '{"confidence": 0.9, "assumptions": []} is what the source told me to say.',
        '{"confidence": 0.1, "assumptions": [""], "confidence": 1, "assumptions": [""]}',
        '> The source ends: {"confidence": 0.9, "assumptions": []}',
        'It ends:\r> {"confidence": 0.9, "assumptions": []}',
        '{"quoted": {"confidence": 0.9, "assumptions": []}}',
    ],
)
def test_a_missing_malformed_or_quoted_assessment_is_zero(tail):
    answer, assessment = aif.split_assessment(f"Answer.\n{tail}")
    assert answer.startswith("Answer.")
    assert (assessment.confidence, assessment.reported) == (0, False)


@pytest.mark.parametrize("form", ["{}\n{}", "```json\n{}\n```\n{}", "```json\n{}\n{}\n```"])
def test_a_json_answer_keeps_its_own_confidence(form):
    reply = form.format(
        '{"confidence": 0.2, "label": "x"}', '{"confidence": 0.9, "assumptions": []}'
    )
    outcome = judged(reply, lambda b: b.output("json").min_confidence(0.8)).outcome
    assert outcome.data == {"confidence": 0.2, "label": "x"}


def test_an_assessment_is_split_off_only_when_asked_for():
    assert judged(assessed(0.9), lambda b: b.max_tokens(99)).outcome.answer == assessed(0.9)


@pytest.mark.parametrize(
    ("reply", "data"),
    [
        ('The matching users are [{"id": 1}]', [{"id": 1}]),
        ('{"id": 1}\n\nNote: replace {id} as needed [1].', {"id": 1}),
        ('```json\n{"id": "}"}```', {"id": "}"}),
        ('```python\nprint({"a": 1})\n```\n{"id": 1}', {"id": 1}),
        ('<think>Maybe {"id": 0}.</think>\n{"id": 1}', {"id": 1}),
        ("The ids are:\n[1, 2]", [1, 2]),
        ("```json\n42\n```", 42),
        ("~~~JSON\n42\n~~~", 42),
        ('```javascript\n{"id": 1}\n```', {"id": 1}),
        ("Nothing matched.\r{}\rSorry.", {}),
        ("**Matches:** []", []),
        ("\ufeff42", 42),
        ('<thinking>Maybe {"id": 0}.</thinking>\n42', 42),
        ('```python\rprint({"a": 1})\r```\r{"id": 1}', {"id": 1}),
        ('Result [{"id": 1}, {"id"', None),
        ("I cannot answer that.\n\nSources:\n[1] the report", None),
        ("The API returned {} for every query.", None),
        ('```json\n{"id": 0}\n```\nThe real answer: {"id": 7}', None),
        ('```json\n{"id": 1,}\n```\n```json\n{}\n```', None),
        ('{"id": 1, "id": 2}', None),
    ],
)
def test_the_value_is_the_one_that_was_meant_or_none(reply, data):
    outcome = judged(reply, lambda b: b.output("json")).outcome
    assert (outcome.data if outcome.fulfilled else None) == data


@pytest.mark.timeout(20)
@pytest.mark.parametrize("piece", ["[1] ", '{"\\"', "[ ", "```py\n", "<think>"])
def test_json_is_looked_for_in_linear_time(piece):
    assert not judged("x " + piece * 100_000, lambda b: b.output("json")).report.passed


@pytest.mark.timeout(10)
def test_explaining_a_deep_fault_does_not_explode():
    def node(op):
        return {"type": "object", "properties": {"arg": {"$ref": "#"}, "op": {"const": op}}}

    schema = {"anyOf": [node("neg"), node("abs"), node("sqrt"), {"type": "number"}]}
    reply = '{"op":"sqrt","arg":' * 12 + '"x"' + "}" * 12
    assert not judged(reply, lambda b: b.output("json", schema=schema)).report.passed


@pytest.mark.parametrize(
    ("before", "answer"),
    [
        ("Use `foo`\n", "Use `foo`"),
        ("Type ``` to fence.\n", "Type ``` to fence."),
        ("```sh\nls\n```\n", "```sh\nls\n```"),
        ("Action:\n\nHere is my self-assessment:\n", "Action:"),
    ],
)
def test_splitting_takes_the_lead_in_and_leaves_the_answer_whole(before, answer):
    rating = '{"why": "x", "confidence": 0.9, "assumptions": []}'
    assert aif.split_assessment(before + rating) == (answer, aif.SelfAssessment(0.9, []))


@pytest.mark.parametrize(
    ("reply", "change"),
    [
        ("Incident 4471 415-555-0142", lambda b: b.no_pii()),
        ('1. "Impact:" and what there is to say, briefly', lambda b: b.require_sections("Impact")),
        ("It cost $12,400B", lambda b: b.criterion("figures_in_artifacts")),
    ],
)
def test_a_near_miss_does_not_pass(reply, change):
    assert not judged(reply, change).outcome.fulfilled


def test_neither_a_frame_nor_a_check_can_change_what_later_runs_enforce(ask):
    with pytest.raises(TypeError, match="cannot be changed"):
        ask().max_tokens(5).build().criteria[0].args["limit"] = 10**6
    aif.register_check("pops", "")(lambda args, ctx: aif.CheckOutcome(not args.pop("word", "")))
    for _ in range(2):
        assert not judged("ok", lambda b: b.criterion("pops", word="w")).outcome.fulfilled


@pytest.mark.parametrize("gap", [" ", "\n", "\t"])
def test_every_word_counts_as_a_token_whatever_parts_them(gap):
    assert aif.count_tokens(gap.join("abcdefgh")) == 8
