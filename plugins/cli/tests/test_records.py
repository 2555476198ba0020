import os
import time
import tracemalloc
from pathlib import Path

import pytest

import agentintentframe as core
from agentintentframe_sql import SqlJournal


@pytest.fixture
def record():
    """Put a run in the journal. Its model charges a dollar for each token of its answer."""
    with SqlJournal(os.environ["AIF_JOURNAL"]) as journal:

        def run(run_id, *replies, capability="a", identity="bot", model="m", **members):
            texts = iter(replies or ["Fine."])
            runtime = core.FrameRuntime(
                core.CallableExecutor(lambda prompt: next(texts), model=model),
                prices={"m": core.Price(0, 10**6), "n": core.Price(0, 10**5)},
                journal=journal,
            )
            frame = {"capability": capability, "objective": "ASK-MARK", "retries": 0} | members
            return runtime.execute(
                core.RequestFrame.from_dict(frame), run_id=run_id, identity=core.Identity(identity)
            )

        yield run


def test_runs_are_listed_newest_first_and_filtered(aif, record, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda now=time.time: now() - 3 * 86400)
        record("old")
    record("bad", "Write to a@example.org.", criteria=["no_pii"])
    record("new", capability="b", identity="eve")

    def listed(flags):
        document = aif(f"runs --json {flags}").json
        return [run["run_id"] for run in document["runs"]], document["more"]

    assert listed("") == listed("--limit 3") == listed("--limit 0") == listed("--since 2001-01-01")
    assert listed("") == (["new", "bad", "old"], False)
    assert listed("--limit 2") == (["new", "bad"], True)
    assert listed("--since 2d") == listed("--since 71h") == (["new", "bad"], False)
    assert listed("--status refused") == (["bad"], False)
    assert listed("--capability b") == listed("--identity eve") == (["new"], False)
    assert "CRITERIA_FAILED" in aif("runs").out


def test_a_timeline_shows_content_only_when_asked(aif, record):
    record("r", "DRAFT-MARK a@example.org", "ANSWER-MARK", criteria=["no_pii"], retries=1)
    plain = aif("runs show r").out
    for words in ("attempt 2", "failed     no_pii", "passed     no_pii", "tokens in", "fulfilled"):
        assert words in plain
    assert "MARK" not in plain + aif("runs show r --json").out + aif("replay r").out
    for flags in ("--content", "--content --json"):
        shown = aif(f"runs show r {flags}").out
        assert all(f"{word}-MARK" in shown for word in ("ASK", "DRAFT", "ANSWER"))


def test_recorded_text_cannot_act_on_the_terminal_or_pose_as_a_row(aif, record, pending):
    hostile = "x\x1b[2J\nFAKE"
    record("r", hostile, identity=hostile)
    pending("p", facts=f"{{'days': 3, 'note': {hostile!r}, 'score': float('nan')}}")
    for line in ("runs show r --content", "costs --by identity", "approvals"):
        out = aif(line).out
        assert ("FAKE" in out, "\x1b" in out, "\nFAKE" in out) == (True, False, False)
    assert aif("approvals --json").json["waiting"][0]["facts"]["score"] == "NaN"
    assert aif("runs show p --content --json").json["status"] == "pending"


def test_a_generated_id_may_be_shortened_except_to_erase(aif, record):
    for run_id in ("abcdef" + "0" * 26, "abcdef" + "1" * 26, "ticket-12"):
        record(run_id)
    assert aif("replay abcdef1 --json").json["run_id"] == "abcdef" + "1" * 26
    assert "more than one" in aif("runs show abcdef").err
    assert aif("runs show ticket-1").status == aif("erase abcdef1").status == 2


def test_replay_changes_nothing_and_a_refusal_verifies(aif, record, database, monkeypatch):
    record("report", "a@example.org", criteria=["no_pii"])
    Path("report").mkdir()
    before = database("SELECT * FROM aif_runs"), database("SELECT * FROM aif_events")
    first, second = aif("replay report --json"), aif("replay report --json")
    assert (first, first.status, first.json["outcome"]["status"]) == (second, 0, "refused")
    assert before == (database("SELECT * FROM aif_runs"), database("SELECT * FROM aif_events"))
    monkeypatch.setattr("agentintentframe_cli._replay.installed", list)
    assert "is a folder" in aif("replay ./report").err


