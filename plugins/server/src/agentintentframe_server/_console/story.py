"""What a page tells of one run. It is given only the content that its reader may see."""

from typing import Any, NamedTuple

import agentintentframe as aif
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
    started = log.content_of("run_started")
    frame: aif.RequestFrame | None = started.get("frame")
    if frame is None:
        return None
    texts = log.content_of("resolve_context").get("artifacts", {})
    documents = [(a.name, a.id, texts[a.id]) for a in frame.artifacts if a.id in texts]
    shown, more = documents[:_MOST_DOCUMENTS], len(documents[_MOST_DOCUMENTS:])
    return Request(frame.objective, shown, more, plain(frame.inputs), plain(started["context"]))


def timeline_of(log: RunLog, events: list[shapes.Event]) -> list[Row]:
    rows, start = [], events[0]["at"]
    for event, (at, kind, data, content) in zip(events, log.entries, strict=False):
        lines = rows_of(aif.Event(*log.heading, at, kind, data))
        for place, (indented, words, colour) in enumerate(lines):
            label, is_last = indented.strip(), place == len(lines) - 1
            rows.append(
                Row(
                    None if place else at - start,
                    label,
                    words,
                    _ANSWERS.get(label, "warn" if label in _WAITS else _TONES.get(colour, "plain")),
                    indented != label,
                    _detail_of(kind, data, content) if content else None,
                    data.get("nested_run_id"),
                    event.get("content") if is_last else None,
                )
            )
    return rows


def _detail_of(kind: str, data: dict[str, Any], content: dict[str, Any]) -> str | None:
    if kind == "approval_answered":
        words: str = "Its reason is hidden." if content["reason"] is None else content["reason"]
    elif kind == "tool_decided" and content["args"] is None:
        words = "Its arguments are hidden."
    elif kind == "tool_decided":
        reasons = content.get("reasons", []) if data["action"] == "deny" else []
        words = "\n".join([literal(content["args"]), *reasons])
    else:
        return None
    return words if len(words) <= _LONGEST_LINE else f"{words[:_LONGEST_LINE]}…"
