"""Evidence gives its result again, shows any edit, and is accepted only if its run passed."""

import hashlib
import json
import os
from pathlib import Path

import jsonschema_rs
import pytest

import agentintentframe as aif
from agentintentframe_pipeline import EvidenceFolder, LocalExecutor, Pipeline, accept, replay
from agentintentframe_pipeline._evidence import trace as trace_module

HERE, KEY = Path(__file__).parent, "0123456789abcdef"
TRACE, RESULT, MANIFEST = "trace/run_trace.json", "result/final_result.json", "manifest.json"
MARKER = "zqxjkvw"


def read(folder, name):
    return json.loads((folder / name).read_bytes())


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def forge(folder, name, document):
    """Change a file, and mend the manifest's hash of it."""
    (folder / name).write_text(json.dumps(document))
    manifest = read(folder, MANIFEST)
    manifest["files"][name] = hashlib.sha256((folder / name).read_bytes()).hexdigest()
    (folder / MANIFEST).write_text(json.dumps(manifest))


def with_each_leaf_changed(value):
    if isinstance(value, dict | list) and value:
        for key in value if isinstance(value, dict) else range(len(value)):
            for changed in with_each_leaf_changed(value[key]):
                yield (
                    {**value, key: changed}
                    if isinstance(value, dict)
                    else [
                        *value[:key],
                        changed,
                        *value[key + 1 :],
                    ]
                )
    else:
        yield int(value) if isinstance(value, bool) else "x" if value is None else None


@pytest.fixture
def passed(kit, tmp_path):
    kit.pipeline(writer=kit.says(kit.TRUE)).run(kit.work, tmp_path / "passed")
    return tmp_path / "passed"


@pytest.fixture
def vetoed(kit, tmp_path):
    kit.pipeline(writer=kit.says("It lost 7%.")).run(kit.work, tmp_path / "vetoed")
    return tmp_path / "vetoed"


def test_both_files_fit_their_published_schemas(passed, vetoed):
    for name in (TRACE, RESULT):
        schema = json.loads((HERE.parents[2] / f"docs/{Path(name).stem}.schema.json").read_bytes())
        jsonschema_rs.validate(schema, read(passed, name))
        jsonschema_rs.validate(schema, read(vetoed, name))
        assert not jsonschema_rs.is_valid(schema, {**read(passed, name), "format": 2})


def test_replaying_and_accepting_twice_change_nothing(passed):
    before = snapshot(passed)
    assert (replay(passed), accept(passed)) == (replay(passed), accept(passed))
    assert (accept(passed).action, snapshot(passed)) == ("allow", before)


@pytest.mark.parametrize("last", ["passes", "is vetoed", "is never approved"])
def test_no_rejected_draft_is_in_the_evidence_or_the_outcome(kit, last, tmp_path):
    rejected = f"The {MARKER} fell."
    judge = kit.says(
        {"verdict": "revise", "score": 0.1, "reason": rejected},
        {"verdict": "revise" if "never" in last else "pass", "score": 0.9, "reason": rejected},
    )
    roles = {
        "writer": kit.says(rejected * 200, rejected, kit.TRUE if last == "passes" else rejected)
    }
    roles["critic"] = kit.says({"score": 0, "problems": [rejected], "missing": [MARKER], MARKER: 1})
    pipeline = kit.pipeline(judge=judge, **roles)
    result = pipeline.run(kit.work, tmp_path)
    assert result.passed == (last == "passes")
    outcome = pipeline.journal.outcome(result.run_id)
    assert MARKER not in f"{snapshot(tmp_path)} {result} {outcome.to_dict()}"
    assert MARKER in str(judge.seen[0].draft)


@pytest.mark.parametrize("name", [TRACE, RESULT, MANIFEST])
@pytest.mark.parametrize("damage", [None, b"", b"[]", b"{}", b"\xff", b"[" * 9999, b'{"format":1}'])
def test_a_missing_or_damaged_file_is_rejected(passed, name, damage):
    (passed / name).unlink()
    if damage is not None:
        (passed / name).write_bytes(damage)
    assert (replay(passed).ok, accept(passed).action) == (False, "deny")


@pytest.mark.parametrize("name", [TRACE, RESULT])
def test_a_file_that_is_only_saved_again_is_named_as_changed(passed, name):
    (passed / name).write_bytes((passed / name).read_bytes().replace(b"\n", b"\r\n"))
    [problem] = replay(passed).problems
    assert problem.startswith(f"{name} has changed")


def test_every_field_of_the_result_is_compared(passed):
    original = read(passed, RESULT)
    for changed in (*with_each_leaf_changed(original), {**original, "approved": True}):
        forge(passed, RESULT, changed)
        assert "is not what the trace gives" in replay(passed).problems[0]
    forge(passed, RESULT, original)
    assert replay(passed).ok


@pytest.mark.parametrize(
    "edit",
    [
        {"format": True},
        {"approved": True},
        {"signature": "anything"},
        {"files": {}},
        {"inputs": []},
    ],
)
def test_a_manifest_has_one_shape(passed, edit):
    (passed / MANIFEST).write_text(json.dumps(read(passed, MANIFEST) | edit))
    assert accept(passed).rule_ids == ["evidence:replay"]


