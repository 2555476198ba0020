"""Whatever a command creates can be read by its owner alone."""

import os
from pathlib import Path

import pytest

RUN = "run frame.yaml --artifact outage-7=report.txt"
BATCH = "batch frame.yaml reports --out"


@pytest.fixture(autouse=True)
def _usual_umask(write):
    before = os.umask(0o022)
    write("reports/a.txt", "The outage lasted 5 minutes.")
    yield
    os.umask(before)


def modes():
    return {path: path.stat().st_mode & 0o777 for path in Path().rglob("*")}


@pytest.mark.parametrize(
    "line",
    [
        f"{RUN} --out new/deep/evidence",
        f"{RUN} --out reports --journal new/j.db",
        "resume r --out new/evidence",
        f"{BATCH} new/deep/out.jsonl",
        "pipeline reports --goal Summarise. --out new/evidence",
        "token dana --role viewer --tokens tokens.yaml",
    ],
)
def test_new_files_and_folders_are_private_and_old_ones_keep_their_modes(aif, line):
    aif(f"{RUN} --run-id r")
    before = modes()
    assert aif(line).status == 0
    made = {path: 0o700 if path.is_dir() else 0o600 for path in modes().keys() - before}
    assert made
    assert modes() == before | made


@pytest.mark.parametrize("mode", [None, 0o640])
def test_a_batchs_output_keeps_its_mode_when_it_is_rewritten(aif, write, mode):
    aif(f"{BATCH} out.jsonl")
    if mode:
        Path("out.jsonl").chmod(mode)
    before = modes()
    write("reports/a.txt", "The outage lasted 9 minutes.")
    assert aif(f"{BATCH} out.jsonl").status == 0
    assert "5 minutes" not in Path("out.jsonl").read_text()
    assert modes() == before
    assert before[Path("out.jsonl")] == (mode or 0o600)
