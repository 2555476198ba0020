"""`aif batch` on SQLite: speed beside a bare loop, and memory and time at two sizes under faults.

Usage: python benchmarks/batch.py [ITEMS] (50,000 by default, beside a tenth as many)

Every rate is taken at the provider, from when the calls arrive.
"""

import asyncio
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from contextlib import AsyncExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from table import dearer, mebibytes, row, shown
from timing import medians

IN_FLIGHT = 64
FRAME = "capability: bench\nobjective: Summarise.\nartifacts: {report: r}\nlimits: {tokens: 200}\n"
REPORT = "It failed. " * 100


def serve(faulty):
    """For each line that it reads, it prints when each reply since the last was asked for."""
    from agentintentframe_conformance import Fault, Reply, ScriptedProvider

    steps = [Fault(429, retry_after=0.05), Fault(500), Reply("Done.", delay=1), "Done."]
    dice, times = random.Random(0), []

    def answer(request):
        provider.requests.clear()
        step = dice.choices(steps, [1, 2, 2, 195])[0] if faulty else Reply("Done.", delay=0.2)
        if not isinstance(step, Fault):
            times.append(time.perf_counter())
        return step

    with ScriptedProvider(answer) as provider:
        print(provider.openai_url, flush=True)
        for _ in sys.stdin:
            print(json.dumps(sorted(times)), flush=True)
            times.clear()


@contextmanager
def provider_of(kind):
    """Its URL, and a function for the times of its replies."""

    def replies():
        print(file=child.stdin, flush=True)
        return json.loads(child.stdout.readline())

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, __file__, kind], **pipes) as child:
        yield child.stdout.readline().strip(), replies


def rate_of(times):
    """Over whole rounds of calls, less the first two, which open the connections."""
    first, last = 2 * IN_FLIGHT, (len(times) - 1) // IN_FLIGHT * IN_FLIGHT
    return (last - first) / (times[last] - times[first])


class Ran(NamedTuple):
    summary: dict
    seconds: float
    peak_mib: float  # on Linux


@contextmanager
def batch_of(url, size):
    """A function that runs the batch, or runs it again."""

    def run():
        began = time.perf_counter()
        child = subprocess.Popen([sys.executable, *line.split()], cwd=name, stdout=subprocess.PIPE)
        summary, peak = json.load(child.stdout), os.wait4(child.pid, 0)[2].ru_maxrss / 1024
        seconds = time.perf_counter() - began
        with (Path(name) / "o.jsonl").open() as rows:
            if sorted(json.loads(row)["id"] for row in rows) != list(range(size)):
                sys.exit("The rows are not one for each item.")
        return Ran(summary, seconds, peak)

    line = (
        f"-m agentintentframe_cli batch f.yaml i.jsonl --out o.jsonl --journal j.db --json "
        f"--budget 400 --concurrency {IN_FLIGHT} --executor openai --model m --price 1,1 "
        f"--base-url {url}"
    )
    with tempfile.TemporaryDirectory() as name:
        (Path(name) / "f.yaml").write_text(FRAME)
        with (Path(name) / "i.jsonl").open("w") as items:
            for number in range(size):
                print(json.dumps({"id": number, "report": REPORT}), file=items)
        yield run


async def bare(url, rounds, clients):
    from openai import AsyncOpenAI

    async def work(client):
        for _ in range(rounds):
            messages = [{"role": "user", "content": REPORT}]
            await client.chat.completions.create(model="m", messages=messages)

    async with AsyncExitStack() as stack:
        made = (AsyncOpenAI(base_url=url, api_key="unused") for _ in range(clients))
        opened = [await stack.enter_async_context(client) for client in made]
        await asyncio.gather(*(work(opened[task % clients]) for task in range(IN_FLIGHT)))


def beside_a_bare_loop(size):
    """With one client for all tasks, httpx's pool can take more CPU than the calls do."""
    rounds = max(5, min(40, size // IN_FLIGHT))
    loops = {"one OpenAI client": (12, 1), "a client for each task": (rounds, IN_FLIGHT)}

    def of_a_batch():
        with batch_of(url, rounds * IN_FLIGHT) as run:
            run()
        return rate_of(replies())

    def of_a_loop(shape):
        asyncio.run(bare(url, *shape))
        return rate_of(replies())

    with provider_of("steady") as (url, replies):
        ours, *others = medians([of_a_batch, *(partial(of_a_loop, s) for s in loops.values())], 5)
    for loop, theirs in zip(loops, others, strict=True):
        what = f"A 200 ms model, {IN_FLIGHT} in flight, under a budget"
        rates = f"{ours:.0f} items/s", f"An asyncio loop with {loop}", f"{theirs:.0f} calls/s"
        row(what, *rates, f"{ours / theirs:.1%}", "90%", ours >= 0.9 * theirs)


def under_faults(size):
    """One call in 200 is a 429, two are 500s, and two take a second."""
    small = max(size // 10, 4 * IN_FLIGHT)
    with provider_of("faulty") as (url, replies):
        with batch_of(url, small) as run:
            few, their_rate = run(), rate_of(replies())
        with batch_of(url, size) as run:
            many, times = run(), replies()
            again, later = run(), replies()
    what, beside = f"{size:,} items with 429s, 500s and slow replies", f"{small:,} items"
    dearer(f"{what}: time per item", 1 / rate_of(times), beside, 1 / their_rate, 1.2)
    dearer("Their peak memory", many.peak_mib, beside, few.peak_mib, 1.2, mebibytes, "the memory")
    done, paid = again.summary["fulfilled"], len(times) + len(later)
    counts = f"{done:,} items", "Replies at the provider", f"{paid:,}"
    row("Fulfilled, after a second run", *counts, "", "all, once each", done == paid == size)
    row(f"That second run, with {again.summary['done_earlier']:,} done", shown(again.seconds))


if __name__ == "__main__":
    word = sys.argv[1] if sys.argv[1:] else "50000"
    if word in ("steady", "faulty"):
        serve(word == "faulty")
    elif not word.isdigit() or int(word) < 4 * IN_FLIGHT:
        sys.exit(f"Give a number of items, from {4 * IN_FLIGHT}.")
    else:
        beside_a_bare_loop(int(word))
        under_faults(int(word))