def test_a_file_of_countless_values_is_refused_unparsed(passed):
    (passed / TRACE).write_bytes(b"[" + b"0," * 2**24 + b"0]")
    assert replay(passed).problems == [f"{TRACE} holds more than 16,777,216 values."]


def notes_of(trace):
    return [event for event in trace["runs"][0]["events"] if event["kind"] == "note"]


def event_of(run, kind):
    return next(event["data"] for event in run["events"] if event["kind"] == kind)


FORGERIES = {
    "another answer": lambda t: t.update(answer="All is well."),
    "another goal": lambda t: t["input"].update(goal="Praise it."),
    "another config": lambda t: t["config"].update(pass_score=0),
    "another table": lambda t: t["pipeline"]["transitions"]["plan"].update(planned="done"),
    "a frame's kind": lambda t: t.update(kind="frame"),
    "no verifier": lambda t: t["runs"][0]["events"].remove(notes_of(t)[-1]),
    "no verifier's run": lambda t: t["runs"].pop(),
    "a verdict on another draft": lambda t: notes_of(t)[-2]["data"]["values"].update(
        draft="a" * 64
    ),
    "a judge that saw no draft": lambda t: event_of(t["runs"][-2], "resolve_context").update(
        sizes={}
    ),
    "no model": lambda t: event_of(t["runs"][2], "model_call").update(answered_by=None),
    "another cost": lambda t: event_of(t["runs"][2], "model_call").update(cost_picos=5),
    "a failed schema": lambda t: event_of(t["runs"][-1], "validate").update(passed=False),
    "more claims than memory": lambda t: notes_of(t)[2]["data"]["values"].update(claims=10**12),
    "a count that is text": lambda t: event_of(t["runs"][2], "model_call").update(
        output_tokens="9" * 1000, picos_per_token=[10**15] * 4
    ),
    "a stray run": lambda t: t["runs"].append({**t["runs"][1], "run_id": "stray"}),
}


@pytest.mark.parametrize("forgery", FORGERIES)
def test_an_edited_trace_is_rejected_even_with_a_mended_manifest(passed, forgery):
    FORGERIES[forgery](trace := read(passed, TRACE))
    forge(passed, TRACE, trace)
    assert accept(passed).action == "deny"


def test_a_veto_cannot_be_edited_into_a_pass(vetoed, passed):
    assert accept(vetoed).rule_ids == ["evidence:veto"]
    trace = read(vetoed, TRACE)
    notes_of(trace)[-1]["data"]["values"]["supported"] = [1]
    forge(vetoed, TRACE, trace | {"answer": "It lost 7%."})
    forge(vetoed, RESULT, read(passed, RESULT))
    assert accept(vetoed).action == "deny"


def test_with_a_key_only_that_keys_evidence_is_accepted(kit, passed, tmp_path):
    Pipeline(signing_key=KEY).run(kit.work, signed := tmp_path / "signed")
    assert accept(signed, signing_key=KEY).action == "allow"
    assert accept(signed, signing_key=KEY[::-1]).action == "deny"
    assert accept(passed, signing_key=KEY).action == "deny"
    forge(signed, TRACE, read(signed, TRACE))
    assert accept(signed, signing_key=KEY).action == "deny"


def test_a_kill_at_any_write_leaves_nothing_that_is_accepted(kit, tmp_path, monkeypatch):
    """Each copy is the folder as a kill before that system call would have left it."""
    copies = []

    def copying_before(name, real):
        def call(*args, **options):
            monkeypatch.setattr(os, name, real)
            if (tmp_path / "run").exists():
                copies.append(snapshot(tmp_path / "run"))
            monkeypatch.setattr(os, name, call)
            return real(*args, **options)

        monkeypatch.setattr(os, name, call)

    for name in ("mkdir", "fsync", "rename"):
        copying_before(name, getattr(os, name))
    kit.pipeline(writer=kit.model(kit.TRUE)).run(kit.work, tmp_path / "run")
    monkeypatch.undo()
    assert accept(tmp_path / "run").action == "allow"
    assert max(map(len, copies)) == 3
    for files in copies:
        for path in snapshot(tmp_path / "run"):
            path.unlink()
        for path, content in files.items():
            path.write_bytes(content)
        assert accept(tmp_path / "run").action == "deny"


@pytest.mark.parametrize("gone", [[], [MANIFEST], [MANIFEST, RESULT]])
def test_earlier_evidence_is_never_overwritten(kit, passed, gone):
    for name in gone:
        (passed / name).unlink()
    before, writer = snapshot(passed), kit.says(kit.TRUE)
    with pytest.raises(aif.ConfigError, match="already holds evidence"):
        kit.pipeline(writer=writer).run(kit.work, passed)
    assert (snapshot(passed), writer.seen) == (before, [])


