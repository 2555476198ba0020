import json
import os
import re
import signal
import subprocess
import threading
from pathlib import Path

import pytest

from agentintentframe import FrameRuntime
from agentintentframe_conformance import Fault, Reply, ScriptedProvider, Tokens
from agentintentframe_sql import SqlJournal


def line_for(provider, write, count):
    items = (json.dumps({"id": n, "report": f"<{n}>"}) + "\n" for n in range(count))
    write("items.jsonl", "".join(items))
    return (
        "batch frame.yaml items.jsonl --out out.jsonl --json --executor openai --model m "
        f"--price 0,1000 --base-url {provider.openai_url}"
    )


def rows():
    return [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]


def test_a_hundred_items_with_seven_failures_are_all_listed_and_replay(aif, write):
    def script(request):
        fails = any(f"<{n}>" in str(request.body) for n in range(5, 100, 14))
        return "Write to a@example.com." if fails else "Done."

    with ScriptedProvider(script) as provider:
        line = line_for(provider, write, 100)
        first, again = aif(line), aif(line)
    assert (first.status, first.json["fulfilled"], first.json["refused"]) == (1, 93, 7)
    assert again.json["done_earlier"] == 100
    assert len(provider.calls) == 107
    assert sorted(row["id"] for row in rows()) == list(range(100))
    assert {aif(f"replay {row['run_id']}").status for row in rows()} == {0}


def test_a_budget_spans_reruns_and_a_torn_file_costs_nothing(aif, write):
    with ScriptedProvider([Fault(429), Reply("Done.", usage=Tokens(9, 200))]) as provider:
        line = line_for(provider, write, 20)
        for _ in range(2):
            assert "budget" in aif(f"{line} --budget 1").json["stopped"]
        assert provider.tally.output == 1000
        assert len(rows()) == 20
        assert aif(f"{line} --budget 4").status == 0
        os.truncate("out.jsonl", 900)
        assert aif(f"{line} --budget 4").json["spent_usd"] == 4
    assert provider.tally.output == 4000
    assert len(rows()) == 20


def test_a_killed_batch_does_the_rest_first_and_repeats_only_the_calls_in_flight(
    aif, write, command, database
):
    hung, killed, after = threading.Semaphore(0), threading.Event(), []

    def script(request):
        number = int(re.search(r"<(\d)>", str(request.body))[1])
        if killed.is_set():
            after.append(number)
            if number == 7:  # nothing that waited for the lease could have got this far
                database(f"UPDATE aif_owners SET expires_at = 0 WHERE id = '{dead}'")
        elif number > 1:
            hung.release()
            return Reply("Late.", delay=60)
        return "Done."

    with ScriptedProvider(script) as provider:
        line = line_for(provider, write, 8)
        with subprocess.Popen(command(f"{line} --concurrency 3")) as process:
            began = all(hung.acquire(timeout=50) for _ in range(3))
            process.kill()
        killed.set()
        [(dead,)] = database("UPDATE aif_owners SET expires_at = expires_at + 600 RETURNING id")
        assert began
        assert aif(f"{line} --concurrency 1").status == 0
    assert (after[:3], sorted(after[3:])) == ([5, 6, 7], [2, 3, 4])
    assert sorted(row["id"] for row in rows()) == list(range(8))


def test_a_bad_key_stops_the_batch_and_a_rerun_mends_it(aif, write):
    with ScriptedProvider([Fault(401)] * 10 + ["Done."]) as provider:
        line = line_for(provider, write, 15) + " --concurrency 1"
        assert aif(line).json["not_run"] == 5
        assert aif(line).json["fulfilled"] == len(rows()) == 15


def test_csv_faults_name_their_lines_and_other_files_are_left_alone(aif):
    text = '\ufeffID;Report\r\n\r\na;"The outage was long.\r\nIt hurt."\r\na;x\r\nb;x;y\r\n'
    Path("i.csv").write_bytes(text.encode())
    assert aif("batch frame.yaml i.csv --dry-run --json").json["to_run"] == 1
    assert aif("batch frame.yaml i.csv --out report.txt").status == 2
    assert aif("batch frame.yaml i.csv --out out.jsonl").status == 1
    assert {r["line"]: r["status"] for r in rows()} == {3: "fulfilled", 5: "invalid", 6: "invalid"}