def test_whatif_gives_each_verdict_its_step_and_the_totals(aif, desk, write):
    for run_id, amount in (("small", 20), ("large", 60), ("erased", 70)):
        desk((run_id, amount))
        aif(f"run refund.yaml --app desk:runtime --run-id {run_id}")
    aif("erase erased")
    write("new.yaml", Path("policy.yaml").read_text().replace("value: 100", "value: 50"))
    result = aif("whatif --policy new.yaml --json")
    totals = {"runs": 3, "same": 1, "changed": 1, "cannot_tell": 1, "added_approvals": 1}
    assert (result.status, result.json["totals"]) == (1, totals)
    step = result.json["runs"][1]["step"]
    assert aif("runs show large --json").json["events"][step]["kind"] == "tool_decided"
    assert f"changed at step {step}: " in aif("whatif --policy new.yaml").out
    assert aif("whatif small --policy new.yaml").status == 0
    assert aif("whatif --policy new.yaml --limit 2 --json").json["totals"]["runs"] == 2


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("[no_pii]", 1),
        ("{version: '1.0', criteria: [no_pii]}", 1),
        ("{capability: a, objective: b, criteria: [no_pii]}", 1),
        ("criteria: []", 0),
        ("", 2),
        ("criteria:", 2),
        ("critera: [no_pii]", 2),
        ("max_cost_usd: 1", 2),
    ],
)
def test_criteria_are_a_list_or_a_frames(aif, record, write, text, status):
    record("r", "Write to a@example.org.")
    assert aif("whatif --json --criteria", write("criteria.yaml", text)).status == status


def test_whatif_keeps_no_verdict_that_it_has_printed(aif, monkeypatch):
    held = []

    def verdicts(journal, **options):
        tracemalloc.start()
        yield from (core.WhatIf(f"{n:032}", "same", None, "x" * 2000) for n in range(500))
        held.append(tracemalloc.get_traced_memory()[0])
        tracemalloc.stop()

    monkeypatch.setattr(core, "what_if", verdicts)
    aif("run frame.yaml --artifact outage-7=report.txt")
    result = aif("whatif --policy policy.yaml --json")
    assert result.json["totals"]["same"] == 500
    assert held[0] < len(result.out) / 10


def test_costs_add_up_by_each_column(aif, record, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda now=time.time: now() - 3 * 86400)
        old = record("old", model="n").usage
    new = record("new", capability="b", identity="eve").usage
    names = {"model": "m n", "capability": "b a", "identity": "eve bot", "run": "new old"}
    for column, dearest_first in names.items():
        rows = aif(f"costs --by {column} --json").json["rows"]
        assert " ".join(row[column] for row in rows) == dearest_first
        assert [row["cost_usd"] for row in rows] == [new.cost_usd, old.cost_usd]
    assert aif("costs --since 1d --json").json["total"]["cost_usd"] == new.cost_usd
    total = aif("costs --limit 1 --reprice 0,2000000 --json").json["total"]
    assert total["cost_usd"] == pytest.approx(new.cost_usd + old.cost_usd)
    assert total["repriced_usd"] == 2 * (new.output_tokens + old.output_tokens)


def test_a_call_with_no_price_is_not_passed_off_as_free(aif, record):
    record("r", model="unlisted")
    aif("run frame.yaml --artifact outage-7=report.txt")
    assert "leaves out 1 call that had no price" in aif("costs").err


def test_erasing_by_age_needs_yes_and_spares_newer_and_waiting_runs(
    aif, record, pending, monkeypatch
):
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda now=time.time: now() - 7200)
        record("old")
        pending("waiting")
    record("new")

    def with_content():
        names = ("old", "waiting", "new")
        return [name for name in names if "| frame" in aif(f"runs show {name} --content").out]

    asked = aif("erase --older-than 1h")
    assert (asked.status, "1 run ended" in asked.err, len(with_content())) == (2, True, 3)
    assert aif("erase --older-than 1h --yes --json").json["erased"] == 1
    assert with_content() == ["waiting", "new"]
    assert (aif("replay old").status, aif("resume old").status) == (0, 2)
    partly = aif("erase new waiting --json")
    assert (partly.status, list(partly.json["kept"]), with_content()) == (
        1,
        ["waiting"],
        ["waiting"],
    )


@pytest.mark.parametrize(
    "line",
    [
        "erase",
        "erase --yes",
        "erase r typo",
        "erase r --older-than 1d --yes",
        *(f"erase --yes --older-than={age}" for age in ("0", "0m", "-1d", "2999-01-01", "1/2/26")),
        "runs --journal other.db show r",
        "runs --limit -1",
        "runs --status done",
        "whatif",
        "whatif r --policy policy.yaml --status refused",
        "costs --reprice cheap",
    ],
)
def test_an_unclear_request_is_misuse_and_erases_nothing(aif, record, line):
    record("r")
    result = aif(line, "--json")
    assert (result.status, list(result.json)) == (2, ["error"])
    assert aif("resume r").out == "Fine.\n"
