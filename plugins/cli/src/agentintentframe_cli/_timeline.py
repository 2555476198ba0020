"""Events in words. They hold only metadata, so no prompt or draft can be printed."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import agentintentframe as aif

from ._output import ACTION_COLOURS
from ._remedies import in_cli_terms
from ._times import local
from ._wording import counted, dollars, literal

Data = Mapping[str, Any]
Rows = Iterator[tuple[str, str, str | None]]  # a label, its text, and its colour
_VERDICTS = {"allow": "allowed", "ask": "asks", "deny": "denied"}


def rows_of(event: aif.Event) -> list[tuple[str, str, str | None]]:
    """At least one row for any event, a later release's included."""
    rows = [
        row
        for table in (LIVE, _ON_RECORD)
        if event.kind in table
        for row in table[event.kind](event.data)
    ]
    plain = event.data.get("signal") or event.data.get("tool") or ""
    return rows or [(event.kind.removesuffix("_context"), str(plain), None)]


def cost_words(usd: float, estimated: bool, priced: bool) -> str:
    if not (priced or usd):
        return "cost unknown" if estimated else dollars(0)
    return dollars(usd) + (" (estimated)" if estimated and usd else "")


def _artifacts(data: Data) -> Rows:
    for name, size in data.get("sizes", {}).items():
        yield "artifact", f"{name}, {counted(size, 'character')}", None


def _attempt(data: Data) -> Rows:
    if data["signal"] == "built":
        first = data["attempt"] == 1
        yield f"attempt {data['attempt']}", "started" if first else "repairing", "cyan"


def _model_call(data: Data) -> Rows:
    cost = cost_words(data["cost_usd"], data["estimated"], data["price_source"] is not None)
    if data["failure"]:
        yield "  model", f"the call failed with {data['failure']}; {cost}", "red"
    else:
        tokens = f"{data['input_tokens']:,} tokens in, {data['output_tokens']:,} out"
        yield "  model", f"{tokens}; {cost}", None


def _checks(data: Data) -> Rows:
    if passed := [check["check"] for check in data["checks"] if check["passed"]]:
        yield "  passed", ", ".join(passed), "green"
    for check in data["checks"]:
        if not check["passed"]:
            yield "  failed", f"{check['check']}: {in_cli_terms(check['finding'])}", "red"
    if data.get("interim"):
        yield "  checks", "none: the turn gave no answer", None
    elif not data["checks"] and data["signal"] != "stopped":
        yield "  checks", "none: the frame has no criteria", None


def _decision(data: Data) -> Rows:
    words = data["tool"] + _bracketed(data["rule_ids"])
    if data["approved_by"]:
        words += f", approved by {data['approved_by']}"
    yield f"  {_VERDICTS[data['action']]}", words, ACTION_COLOURS[data["action"]]


def _read_result(data: Data) -> Rows:
    if data["error"]:
        yield "  error", f"{data['tool']} failed, and the model was told", "red"


def _read(data: Data) -> Rows:
    if not data["error"]:
        yield "  read", data["tool"], None


def _effect_settled(data: Data) -> Rows:
    if data["by"]:
        verdict = "happened" if data["happened"] else "did not happen"
        yield "  resolved", f"{data['tool']} {verdict}, says {data['by']}", None
    elif data.get("failed"):
        yield "  error", f"{data['tool']} failed, and may have acted first", "red"
    elif data["happened"]:
        yield "  done", data["tool"], "green"
    else:
        yield "  error", f"{data['tool']} failed, and nothing happened", "red"


def _effect_unknown(data: Data) -> Rows:
    cause = f"raised {data['error']}" if data["error"] else "did not finish"
    yield "  unknown", f"{data['tool']} {cause}, so it may or may not have happened", "yellow"


def _would_block(data: Data) -> Rows:
    words = f"{data['code']}{_bracketed(data['rule_ids'])}: {in_cli_terms(data['message'])}"
    yield "  observed", f"not enforced: {words}", "yellow"


