"""`aif batch --dry-run`: what is left to do, and what it could cost."""

from collections import Counter
from typing import Any

import agentintentframe as aif

from .._artifacts import layered
from .._output import say_row
from .._remedies import in_cli_terms
from .._wording import counted, dollars
from .batch import Batch
from .tally import held_in_words

Forecast = dict[str, Any]


def forecast_of(batch: Batch) -> Forecast:
    """Each item goes through the core's own preview."""
    texts: dict[str, Any] = {}
    store = batch.runtime.options["artifacts"]
    # Only the frames matter here, and a preview on the real budget would read it for each one.
    budget = batch.runtime.options["budget"]
    runtime = batch.runtime.replace(
        artifacts=layered(texts, store),
        journal=aif.MemoryJournal(),
        budget=budget and aif.Budget(budget.name, budget.usd),
        telemetry=None,
    )
    first = most = 0.0
    to_run, tokens, priced = 0, 0, True
    codes: Counter[str] = Counter()
    examples: dict[str, str] = {}
    for job in batch.unfinished(batch.tally.add):
        texts.clear()
        texts.update(job.artifacts)
        preview = runtime.preview(job.frame)
        if preview.reasons:
            codes[preview.reasons[0].code] += 1
            examples.setdefault(preview.reasons[0].code, in_cli_terms(preview.reasons[0].message))
            continue
        to_run += 1
        tokens += aif.count_tokens(preview.prompt or "")
        priced = priced and preview.first_call_usd is not None
        call, limit = preview.first_call_usd or 0.0, preview.limit_usd
        attempts = min(preview.max_model_calls, preview.max_attempts)
        whole = call * (preview.max_model_calls if preview.tools else attempts)
        first, most = first + call, most + (whole if limit is None else min(whole, limit))
    left = budget and max(0.0, float(budget.usd) - batch.runtime.journal.spent_usd(budget.name))
    return {
        "items": to_run + codes.total() + sum(batch.tally.counts.values()),
        "to_run": to_run,
        "done_earlier": batch.tally.earlier,
        "invalid": batch.tally.counts["invalid"],
        "held": batch.tally.held,
        "refused": codes.total(),
        "reasons": [{"code": c, "items": n, "message": examples[c]} for c, n in codes.items()],
        "input_tokens": tokens,
        "first_calls_usd": round(first, 9) if priced else None,
        "estimate_usd": round(most, 9) if priced else None,
        "budget_left_usd": left,
    }


def show_forecast(forecast: Forecast) -> None:
    say_row("items", f"{forecast['items']:,}")
    say_row("to run", f"{forecast['to_run']:,}, with about {forecast['input_tokens']:,} tokens in")
    for label, member in (("done", "done_earlier"), ("invalid", "invalid")):
        if forecast[member]:
            say_row(label, f"{forecast[member]:,}")
    if forecast["held"]:
        say_row("held", held_in_words(forecast["held"]), "red")
    for reason in forecast["reasons"]:
        words = f"{counted(reason['items'], 'item')}: {reason['code']}: {reason['message']}"
        say_row("refused", words, "red")
    first, left = forecast["first_calls_usd"], forecast["budget_left_usd"]
    if first is None:
        say_row("cost", "unknown, as the model has no price: add --price INPUT,OUTPUT", "yellow")
    else:
        say_row("cost", f"at most {dollars(first)} for one call each, with every reply at its cap")
        say_row("", f"{dollars(forecast['estimate_usd'])} if each made every call that it may")
    if left is not None:
        short = ", so the batch may stop early" if first and first > left else ""
        say_row("budget", f"{dollars(left)} is left{short}", "yellow" if short else None)
    say_row("dry run", "Nothing was spent or written.")
