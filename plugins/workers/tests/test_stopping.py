"""What `aif batch --queue` leaves on the queue of an earlier command's runs. No worker is up."""

import json
import signal
from pathlib import Path

import pytest

import agentintentframe as aif
from agentintentframe_cli import main
from agentintentframe_workers._engine import _Submitter
from plugins.workers.tests.serving import sql

FRAME = aif.request("sum").objective("Summarise.").artifact("report", "report").build()


@pytest.fixture
def left_queued(postgres, tmp_path, monkeypatch):
    """Submit five items, then run the batch again as far as its first. Counts the deliveries."""
    url = postgres.new_database()
    monkeypatch.chdir(tmp_path)
    Path("frame.json").write_text(FRAME.to_json())
    Path("i.jsonl").write_text("".join(json.dumps({"report": f"{n}."}) + "\n" for n in range(5)))
    line = f"batch frame.json i.jsonl --out out.jsonl --queue --concurrency 1 --journal {url}"
    with monkeypatch.context() as patch:
        patch.setattr(_Submitter, "_collect", lambda _: signal.raise_signal(signal.SIGINT) or ())
        assert main(f"{line} --budget 10".split()) == 130

    def again(usd, interrupt):
        def submit_one(submitter, job, whole=_Submitter._submit):
            submitter._tally.stopped, submitter._tally.interrupted = "Stopped.", interrupt
            return whole(submitter, job)

        monkeypatch.setattr(_Submitter, "_submit", submit_one)
        main(f"{line} --budget {usd}".split())
        return len(sql(url, "SELECT 1 FROM aif_dbos.workflow_status"))

    return again


def test_an_early_stop_withdraws_what_an_earlier_command_submitted(left_queued):
    assert left_queued(10, interrupt=False) == 0


def test_no_run_stays_on_the_queue_under_an_old_budget(left_queued):
    assert left_queued(1, interrupt=True) == 1


def test_looking_in_on_a_batch_takes_nothing_off_the_queue(left_queued):
    assert left_queued(10, interrupt=True) == 5