def _bracketed(names: list[str]) -> str:
    return f" ({', '.join(names)})" if names else ""


def _dispatch(data: Data) -> Rows:
    limits = [
        f"{counted(data['max_tokens'], 'output token')} a call",
        counted(data["max_model_calls"], "model call"),
    ]
    if data["max_cost_usd"] is not None:
        limits.append(dollars(data["max_cost_usd"]))
    if data["deadline_seconds"] is not None:
        limits.append(f"{data['deadline_seconds']:g} seconds")
    tools = f"; tools: {', '.join(data['tools'])}" if data["tools"] else ""
    yield "dispatch", f"{data['signal']}; at most {', '.join(limits)}{tools}", None


def _question(data: Data) -> Rows:
    what = (data["tool"] or "the whole frame") + _bracketed(data["rule_ids"])
    yield "  question", f"{what}: {data['approval']}, expires {local(data['expires_at'])}", None


def _answer(data: Data) -> Rows:
    label = "  approved" if data["approved"] else "  rejected"
    yield label, f"{data['approval']}, by {data['by']}", None


def _stop(label: str) -> Callable[[Data], Rows]:
    return lambda data: (
        (
            "stopped" if data.get("unfinished") else label,
            f"{reason['code']}: {in_cli_terms(reason['message'])}",
            None,
        )
        for reason in data["reasons"]
    )


def _row(label: str, words: Callable[[Data], str]) -> Callable[[Data], Rows]:
    return lambda data: iter([(label, words(data), None)])


def _budget(data: Data) -> str:
    budget = data["budget"]
    return f"{budget['name']}, of {dollars(float(budget['usd']))}" if budget else "none"


# Shown while a run goes, as well as afterwards.
LIVE: dict[str, Callable[[Data], Rows]] = {
    "resolve_context": _artifacts,
    "build_prompt": _attempt,
    "model_call": _model_call,
    "validate": _checks,
    "tool_decided": _decision,
    "tool_result": _read_result,
    "effect_settled": _effect_settled,
    "effect_unknown": _effect_unknown,
    "would_block": _would_block,
}
_ON_RECORD: dict[str, Callable[[Data], Rows]] = {
    "run_started": _row("started", lambda data: f"on {data['executor']}"),
    "run_queued": _row("queued", lambda data: "for a worker"),
    "budget_changed": _row("budget", _budget),
    "run_resumed": _row("resumed", lambda data: ""),
    "run_interrupted": _row("interrupted", lambda data: f"by {data['by']}"),
    "dispatch": _dispatch,
    "model_reserved": _row(
        "  reserved", lambda data: f"{dollars(data['reserved_picos'] / 1e12)} for {data['model']}"
    ),
    "model_unsent": _row("  unsent", lambda data: "the call was not made"),
    "tool_result": _read,
    "tool_deferred": _row("  deferred", lambda data: "a call waits behind a question"),
    "calls_recalled": _row("  recalled", lambda data: counted(data["calls"], "earlier call")),
    "effect_started": _row("  begun", lambda data: f"{data['tool']}: {data['effect']}"),
    "approval_requested": _question,
    "approval_answered": _answer,
    "tools_changed": _row("tools", lambda data: literal(data["tools"])),
    "note": _row("  note", lambda data: f"{data['name']} {literal(data['values'])}"),
    "nested_run": _row("  nested", lambda data: data["nested_run_id"]),
    "repair": _row("repair", lambda data: ", ".join(data["checks"])),
    "handoff": _row("fulfilled", lambda data: f"after {counted(data['attempts'], 'attempt')}"),
    "refuse": _stop("refused"),
    "escalate": _stop("refused"),
    "suspend": _stop("pending"),
    "charge_written_off": _row(
        "written off", lambda data: f"{dollars(data['cost_picos'] / 1e12)}, by {data['by']}"
    ),
    "content_erased": _row("erased", lambda data: "the run's content"),
}
