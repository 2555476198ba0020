"""One scenario for every stack, and a form of its journal that can be compared."""

from __future__ import annotations

import json
from collections.abc import Iterable
from contextlib import closing
from typing import Any

import agentintentframe as aif

from ._bench import Bench, ExecutorForm
from ._driver import Driver
from ._script import Reply, Tokens
from ._shop import NEEDS_A_PERSON
from ._suite import marker

Row = dict[str, Any]

_CLOCKS = ("at", "seconds", "expires_at")
_OWN_TO_A_STACK = {
    "run_started": ("executor",),
    "admit": ("counts_tokens", "enforces"),  # only some models have a counter, or a cap
    "model_reserved": ("model", "input_tokens", "reserved_picos"),  # its own prompt is in the bound
    "model_call": ("model", "answered_by", "sent", "finish_reason"),
}


def normalised(events: Iterable[aif.Event]) -> list[Row]:
    """The events less clocks, generated ids, the model's name and a stack's own wording."""
    rows = []
    for event in events:
        dropped = (*_CLOCKS, "trace_id", *_OWN_TO_A_STACK.get(event.kind, ()))
        row = {key: value for key, value in event.to_dict().items() if key not in dropped}
        rows.append(json.loads(json.dumps(row).replace(event.run_id, "run")))
    return rows


def refund_journal(form: ExecutorForm) -> list[Row]:
    """The normalised journal of a look-up, a refund that a person approves, and a repair."""
    with closing(Driver("sync")) as driver, Bench(form, driver).serving() as bench:
        return play_refund(bench)


def play_refund(bench: Bench, executor: Any = None) -> list[Row]:
    shop, wanted = bench.shop, marker()
    bench.play(
        Reply(calls=[shop.lookup()], usage=Tokens(100, 10)),
        Reply(calls=[shop.refund(NEEDS_A_PERSON)], usage=Tokens(130, 20, cached=64)),
        Reply(marker(), usage=Tokens(160, 30)),
        Reply(wanted, usage=Tokens(190, 40)),
    )
    ask = bench.ask(tools=["lookup_order", "issue_refund"]).retries(1)
    ask = ask.criterion("must_include_phrases", phrases=[wanted], advertise_to_model=False)
    runtime = bench.runtime(executor)
    pending = bench.run(ask, runtime)
    assert (pending.codes, shop.refunded) == (["APPROVAL_REQUIRED"], []), pending
    runtime.approve(pending.approvals[0].id, by="dana")
    bench.require_answer(bench.driver.resume(runtime, pending.run_id), wanted)
    assert (shop.refunded, len(bench.work)) == ([(shop.order, NEEDS_A_PERSON)], 4)
    rows = json.dumps(normalised(runtime.journal.events(pending.run_id)))
    return list(json.loads(rows.replace(wanted, "wanted")))
