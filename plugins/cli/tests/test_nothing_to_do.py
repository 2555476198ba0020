"""A check, a judgement or a job that had nothing to work on does not succeed. A listing may."""

from pathlib import Path

import pytest

WHATIF = "whatif --policy capped.yaml"


@pytest.fixture(autouse=True)
def _one_run_and_empty_files(aif, write):
    assert aif("run frame.yaml --artifact outage-7=report.txt").status == 0
    write("empty.jsonl", "\n\n")
    write("header.csv", "id,text\n,\n")
    write("folder/.hidden", "It failed.")
    write("cases.yaml", "cases: []")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        *(
            (f"batch frame.yaml {items} {flag}", "has no items")
            for items in ("empty.jsonl", "header.csv", "folder", "-")
            for flag in ("--out out", "--dry-run")
        ),
        *(
            (f"{WHATIF} {flag}", "no run to judge")
            for flag in ("--capability reserch", "--identity x", "--status pending")
        ),
        (f"{WHATIF} --journal memory", "no run to judge"),
        ("erase --older-than 1d --yes --journal memory", "no run to erase"),
        ("erase typo", "no run 'typo'"),
        ("replay typo", "no run 'typo'"),
        ("replay folder", "manifest.json is missing"),
        ("accept folder", "manifest.json is missing"),
        ("policy test policy.yaml cases.yaml", "there are none"),
        ("check empty.jsonl", "empty"),
        ("pipeline folder --goal Summarise. --out out", "has no files"),
        ("conformance typo", "Nothing installed"),
    ],
)
def test_a_command_with_nothing_to_work_on_fails_and_says_why(aif, line, words):
    result = aif(f"{line} --json")
    assert result.status in (1, 2)
    assert words in str(result.json)
    assert not Path("out").exists()


def test_conformance_fails_if_nothing_has_a_suite(aif, monkeypatch):
    monkeypatch.setattr("agentintentframe_conformance._command.installed", list)
    assert aif("conformance").status == 2


def test_replay_fails_on_evidence_in_which_nothing_was_run(aif, write):
    write("reports/blank.txt", "")
    aif("pipeline reports --goal Summarise. --out out")
    result = aif("replay out")
    assert (result.status, "nothing to verify" in result.out) == (1, True)


@pytest.mark.parametrize(
    "line", ["erase --older-than 30d --yes", "runs --status pending", "approvals", WHATIF]
)
def test_an_empty_listing_or_an_erasure_with_nothing_due_succeeds(aif, line):
    assert aif(line).status == 0
