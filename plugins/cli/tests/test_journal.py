import os
import resource
import signal
import sqlite3
import subprocess
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest

import agentintentframe_sql

RUN = "run frame.yaml --artifact outage-7=report.txt"
REFUND = "run refund.yaml --app desk:runtime"
READERS = [
    "runs",
    "approvals",
    "costs",
    "whatif --policy policy.yaml",
    "erase --older-than 1d --yes",
]
OWN = "journal=__import__('agentintentframe_sql').SqlJournal('app.db')"


def ids(aif, flags=""):
    return [run["run_id"] for run in aif(f"runs --json {flags}").json["runs"]]


@pytest.fixture
def no_variable(monkeypatch):
    monkeypatch.delenv("AIF_JOURNAL")


def test_runs_are_kept_privately_in_the_users_data_folder(aif, no_variable):
    run_id = aif(RUN, "--json").json["run_id"]
    assert ids(aif) == [run_id]
    (file,) = Path("home").rglob("journal.db")
    assert (file.stat().st_mode & 0o777, file.parent.stat().st_mode & 0o777) == (0o600, 0o700)


def test_only_a_run_creates_a_journal(aif, desk, no_variable):
    desk(options="budget=aif.Budget('night', usd=5)")
    for line in [*READERS, f"{RUN} --journal memory", "check refund.yaml --app desk:runtime"]:
        assert aif(line, "--json").status == (2 if line.startswith("whatif") else 0)
    for line in ["runs show r", "resume r", "replay r", "erase r", "approvals approve r.a1"]:
        assert aif(line).status == 2
    for line in READERS:
        assert "no journal at typo/j.db" in aif(line, "--journal", "typo/j.db").err
    assert aif("check frame.yaml --journal typo/j.db --run-id r").status == 0
    assert not {"home", "typo"} & {path.name for path in Path().iterdir()}


def test_the_flag_beats_the_apps_journal_which_beats_the_variable(aif, desk, pending):
    aif(f"{RUN} --run-id by-variable")
    approval = pending("by-app", options=OWN)
    pending("by-flag", "--journal flag.db", options=OWN)
    found = [ids(aif, flags) for flags in ("", "--app desk:runtime", "--journal flag.db")]
    assert found == [["by-variable"], ["by-app"], ["by-flag"]]
    lines = aif("resume by-app --app desk:runtime --json").json["next"]
    assert lines[0] == f"aif approvals approve {approval} --app desk:runtime"


def test_an_apps_budget_lasts_from_one_run_to_the_next(aif, desk, write):
    desk(options="budget=aif.Budget('night', usd=0.005), prices={'scripted': aif.Price(0, 1)}")
    write("f.yaml", "{capability: a, objective: b, limits: {tokens: 4999}}")
    write("wide.yaml", "max_tokens_ceiling: 5000")
    line = "f.yaml --app desk:runtime --policy wide.yaml --json"
    assert aif(f"run {line}").json["usage"]["cost_usd"] > 0.000001
    assert aif(f"run {line}").json["codes"] == ["BUDGET_EXHAUSTED"]
    assert aif(f"check {line}").status == 1
    assert aif(f"run {line} --journal memory").status == 0


def test_the_same_id_and_work_pays_once(aif, desk, paid):
    desk(("A", 20))
    assert [aif(f"{REFUND} --run-id r").status for _ in range(2)] == [0, 0]
    assert aif(f"{REFUND} --run-id r --context a=b --json").json["codes"] == ["RUN_ID_CONFLICT"]
    assert len(paid()) == 1


