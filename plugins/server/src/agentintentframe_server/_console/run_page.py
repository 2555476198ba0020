"""What a page tells of one run. It is given only the content that its reader may see."""

from typing import Any, NamedTuple

from agentintentframe import records
from agentintentframe.storage import RunLog
from agentintentframe_cli.recorded import literal, plain, rows_of

from .. import _shapes as shapes

_MOST_DOCUMENTS = 10
_LONGEST_LINE = 400
_TONES = {"green": "good", "red": "bad", "yellow": "warn", "cyan": "info", None: "plain"}
_ANSWERS = {"approved": "good", "fulfilled": "good", "rejected": "bad", "refused": "bad"}
_WAITS = ("pending", "question", "interrupted")


class Request(NamedTuple):
    """What was asked. `documents` has each artifact's name, id and text."""

    objective: str
    documents: list[tuple[str, str, str]]
    more_documents: int
    inputs: Any
    context: Any


class Row(NamedTuple):
    """A stage of the run or, if `inner`, something that happened in one."""

    seconds: float | None
    label: str
    words: str
    tone: str
    inner: bool
    detail: str | None
    nested_run: str | None
    content: Any


def request_of(log: RunLog) -> Request | None:
    """`None` if it is hidden, or has been erased."""
    request, read = log.state.request, log.state.artifacts
    if request is None or not (frame := request.frame):
        return None
    texts = read.artifacts if read else {}
    documents = [(a.name, a.id, texts[a.id]) for a in frame.artifacts if a.id in texts]
    shown, more = documents[:_MOST_DOCUMENTS], len(documents[_MOST_DOCUMENTS:])
    return Request(frame.objective, shown, more, plain(frame.inputs), plain(request.context))


def timeline_of(log: RunLog, events: list[shapes.Event]) -> list[Row]:
    rows, start = [], events[0]["at"]
    for event, record in zip(events, log.records, strict=False):
        lines = rows_of(record)
        for place, (indented, words, colour) in enumerate(lines):
            label, is_last = indented.strip(), place == len(lines) - 1
            rows.append(
                Row(
                    None if place else record.at - start,
                    label,
                    words,
                    _ANSWERS.get(label, "warn" if label in _WAITS else _TONES.get(colour, "plain")),
                    indented != label,
                    _detail_of(record),
                    record.nested_run_id if isinstance(record, records.NestedRun) else None,
                    event.get("content") if is_last else None,
                )
            )
    return rows


def _detail_of(record: records.Record) -> str | None:
    if isinstance(record, records.ApprovalAnswered) and (said := record.content):
        words = "Its reason is hidden." if said.reason is None else said.reason
    elif isinstance(record, records.ToolDecided) and (call := record.content):
        reasons = (call.reasons or ()) if record.action == "deny" else ()
        shown = "\n".join([literal(call.args), *reasons])
        words = "Its arguments are hidden." if call.args is None else shown
    else:
        return None
    return words if len(words) <= _LONGEST_LINE else f"{words[:_LONGEST_LINE]}…"
