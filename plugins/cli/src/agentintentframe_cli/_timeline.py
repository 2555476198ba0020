"""Events in words. They hold only metadata, so no prompt or draft can be printed."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from agentintentframe import records

from ._output import ACTION_COLOURS
from ._remedies import in_cli_terms
from ._times import local
from ._wording import counted, dollars, literal

Rows = Iterator[tuple[str, str, str | None]]  # a label, its text, and its colour
_VERDICTS = {"allow": "allowed", "ask": "asks", "deny": "denied"}


def rows_of(record: records.Record) -> list[tuple[str, str, str | None]]:
    """At least one row for any event, a later release's included."""
    kind = record.stored_kind if isinstance(record, records.Unrecognised) else record.kind
    rows = [row for table in (LIVE, _ON_RECORD) if kind in table for row in table[kind](record)]
    plain = getattr(record, "signal", None) or getattr(record, "tool", None) or ""
    return rows or [(kind.removesuffix("_context"), plain, None)]


def cost_words(usd: float, estimated: bool, priced: bool) -> str:
    if not (priced or usd):
        return "cost unknown" if estimated else dollars(0)
    return dollars(usd) + (" (estimated)" if estimated and usd else "")


def _artifacts(record: records.ResolveContext) -> Rows:
    for name, size in (record.sizes or {}).items():
        yield "artifact", f"{name}, {counted(size, 'character')}", None


def _attempt(record: records.BuildPrompt) -> Rows:
    if record.signal == "built":
        first = record.attempt == 1
        yield f"attempt {record.attempt}", "started" if first else "repairing", "cyan"


def _model_call(record: records.ModelCall) -> Rows:
    cost = cost_words(record.cost_usd, record.estimated, record.price_source is not None)
    if record.failure:
        yield "  model", f"the call failed with {record.failure}; {cost}", "red"
    else:
        tokens = f"{record.input_tokens:,} tokens in, {record.output_tokens:,} out"
        yield "  model", f"{tokens}; {cost}", None


def _checks(record: records.Validate) -> Rows:
    if passed := [check["check"] for check in record.checks if check["passed"]]:
        yield "  passed", ", ".join(passed), "green"
    for check in record.checks:
        if not check["passed"]:
            yield "  failed", f"{check['check']}: {in_cli_terms(check['finding'])}", "red"
    if record.interim:
        yield "  checks", "none: the turn gave no answer", None
    elif not record.checks and record.signal != "stopped":
        yield "  checks", "none: the frame has no criteria", None


def _decision(record: records.ToolDecided) -> Rows:
    words = record.tool + _bracketed(record.rule_ids)
    if record.approved_by:
        words += f", approved by {record.approved_by}"
    yield f"  {_VERDICTS[record.action]}", words, ACTION_COLOURS[record.action]


def _read_result(record: records.ToolReturned) -> Rows:
    if record.error:
        yield "  error", f"{record.tool} failed, and the model was told", "red"


def _read(record: records.ToolReturned) -> Rows:
    if not record.error:
        yield "  read", record.tool, None


def _effect_settled(record: records.EffectSettled) -> Rows:
    if record.by:
        verdict = "happened" if record.happened else "did not happen"
        yield "  resolved", f"{record.tool} {verdict}, says {record.by}", None
    elif record.failed:
        yield "  error", f"{record.tool} failed, and may have acted first", "red"
    elif record.happened:
        yield "  done", record.tool, "green"
    else:
        yield "  error", f"{record.tool} failed, and nothing happened", "red"


def _effect_unknown(record: records.EffectUnknown) -> Rows:
    cause = f"raised {record.error}" if record.error else "did not finish"
    yield "  unknown", f"{record.tool} {cause}, so it may or may not have happened", "yellow"


def _would_block(record: records.WouldBlock) -> Rows:
    words = f"{record.code}{_bracketed(record.rule_ids)}: {in_cli_terms(record.message)}"
    yield "  observed", f"not enforced: {words}", "yellow"


def _bracketed(names: Sequence[str]) -> str:
    return f" ({', '.join(names)})" if names else ""


def _dispatch(record: records.Dispatch) -> Rows:
    limits = [
        f"{counted(record.max_tokens, 'output token')} a call",
        counted(record.max_model_calls, "model call"),
    ]
    if record.max_cost_usd is not None:
        limits.append(dollars(record.max_cost_usd))
    if record.deadline_seconds is not None:
        limits.append(f"{record.deadline_seconds:g} seconds")
    tools = f"; tools: {', '.join(record.tools)}" if record.tools else ""
    yield "dispatch", f"{record.signal}; at most {', '.join(limits)}{tools}", None


def _question(record: records.ApprovalRequested) -> Rows:
    what = (record.tool or "the whole frame") + _bracketed(record.rule_ids)
    yield "  question", f"{what}: {record.approval}, expires {local(record.expires_at)}", None


def _answer(record: records.ApprovalAnswered) -> Rows:
    label = "  approved" if record.approved else "  rejected"
    yield label, f"{record.approval}, by {record.by}", None


def _stop(label: str) -> Callable[[Any], Rows]:
    return lambda record: (
        (
            "stopped" if getattr(record, "unfinished", False) else label,
            f"{reason.code}: {in_cli_terms(reason.message)}",
            None,
        )
        for reason in record.reasons
    )


def _row(label: str, words: Callable[[Any], str]) -> Callable[[Any], Rows]:
    return lambda record: iter([(label, words(record), None)])


def _budget(record: records.BudgetChanged) -> str:
    budget = record.budget
    return f"{budget['name']}, of {dollars(float(budget['usd']))}" if budget else "none"


# Shown while a run goes, as well as afterwards.
LIVE: dict[str, Callable[[Any], Rows]] = {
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
_ON_RECORD: dict[str, Callable[[Any], Rows]] = {
    "run_started": _row("started", lambda record: f"on {record.executor}"),
    "run_queued": _row("queued", lambda record: "for a worker"),
    "budget_changed": _row("budget", _budget),
    "run_resumed": _row("resumed", lambda record: ""),
    "run_interrupted": _row("interrupted", lambda record: f"by {record.by}"),
    "dispatch": _dispatch,
    "model_reserved": _row(
        "  reserved", lambda record: f"{dollars(record.reserved_picos / 1e12)} for {record.model}"
    ),
    "model_unsent": _row("  unsent", lambda record: "the call was not made"),
    "tool_result": _read,
    "tool_deferred": _row("  deferred", lambda record: "a call waits behind a question"),
    "calls_recalled": _row("  recalled", lambda record: counted(record.calls, "earlier call")),
    "effect_started": _row("  begun", lambda record: f"{record.tool}: {record.effect}"),
    "approval_requested": _question,
    "approval_answered": _answer,
    "tools_changed": _row("tools", lambda record: literal(record.tools)),
    "note": _row("  note", lambda record: f"{record.name} {literal(record.values)}"),
    "nested_run": _row("  nested", lambda record: record.nested_run_id),
    "repair": _row("repair", lambda record: ", ".join(record.checks)),
    "handoff": _row("fulfilled", lambda record: f"after {counted(record.attempts, 'attempt')}"),
    "refuse": _stop("refused"),
    "escalate": _stop("refused"),
    "suspend": _stop("pending"),
    "charge_written_off": _row(
        "written off", lambda record: f"{dollars(record.cost_picos / 1e12)}, by {record.by}"
    ),
    "content_erased": _row("erased", lambda record: "the run's content"),
}
