import asyncio
import itertools
import subprocess
import sys
import threading
import time

import pytest

import agentintentframe as aif
from agentintentframe._gate.pace import Pace

LIMITED = aif.ExecutorError("No.", code="PROVIDER_RATE_LIMIT", retry_after=0)


def frame(number):
    return aif.request("c").objective(f"<{number}>").build()


def runtime_of(model):
    return aif.FrameRuntime(aif.CallableExecutor(model))


@pytest.fixture(params=["map", "amap"])
def mapped(request):
    """Iterate either twin from plain code."""

    def through_loop(pairs):
        with asyncio.Runner() as runner:

            async def following():
                return await anext(pairs, None)

            yield from iter(lambda: runner.run(following()), None)

    if request.param == "map":
        return lambda runtime, items, **options: runtime.map(items, **options)
    return lambda runtime, items, **options: through_loop(runtime.amap(items, **options))


def test_each_item_comes_back_once_with_its_own_outcome(mapped, model_saying, runtime_on):
    model = model_saying(lambda request: request["messages"][-1]["content"])
    frames = [frame(n) for n in range(40)]
    pairs = list(mapped(runtime_on(model), frames))
    assert sorted(id(item) for item, _ in pairs) == sorted(map(id, frames))
    assert all(item.objective in outcome.answer for item, outcome in pairs)
    assert len(model.requests) == 40


def test_an_endless_source_is_read_no_further_ahead_than_the_concurrency(mapped):
    numbers = itertools.count()
    pairs = mapped(runtime_of(lambda prompt: "Done."), map(frame, numbers), concurrency=3)
    assert len(list(itertools.islice(pairs, 10))) == 10
    pairs.close()
    assert next(numbers) == 12


@pytest.mark.parametrize("fault", ["check", "type", "source"])
def test_an_error_is_raised_after_the_outcomes_under_way(mapped, fault):
    def items():
        yield from (frame(1), frame(2))
        if fault == "source":
            raise aif.ConfigError("The source broke.")
        yield "text" if fault == "type" else aif.Job(misspelt)
        yield from map(frame, itertools.count(3))

    misspelt = aif.RequestFrame.from_dict(
        {"capability": "c", "objective": "x", "criteria": ["no_such_check"]}
    )
    calls, given = [], []
    runtime = runtime_of(lambda prompt: calls.append(prompt) or "Done.")
    with pytest.raises(aif.ConfigError):
        given.extend(item.objective for item, _ in mapped(runtime, items(), concurrency=3))
    assert {"<1>", "<2>"} <= set(given)
    assert len(given) == len(calls)


def test_an_executor_that_raises_refuses_only_its_own_item(mapped):
    runtime = runtime_of(lambda prompt: str(1 / ("<2>" not in prompt)))
    codes = {item.objective: outcome.codes for item, outcome in mapped(runtime, map(frame, "123"))}
    assert codes == {"<1>": [], "<2>": ["EXECUTOR_ERROR"], "<3>": []}


def test_closing_map_finishes_the_runs_under_way_and_starts_no_more():
    runtime, before = runtime_of(lambda prompt: "Done."), set(threading.enumerate())
    pairs = runtime.map(map(frame, range(50)), concurrency=4)
    next(pairs)
    pairs.close()
    assert [run.status for run in runtime.journal.runs()] == ["fulfilled"] * 4
    assert "aif-batch" not in {thread.name for thread in set(threading.enumerate()) - before}


def test_a_program_that_abandons_map_still_exits():
    program = """
import agentintentframe as aif
runtime = aif.FrameRuntime(aif.ScriptedExecutor({"c": ["Done."]}))
pairs = runtime.map([aif.request("c").objective("x").build()] * 50)
next(pairs)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=50)
    assert (done.returncode, done.stderr) == (0, b"")


def test_cancelling_amap_leaves_runs_that_the_same_jobs_resume():
    async def scenario():
        calls, all_began = [], asyncio.Event()

        async def model(prompt):
            calls.append(prompt)
            if len(calls) == 3:
                all_began.set()
            if len(calls) <= 3:
                await asyncio.Event().wait()
            return "Done."

        async def consume():
            return [outcome.run_id async for _, outcome in runtime.amap(jobs, concurrency=3)]

        runtime, jobs = runtime_of(model), [aif.Job(frame(name), name) for name in "abcd"]
        task = asyncio.create_task(consume())
        await all_began.wait()
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        assert [run.status for run in runtime.journal.runs()] == ["interrupted"] * 3
        assert sorted(await consume()) == sorted(await consume()) == list("abcd")
        assert len(calls) == 7

    asyncio.run(scenario())


def test_a_quiet_async_source_keeps_no_outcome_waiting():
    async def scenario():
        answered = asyncio.Queue()

        async def source():
            for number in range(3):
                yield frame(number)
                await answered.get()

        async with asyncio.timeout(20):
            async for item, _ in runtime_of(lambda prompt: "Done.").amap(source()):
                given.append(item.objective)
                answered.put_nowait(None)

    given = []
    asyncio.run(scenario())
    assert given == ["<0>", "<1>", "<2>"]


def test_a_rate_limit_holds_back_items_that_never_met_it(mapped):
    times = []

    def model(prompt):
        times.append(time.monotonic())
        if len(times) == 1:
            raise aif.ExecutorError("No.", code="PROVIDER_RATE_LIMIT", retry_after=0.2)
        return "Done."

    pairs = mapped(runtime_of(model), map(frame, range(3)), concurrency=1)
    assert [outcome.fulfilled for _, outcome in pairs] == [False, True, True]
    assert times[1] - times[0] >= 0.2


def test_a_batch_narrows_after_a_rate_limit_and_widens_again(mapped):
    def model(prompt):
        if "<0>" in prompt:
            full.wait(50)
            raise LIMITED
        if any(f"<{number}>" in prompt for number in "1234567"):
            narrowed.wait(50)
        return "Done."

    def items():
        for number in range(100):
            ahead.append(number + 1 - len(given))
            if number == 7:
                full.set()
            yield frame(number)

    ahead, given, full, narrowed = [], [], threading.Event(), threading.Event()
    for pair in mapped(runtime_of(model), items(), concurrency=8):
        given.append(pair)
        narrowed.set()
    assert ahead[7] == ahead[-1] == 8
    assert ahead[8] < 8


def test_calls_that_were_limited_together_halve_the_pace_once():
    pace, sent_at = Pace(16), time.monotonic() - 1
    for _ in range(16):
        pace.failed(sent_at, LIMITED)
    assert pace.width == 8
    for _ in range(9):
        pace.failed(time.monotonic(), LIMITED)
    assert pace.width == 1


def test_map_sends_an_async_source_to_amap():
    async def frames():
        yield aif.request("work").objective("Work.").build()

    with pytest.raises(aif.ConfigError, match="Use amap"):
        aif.FrameRuntime(aif.CallableExecutor(lambda prompt: "Done.")).map(frames())
