"""Say how a run ended, and what it cost."""

import sys
from collections.abc import Iterator, Sequence

import agentintentframe as aif
from agentintentframe import records

from ._artifacts import flag_for
from ._asking import show_approval
from ._errors import without_keys
from ._output import STATUS_COLOURS, note_row
from ._remedies import in_cli_terms
from ._runtime import is_extractive
from ._timeline import cost_words
from ._wording import counted, literal


def is_resumable(outcome: aif.Outcome) -> bool:
    return isinstance(outcome, aif.RefusalFrame) and outcome.resumable


def show_ending(runtime: aif.FrameRuntime, outcome: aif.Outcome, unsupplied: Sequence[str]) -> None:
    """`unsupplied` are the frame's artifacts that no flag gave."""
    denials = (d for d in outcome.decisions if d.action == "deny")
    for words in dict.fromkeys(f"{d.tool:.100}: {' '.join(d.reasons)}" for d in denials):
        note_row("denied", words, "red")
    unfinished = "JOURNAL_ERROR" in outcome.codes or (is_resumable(outcome) and outcome.effects)
    label = "stopped" if unfinished else outcome.status
    note_row(label, _spending(runtime, outcome), STATUS_COLOURS[outcome.status])
    if outcome.would_block is not None:
        note_row("observed", "The app is in observe mode, so nothing was enforced.", "yellow")
    if isinstance(outcome, aif.RefusalFrame):
        for reason in outcome.reasons:
            note_row("", f"{reason.code}: {_remedied(reason, runtime, unsupplied)}")
        if outcome.retryable and not unfinished:
            note_row("", "Trying again may help.")
    elif isinstance(outcome, aif.PendingFrame):
        note_row("", f"{', '.join(outcome.codes)}: {in_cli_terms(outcome.message)}")
        for approval in outcome.approvals:
            show_approval(sys.stderr, approval)
    # Whoever runs the frame again must know what has been done already.
    for effect in () if outcome.fulfilled else outcome.effects:
        note_row(effect.status, f"{effect.tool} {literal(effect.args)}", "yellow")


def show_prospects(outcome: aif.PendingFrame, durable: bool, asked: bool) -> None:
    words = []
    if not durable:
        words.append(
            "The journal is in memory, so this run ends with the process and cannot be resumed."
        )
        if outcome.effects:
            words.append("A new run knows nothing of the effects above, and may repeat them.")
    if outcome.approvals and asked:
        words.append("--approve found no terminal on stdin, and never reads an answer from a pipe.")
    elif outcome.approvals:
        words.append("With --approve, a terminal is asked at once.")
    if words:
        note_row("note", " ".join(words))


def show_errors(runtime: aif.FrameRuntime, outcome: aif.Outcome, wanted: bool) -> None:
    """Error text is content, and may quote a prompt, so it is shown only when asked for."""
    told = {r.message for r in outcome.reasons} if isinstance(outcome, aif.RefusalFrame) else ()
    # The text kept for a declined reply is the reply itself: a draft that was not accepted.
    unread = {"MODEL_REFUSED", "JOURNAL_ERROR"}.intersection(outcome.codes)
    texts = () if unread else _error_texts(runtime, outcome.run_id)
    hidden = [text for text in dict.fromkeys(texts) if text not in told]
    if hidden and not wanted:
        note_row("hint", "Add --show-error to see the error's own text.")
    for text in hidden if wanted else ():
        note_row("error", without_keys(text), "red")


def _error_texts(runtime: aif.FrameRuntime, run_id: str) -> Iterator[str]:
    for record in list(runtime.journal.require(run_id).records):
        if isinstance(record, records.ToolDecided):
            if record.content and "gate:facts" in record.rule_ids:
                yield record.content.facts["error"]
        elif error := getattr(record.content, "error", None):
            yield error


def _spending(runtime: aif.FrameRuntime, outcome: aif.Outcome) -> str:
    usage = outcome.usage
    if not (usage.attempts or usage.model_calls):
        return "before any work began; nothing was spent"
    attempts = counted(usage.attempts, "attempt")
    if is_extractive(runtime.executor) and not usage.cost_usd:
        return f"after {attempts}, with no model; nothing was spent"
    log = None if "JOURNAL_ERROR" in outcome.codes else runtime.journal.require(outcome.run_id)
    priced = log is None or all(call.price_source is not None for call in log.state.booked_calls)
    cost = cost_words(usage.cost_usd, usage.estimated, priced)
    if cost == cost_words(0, True, False):
        cost += " (add --price INPUT,OUTPUT)"
    return f"after {attempts} and {counted(usage.model_calls, 'model call')}; {cost}"


def _remedied(reason: aif.Reason, runtime: aif.FrameRuntime, unsupplied: Sequence[str]) -> str:
    if reason.code != "ARTIFACT_NOT_FOUND" or not unsupplied:
        return in_cli_terms(reason.message)
    # The core stops at the first. With no store of the app's, the rest are missing too.
    if runtime.options["artifacts"] != {}:
        unsupplied = [name for name in unsupplied if repr(name) in reason.message]
    names, flags = ", ".join(map(repr, unsupplied)), " ".join(map(flag_for, unsupplied))
    return f"The frame needs {names}. Add: {flags}"
