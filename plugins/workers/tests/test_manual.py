"""The manual's own runtime, served by one worker."""

import asyncio
import json
import os
import re
import sys
from pathlib import Path
from types import ModuleType, SimpleNamespace

import pytest
from dbos import DBOSClient

import agentintentframe as aif
from agentintentframe_cli import main
from agentintentframe_conformance import Fault, ScriptedProvider
from plugins.workers.tests.fleet import until
from plugins.workers.tests.serving import serving, sql

PAGE = (Path(__file__).parents[3] / "docs/workers.md").read_text("utf-8")
DESK, SUBMITTER = re.findall(r"(?ms)^```py\n(.*?)^```", PAGE)
FRAME = aif.request("sum").objective("Summarise.").artifact("report", "report").build()


@pytest.fixture(scope="module")
def desk(postgres):
    module, url, faults = ModuleType("desk"), postgres.new_database(), []

    def script(request):
        return faults.pop() if faults else re.sub(r"(?s).*<<(\w+)>>.*", r"\1", request.prompt)

    with ScriptedProvider(script) as provider, pytest.MonkeyPatch.context() as patch:
        for name, value in (provider.env | {"AIF_JOURNAL": url}).items():
            patch.setenv(name, value)
        patch.setitem(sys.modules, "desk", module)
        exec(DESK, vars(module))
        with serving(module.runtime) as queue:
            yield SimpleNamespace(queue=queue, url=url, faults=faults)


def job(name):
    return aif.Job(FRAME, name, {"report": f"<<{name}>>"})


def test_the_manuals_example_runs(desk, capsys):
    exec(SUBMITTER, {})
    lines = sorted(capsys.readouterr().out.splitlines())
    assert lines == ["report-1 fulfilled", "report-2 fulfilled"]


def test_the_async_twins_stream_jobs_in_and_outcomes_out(desk):
    async def answers():
        ids = (await desk.queue.asubmit(job(name)) for name in "abc")
        streamed = {name: outcome.answer async for name, outcome in desk.queue.aresults(ids, 50)}
        return streamed, [name async for name, _ in desk.queue.aresults(["b"])]

    assert asyncio.run(answers()) == ({name: name for name in "abc"}, ["b"])


def test_results_take_no_more_ids_than_a_page_ahead(desk, monkeypatch):
    monkeypatch.setattr("agentintentframe_workers._awaited.PAGE", 2)
    jobs = iter([job(name) for name in "defg"])
    assert next(desk.queue.results(map(desk.queue.submit, jobs), 50))[1].fulfilled
    assert len(list(jobs)) == 2


def test_a_batch_longer_than_a_page_outlasts_rate_limits_with_each_row_its_own(
    desk, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("agentintentframe_workers._awaited.PAGE", 2)
    monkeypatch.setattr("agentintentframe_workers._engine.POLL_SECONDS", 0.03)
    items = (json.dumps({"id": f"i{n}", "report": f"<<i{n}>>"}) + "\n" for n in range(3))
    Path("items.jsonl").write_text("".join(items))
    Path("frame.json").write_text(FRAME.to_json())
    desk.faults += [Fault(429, retry_after=0)] * 7  # more than two for each, so a run is stopped
    line = "batch frame.json items.jsonl --out out.jsonl --queue --app desk:runtime"
    assert main(line.split()) == 0
    rows = [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]
    found = sorted((row["id"], row["answer"], row["line"]) for row in rows)
    assert found == [(f"i{n}", f"i{n}", n + 1) for n in range(3)]
    assert not any("~" in row["run_id"] for row in rows)
    kinds = (
        event.kind for row in rows for event in desk.queue.runtime.journal.events(row["run_id"])
    )
    assert "escalate" in kinds


def test_a_pickled_item_is_not_read(desk, tmp_path):
    class Telltale:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "read"),)

    client = DBOSClient(system_database_url=desk.url, dbos_system_schema="aif_dbos")
    client.enqueue({"workflow_name": "resume", "queue_name": desk.queue.name}, Telltale())
    client.destroy()
    query = "SELECT status FROM aif_dbos.workflow_status WHERE serialization = 'py_pickle'"
    until(lambda: sql(desk.url, query) == [("ERROR",)], 50)
    assert not (tmp_path / "read").exists()