def test_replay_says_when_running_again_could_differ(kit, passed, tmp_path):
    assert replay(passed).could_differ == []
    roles = {"writer": LocalExecutor(lambda task: kit.TRUE), "critic": kit.model({"score": 1})}
    kit.pipeline(**roles).run(kit.work, tmp_path / "loose")
    report = replay(tmp_path / "loose")
    assert [words.split()[0] for words in report.could_differ] == ["writer", "critic"]
    assert report.ok


def rule(field, op, value, action="deny"):
    when = {"field": field, "op": op, "value": value}
    return {"acceptance": [{"id": "mine", "when": when, "action": action}]}


@pytest.mark.parametrize(
    ("policy", "action"),
    [
        (rule("facts.confidence", "<", 0.9), "allow"),
        (rule("facts.confidence", "<", 0.95), "deny"),
        (rule("facts.convergence.rounds", ">=", 1, "ask"), "ask"),
        (rule("facts.signed", "==", False), "deny"),
        (rule("facts.reproducible", "==", False), "allow"),
        (rule("facts.confidense", "<", 0.1, "ask"), "deny"),
        ({"required_criteria": ["no_pii"]}, "allow"),
        ({"required_criteria": [{"max_tokens": 5}]}, "deny"),
    ],
)
def test_a_policy_can_only_tighten(passed, vetoed, policy, action):
    assert accept(passed, aif.OrgPolicy(**policy)).action == action
    assert accept(vetoed, aif.OrgPolicy(**policy)).action == "deny"


def test_an_acceptance_rule_cannot_read_what_a_finished_run_lacks():
    with pytest.raises(aif.ConfigError, match="no args.amount"):  # noqa: RUF043
        aif.OrgPolicy(**rule("args.amount", ">", 1))


@pytest.mark.parametrize(
    ("replies", "ending"),
    [([f"{MARKER}@example.com", "Done."], "completed"), ([f"{MARKER}@example.com"], "vetoed")],
)
def test_a_single_frame_gives_the_same_evidence(replies, ending, tmp_path):
    runtime = aif.FrameRuntime(aif.ScriptedExecutor({"note": replies}))
    with EvidenceFolder(tmp_path) as folder:
        outcome = runtime.execute(aif.request("note").objective("Write it.").no_pii().build())
        result = folder.write_run(runtime.journal, outcome.run_id)
    assert (result.termination_reason, replay(tmp_path).result) == (ending, result)
    assert result.usage.cost_usd == outcome.usage.cost_usd > 0
    assert (accept(tmp_path).action == "allow") == outcome.fulfilled
    assert accept(tmp_path, aif.OrgPolicy(max_cost_usd=0)).action == "deny"
    assert MARKER not in str(snapshot(tmp_path))
    assert "temperature" in replay(tmp_path).could_differ[0]


def test_a_run_that_was_only_observed_is_never_accepted(tmp_path):
    runtime = aif.FrameRuntime(
        aif.CallableExecutor(lambda _: f"{MARKER}@example.com"), mode="observe"
    )
    with EvidenceFolder(tmp_path) as folder:
        outcome = runtime.execute(aif.request("note").objective("Write it.").no_pii().build())
        result = folder.write_run(runtime.journal, outcome.run_id)
    assert (result.termination_reason, replay(tmp_path).result) == ("observed", result)
    assert (accept(tmp_path).action, MARKER in str(snapshot(tmp_path))) == ("deny", False)


@pytest.mark.parametrize("approved", [False, True])
def test_a_frame_with_tools_and_json_is_accepted_only_once_it_has_finished(approved, tmp_path):
    params = {"type": "object", "properties": {"to": {"type": "string"}}}
    tool = aif.Tool("pay", "Pay.", params, lambda to: MARKER)
    model = aif.ScriptedModel([aif.ToolCall("pay", {"to": MARKER}), '{"paid": true}'])
    policy = aif.OrgPolicy(privileged_capabilities=["desk"], tools={"pay": {"action": "ask"}})
    runtime = aif.FrameRuntime(aif.AgentExecutor(model), policy, tools=[tool])
    asked = aif.request("desk").objective("Pay it.").limits(tools=["pay"]).output("json")
    outcome = runtime.execute(asked.build())
    if approved:
        runtime.approve(outcome.approvals[0].id, by="ann")
        runtime.resume(outcome.run_id)
    with EvidenceFolder(tmp_path) as folder:
        result = folder.write_run(runtime.journal, outcome.run_id)
    assert result.termination_reason == ("completed" if approved else "pending")
    assert (replay(tmp_path).result, accept(tmp_path).action == "allow") == (result, approved)
    assert MARKER not in str(snapshot(tmp_path))


def test_an_older_trace_is_upgraded_and_a_newer_one_is_refused(passed, monkeypatch):
    trace = read(passed, TRACE)
    forge(passed, TRACE, trace | {"format": 2})
    assert "Upgrade agentintentframe" in replay(passed).problems[0]
    trace["reply"] = trace.pop("answer")
    forge(passed, TRACE, trace)
    assert not replay(passed).ok
    monkeypatch.setattr(trace_module, "UPGRADES", [lambda t: {"answer": t.pop("reply"), **t}])
    assert replay(passed).ok