def test_ctrl_c_keeps_the_reply_that_was_under_way(write, command):
    def script(request):
        process.send_signal(signal.SIGINT)
        next(line for line in process.stderr if b"Finishing" in line)
        return "Done."

    with ScriptedProvider(script) as provider:
        line = line_for(provider, write, 5) + " --concurrency 1"
        with subprocess.Popen(command(line), stderr=subprocess.PIPE) as process:
            assert process.wait(50) == 130
    assert [row["status"] for row in rows()] == ["fulfilled"]


def test_a_changed_file_alone_is_run_again(aif, write):
    for name in "abc":
        write(f"in/{name}.txt", "The outage lasted 5 minutes.")
    assert aif("batch frame.yaml in --out out.jsonl").status == 0
    write("in/b.txt", "The outage lasted 9 minutes.")
    assert aif("batch frame.yaml in --out out.jsonl --json").json["done_earlier"] == 2
    assert [row["id"] for row in rows() if "9" in row["answer"]] == ["b.txt"]
    assert len(rows()) == 3


def test_a_pending_item_goes_on_once_it_is_approved(aif, write, desk, paid):
    desk(("A", 250))
    line = f"batch refund.yaml {write('i.jsonl', '{}')} --out out.jsonl --app desk:runtime"
    assert aif(line).status == 3
    aif(f"approvals approve {rows()[0]['approvals'][0]['id']}")
    assert [aif(line).status, aif(line).status, len(paid()), len(rows())] == [0, 0, 1, 1]


def test_another_field_never_stands_in_for_a_missing_document(aif, write):
    write("i.jsonl", '{"title": "The outage was long."}\n{"text": "The outage was long."}\n')
    aif("batch frame.yaml i.jsonl --out out.jsonl")
    assert {row["line"]: row["status"] for row in rows()} == {1: "invalid", 2: "fulfilled"}