def test_the_key_signs_and_another_key_does_not_verify(aif, monkeypatch):
    monkeypatch.setenv("AIF_SIGNING_KEY", "one key, long enough")
    aif(f"{RUN} --run-id r")
    assert aif("replay r").status == 0
    monkeypatch.setenv("AIF_SIGNING_KEY", "another key, as long")
    assert aif("replay r").status == 1
    monkeypatch.setenv("AIF_SIGNING_KEY", "")
    assert aif(RUN).status == 2


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://u:PASS-MARK@127.0.0.1:{}/d",
        "postgresql://u:PASS@MARK@127.0.0.1:{}/d",
        "postgresql://u@127.0.0.1:{}/d?password=PASS-MARK",
        "postgresql:/u:PASS-MARK@127.0.0.1:{}/d",
        "mysql://u:PASS-MARK@127.0.0.1:{}/d",
        "host=127.0.0.1 port={} password=PASS-MARK",
    ],
)
def test_a_bad_or_unreachable_address_never_shows_its_password(aif, closed_port, url):
    for line in (f"{RUN} --json --journal", "runs --json --journal", "runs list", "replay", "run"):
        result = aif(line, url.format(closed_port))
        assert result.status in (1, 2)
        assert result.err.count("Error: ") == 1
        assert "MARK" not in result.out + result.err
        assert "Unexpected" not in result.err
    assert not list(Path().glob("*postgres*"))


def test_the_next_commands_hold_no_password(aif, desk, postgres):
    desk(("A", 250))
    url = postgres.new_database().replace("aif@", "aif:PASS-MARK@")
    for line in (REFUND, f"{REFUND} --json", "approvals"):
        result = aif(line, "--journal", url)
        assert "aif:***@127.0.0.1" in result.out + result.err
        assert "PASS-MARK" not in result.out + result.err


@pytest.mark.parametrize(
    ("fault", "words"), [("corrupt", "backup"), ("newer", "Upgrade"), ("folder", "Check the path")]
)
def test_a_faulty_journal_is_one_message_and_nothing_runs(aif, desk, paid, database, fault, words):
    desk(("A", 20))
    aif(RUN)
    path = Path(os.environ["AIF_JOURNAL"])
    if fault == "newer":
        database("UPDATE aif_schema SET version = 999")
    else:
        path.unlink()
        path.mkdir() if fault == "folder" else path.write_text("Not a database. " * 100)
    for line in [REFUND, "resume r", "replay r", *READERS]:
        result = aif(line, "--json")
        assert (result.status, result.err) == (1, f"Error: {result.json['error']}\n")
        assert words in result.err
        assert "Unexpected" not in result.err
    assert paid() == []


def test_a_locked_journal_stops_the_run_before_any_call(aif, desk, paid, monkeypatch):
    desk(("A", 20))
    aif(RUN)
    impatient = partial(agentintentframe_sql.SqlJournal, wait_seconds=0.05)
    monkeypatch.setattr(agentintentframe_sql, "SqlJournal", impatient)
    with closing(sqlite3.connect(os.environ["AIF_JOURNAL"])) as other:
        other.execute("BEGIN IMMEDIATE")
        result = aif(REFUND)
        assert len(ids(aif)) == 1
    assert (result.status, result.err.count("Another program holds it"), paid()) == (1, 1, [])


def test_a_full_disk_stops_the_run_before_any_call(aif, command, desk, paid):
    desk(("A", 20))
    aif(RUN)

    def fill_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000))

    line = command(f"{REFUND} --context pad={'x' * 60_000}")
    env = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    done = subprocess.run(line, capture_output=True, text=True, preexec_fn=fill_disk, env=env)
    assert (done.returncode, done.stderr.count("Check the disk"), paid()) == (1, 1, [])
    assert "Traceback" not in done.stderr
    assert "fulfilled" in aif("runs").out


def test_a_tampered_run_is_reported_by_whatever_reads_it(aif, pending, database, paid):
    approval = pending()
    database("UPDATE aif_contents SET body = replace(body, '250', '25')")
    lines = ["runs show r", "replay r", "resume r --app desk:runtime", "erase r", "approvals"]
    for line in [*lines, f"approvals approve {approval}", "whatif --policy policy.yaml"]:
        result = aif(line, "--json")
        assert (result.status, "has been changed" in str(result.json)) == (1, True)
    assert paid() == []