def test_only_retry_failed_pays_again_for_a_failed_check(aif, write, journal_url, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-hush-0123456789")
    draft, done = (Reply(text, usage=Tokens(9, 100)) for text in ("Ask a@example.com.", "Done."))
    with ScriptedProvider([draft] * 4 + [done]) as provider:
        line = f"{line_for(provider, write, 2)} --concurrency 1 --journal {journal_url}"
        assert [aif(line).json["refused"] for _ in range(2)] == [2, 2]
        assert not re.search("example.com|hush", Path("out.jsonl").read_text())
        for _ in range(2):
            summary = aif(f"{line} --retry-failed").json
            assert (summary["fulfilled"], summary["spent_usd"]) == (2, 0.6)
        assert len(provider.calls) == 6
        assert len(rows()) == 2
        line_for(provider, write, 3)
        assert aif(f"{line} --budget 0.7").json["codes"] == {"BUDGET_EXHAUSTED": 1}


def test_piped_items_are_counted_and_never_paid_for_twice(aif, write):
    piped = b'{"text": "One."}\nnot json\n{"text": "One."}\n{"id": 3, "text": "Two."}\n'
    with ScriptedProvider(["Done."]) as provider:
        line = line_for(provider, write, 0).replace("items.jsonl", "-")
        for earlier in (0, 2):
            summary = aif(line, stdin=piped).json
            assert [summary[name] for name in ("items", "fulfilled", "invalid")] == [4, 2, 2]
            assert (summary["done_earlier"], len(rows()), len(provider.calls)) == (earlier, 4, 2)
    assert "already used on line 3" in next(row for row in rows() if row["line"] == 4)["message"]


def test_a_dry_run_bounds_the_cost_and_spends_and_writes_nothing(aif, write):
    with ScriptedProvider([Reply("Done.", usage=Tokens(9, 200))]) as provider:
        line = line_for(provider, write, 3)
        forecast = aif(f"{line} --dry-run").json
        assert not provider.calls
        assert not Path("out.jsonl").exists()
        assert not Path(os.environ["AIF_JOURNAL"]).exists()
        assert aif(line).json["spent_usd"] == forecast["first_calls_usd"] == 0.6
        line_for(provider, write, 5)
        forecast = aif(f"{line} --dry-run --budget 1").json
    names = ("items", "done_earlier", "to_run", "budget_left_usd")
    assert [forecast[name] for name in names] == [5, 3, 2, pytest.approx(0.4)]


@pytest.mark.parametrize(
    "text",
    [
        "Outages,\nid,text\na,b\n",
        "Outages\n\nID;text\na;b\n",
        "# Exported today\n# By Ops\nid,text\na,b\n",
        "Who,,What\nid,name,text\na,b,c\n",
    ],
)
def test_a_title_above_a_csv_header_is_named_before_anything_runs(aif, write, text):
    result = aif(f"batch frame.yaml {write('i.csv', text)} --out out.jsonl")
    assert (result.status, "line 1: this looks like a title" in result.err) == (2, True)
    assert not Path("out.jsonl").exists()


@pytest.mark.parametrize("piped", [b'[\n{"text": "a"}\n]', b'[{"text": "a"}]'])
def test_a_json_array_is_named_before_anything_runs(aif, piped):
    result = aif("batch frame.yaml - --out out.jsonl", stdin=piped)
    assert (result.status, "one item on each line" in result.err) == (2, True)


def test_an_id_written_with_a_point_is_the_whole_number(aif, write):
    write("i.jsonl", '{"id": 7.0, "text": "It was long."}\n{"id": 7.5, "text": "It hurt."}\n')
    aif("batch frame.yaml i.jsonl --out out.jsonl")
    assert {row["line"]: repr(row["id"]) for row in rows()} == {1: "7", 2: "None"}


def test_a_csv_may_have_an_unnamed_index_and_one_column(aif):
    Path("i.csv").write_text(",text\n0,The outage was long.\n")
    assert aif("batch frame.yaml i.csv --out out.jsonl").status == 0


def test_a_quote_left_open_loses_no_other_row(aif, write):
    write("i.csv", 'id,text\na,"Open.\nb,It was long.\nc,"It hurt."\nd,"Open.\ne,It ended.\n')
    aif("batch frame.yaml i.csv --out out.jsonl")
    assert {row["line"]: row["id"] for row in rows()} == {2: None, 3: "b", 4: "c", 5: None, 6: "e"}


@pytest.mark.parametrize("minutes", [5, 9])
def test_a_changed_items_old_row_does_not_outlive_a_kill(aif, write, minutes):
    def run(minutes):
        write("in/a.txt", f"The outage lasted {minutes} minutes.")
        assert aif("batch frame.yaml in --out out.jsonl").status == 0
        return Path("out.jsonl").read_text()

    write("out.jsonl", run(5) + run(9))  # as it is until the batch has ended
    run(minutes)
    assert [str(minutes) in row["answer"] for row in rows()] == [True]


def test_earlier_failures_do_not_bar_the_way_to_new_items(aif, write):
    def script(request):
        return Fault(401) if re.search(r"<\d\d>", str(request.body)) else "Done."

    with ScriptedProvider(script) as provider:
        line = line_for(provider, write, 102) + " --concurrency 1 --journal memory"
        assert "The last 50 items" in aif(line).json["stopped"]
        summary = aif(line).json
    assert (summary["fulfilled"], summary["refused"], summary["stopped"]) == (12, 90, None)


def test_a_journal_that_lacks_a_pending_run_does_not_repeat_its_effect(aif, write, desk, paid):
    desk(("A", 50), ("B", 250))
    line = f"batch refund.yaml {write('i.jsonl', '{}')} --out out.jsonl --app desk:runtime"
    assert [aif(line).status, aif(f"{line} --journal memory").status] == [3, 3]
    assert (len(paid()), len(rows())) == (1, 1)


def test_ctrl_c_counts_unread_items_that_were_done_as_done(aif, write, monkeypatch):
    def script(request):
        if "Changed" in str(request.body):
            os.kill(os.getpid(), signal.SIGINT)
            heard.wait(50)
        return "Done."

    def noting(file, data, write=os.write):
        if b"Finishing" in data:
            heard.set()
        return write(file, data)

    heard = threading.Event()
    monkeypatch.setattr(os, "write", noting)
    with ScriptedProvider(script) as provider:
        line = line_for(provider, write, 4) + " --concurrency 1"
        aif(line)
        line_for(provider, write, 5)
        write("items.jsonl", Path("items.jsonl").read_text().replace("<0>", "Changed"))
        result = aif(line)
    assert (result.status, result.json["fulfilled"], result.json["not_run"]) == (130, 4, 1)
    assert sorted(row["id"] for row in rows()) == [0, 1, 2, 3]


def test_quick_failures_among_slow_answers_do_not_stop_the_batch(aif, write):
    def script(request):
        number = int(re.search(r"<(\d+)>", str(request.body))[1])
        if number == 23:  # its turn comes only once every failure before it has been taken in
            last_began.set()
        if number % 2:
            return Fault(400)
        last_began.wait(50)
        return "Done."

    last_began = threading.Event()
    with ScriptedProvider(script) as provider:
        summary = aif(line_for(provider, write, 24) + " --concurrency 13").json
    assert (summary["fulfilled"], summary["refused"], summary["stopped"]) == (12, 12, None)


def test_a_call_that_hangs_does_not_put_off_a_stop_for_ever(aif, write, monkeypatch):
    def script(request):
        if "<10>" in str(request.body):
            tenth_began.set()
        if "<0>" not in str(request.body):
            return Fault(400)
        tenth_began.wait(50)
        return Reply("Late.", delay=1)

    tenth_began = threading.Event()
    monkeypatch.setattr("agentintentframe_cli._batches.batch._MOST_UNJUDGED", 3)
    with ScriptedProvider(script) as provider:
        summary = aif(line_for(provider, write, 14) + " --concurrency 2").json
    assert (summary["refused"], summary["not_run"]) == (10, 3)


@pytest.mark.parametrize("source", ["typo.jsonl", "-"])
def test_items_that_cannot_be_read_leave_the_output_as_it_is(aif, write, source):
    write("i.jsonl", '{"text": "It was long."}\nnot json\n')
    aif("batch frame.yaml i.jsonl --out out.jsonl")
    assert aif(f"batch frame.yaml {source} --out out.jsonl", stdin=b"[\n]").status == 2
    assert len(rows()) == 2


def test_a_document_that_is_nan_is_missing(aif, write):
    write("i.jsonl", '{"text": NaN}')
    assert "is empty" in aif("batch frame.yaml i.jsonl --out out.jsonl").err


def test_a_row_holds_no_draft_that_a_tool_got_from_a_nested_run(aif, write):
    app = """
        import agentintentframe as aif

        writer = aif.FrameRuntime(aif.CallableExecutor(lambda prompt: "Ask kim@example.com."))

        @aif.tool
        def issue_refund(order: str) -> str:
            return writer.execute(aif.request("write").objective("Write.").build()).answer

        script = [aif.ToolCall("issue_refund", {"order": "A"}), "Ask kim@example.com."]
        policy = aif.OrgPolicy(
            privileged_capabilities=["support.refund"], required_criteria=["no_pii"]
        )
        executor = aif.AgentExecutor(aif.ScriptedModel(script))
        runtime = aif.FrameRuntime(executor, policy, tools=[issue_refund])
        """
    write("desk.py", app)
    write("items.jsonl", '{"id": 1}')
    aif("batch refund.yaml items.jsonl --out out.jsonl --app desk:runtime")
    (row,) = rows()
    assert (row["codes"], row["effects"][0]["status"]) == (["CRITERIA_FAILED"], "done")
    assert "kim@" not in json.dumps(row)


def test_a_charge_that_is_written_off_leaves_the_batchs_spend(aif, write):
    with ScriptedProvider([Fault(500), Reply("Done.", usage=Tokens(9, 100))]) as provider:
        line = line_for(provider, write, 1) + " --budget 1"
        assert aif(line).json["spent_usd"] == 0.3
        with SqlJournal(os.environ["AIF_JOURNAL"]) as journal:
            FrameRuntime("extractive", journal=journal).write_off(rows()[0]["run_id"], by="dana")
        assert aif(line).json["spent_usd"] == 0.1
