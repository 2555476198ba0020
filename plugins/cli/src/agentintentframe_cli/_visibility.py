"""Who may see which content of a run. The API, the console and `aif` all ask here.

A view is made from a copy of the run that holds only what its reader may see, so no later step can
show more. The tables name what is shown: a new event, or a new field, is hidden until it is named.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import agentintentframe as aif
from agentintentframe.storage import Entry, RunLog, awaited_in, outcome_of, to_text

# Whoever has the journal itself, as `aif` does, is an approver. "content" is shown everything.
Reader = Literal["submitter", "viewer", "approver", "content"]
Data = dict[str, Any]

# The fields of each kind of event's content. The answer is for every reader.
_ANSWER = {"handoff": {"answer", "data", "assessment"}}
# These are for viewers and approvers too.
_REQUEST = {"run_started": {"frame", "context"}, "resolve_context": {"artifacts"}}
_CALLS = {
    "tool_decided": {"args", "reasons"},
    "effect_started": {"args"},
    "effect_settled": {"args", "text"},
    "approval_requested": {"args", "facts", "reasons"},
    "approval_answered": {"reason"},
}
_NAMED = _ANSWER | _REQUEST | _CALLS

_SHORTEST_DRAFT = 12  # shorter text, such as "Done.", turns up in calls by chance
_NOT_FOR_SUBMITTERS = (
    "A submitter is shown its run's answer, and nothing that tools or nested runs were given or "
    "gave back. A viewer's token is shown more."
)
_MAY_BE_A_DRAFT = (
    "What may hold a rejected draft is hidden. A token made with --content may see it."
)
_JOURNAL_FAILED = "The journal could not be used. Nothing more was started; the run can be resumed."


class View(NamedTuple):
    """A run as one reader may see it. In `log`, a hidden field is `None`, or an empty list.

    `hidden` says why, if something is missing that a view of a run would usually have.
    """

    log: RunLog
    hidden: str | None


def view_of(log: RunLog, reader: Reader) -> View:
    """The run, with those nested in it. The copy is for reading only."""
    if reader == "content":
        return View(log, None)
    copy = _copy_of(log)  # first: in a run under way, the rule must know of every event in it
    rule, is_short = _Rule(log, reader), False
    for run in copy.family():
        for step, entry in enumerate(run.entries):
            at, kind, data, content = entry
            if content is not None:
                shown = rule.fields_of(run, entry)
                is_short |= any(content.get(name) for name in _usual(kind, reader) - shown)
                content = {k: v if k in shown else _blank(v) for k, v in content.items()}
            if reader == "submitter" and "JOURNAL_ERROR" in data.get("codes", ()):
                data = _without_the_database(data)
            run.entries[step] = at, kind, data, content
    why = _NOT_FOR_SUBMITTERS if reader == "submitter" else _MAY_BE_A_DRAFT
    return View(copy, why if is_short else None)


def printable(journal: aif.Journal, outcome: aif.Outcome) -> aif.Outcome:
    """An outermost run's outcome, with its calls as an approver may see them.

    If the journal has failed, it is left whole, since nothing else can tell what was done.
    """
    if outcome.decisions and "JOURNAL_ERROR" not in outcome.codes:
        with suppress(aif.JournalError, aif.RunStateError):
            shown = outcome_of(view_of(journal.require(outcome.run_id), "approver").log)
            return replace(outcome, decisions=shown.decisions, effects=shown.effects)
    return outcome


class _Rule:
    """Only the outermost run's answer has passed every check.

    What a nested run is asked, or answers, may be a draft that is rejected later, by a check or by
    an executor's own code. The record cannot tell, so it is treated as one, and so is a call to a
    tool that starts such runs.
    """

    def __init__(self, log: RunLog, reader: Reader) -> None:
        while log.outer is not None:
            log = log.outer
        self._reader = reader
        self._answer = None if _is_nested(log) else log.content_of("handoff").get("answer")
        self._delegating = {tool for run in log.family() for tool in _delegating_tools(run)}
        self._drafts = {to_text(draft)[1:-1] for draft in _drafts_in(log, self._answer)}
        self._to_answer = {item.id for item in awaited_in(log)} if reader == "approver" else set()

    def fields_of(self, run: RunLog, entry: Entry) -> set[str]:
        _, kind, data, content = entry
        assert content is not None
        if kind in _ANSWER and _is_nested(run):
            return {"answer"} if content["answer"] == self._answer else set()
        if kind in _ANSWER:
            return _ANSWER[kind]
        if self._reader == "submitter":
            return set()
        if kind in _REQUEST and not _is_nested(run):
            return _REQUEST[kind]
        if kind in _CALLS and (self._is_asked(kind, data) or self._is_clear(run, entry)):
            return _CALLS[kind]
        return set()

    def _is_asked(self, kind: str, data: Data) -> bool:
        """Nobody can answer for a call that they were not shown, whatever it holds."""
        key = {"approval_requested": "approval", "effect_started": "effect"}.get(kind)
        return key is not None and data[key] in self._to_answer

    def _is_clear(self, run: RunLog, entry: Entry) -> bool:
        _, kind, data, content = entry
        assert content is not None
        if kind == "approval_requested" and data["tool"] is None:  # its `args` are the request
            return not _is_nested(run)
        # A model may hand its whole draft to a tool that it has made up.
        if data.get("tool") == "(unknown)" or data.get("tool") in self._delegating:
            return False
        said = to_text([content.get(name) for name in _CALLS[kind]]) if self._drafts else ""
        return not any(draft in said for draft in self._drafts)


def _drafts_in(log: RunLog, answer: str | None) -> Iterator[str]:
    """The texts that a call must not quote. Nested runs' answers count, unless all went well."""
    entries = [entry for run in log.family() for entry in run.entries]
    drafts = [
        content["draft"]
        for _, kind, data, content in entries
        if kind == "validate" and content and not data["passed"]
    ]
    if drafts or answer is None:
        drafts += [c["answer"] for _, kind, _, c in entries if kind == "handoff" and c]
    for draft in map(str.strip, drafts):
        if len(draft) >= _SHORTEST_DRAFT and draft not in (answer or ""):
            yield draft


def _delegating_tools(run: RunLog) -> Iterator[str]:
    """The tools that had a call under way when a nested run began."""
    under_way: dict[int, str] = {}
    for _, kind, data, _ in run.entries:
        if kind == "tool_decided" and data["action"] == "allow":
            under_way[data["call"]] = data["tool"]
        elif kind in ("tool_result", "effect_settled"):
            under_way.pop(data["call"], None)
        elif kind == "nested_run":
            yield from under_way.values()
            under_way.clear()


def _is_nested(run: RunLog) -> bool:
    """By the record, since the run around it may be in another journal."""
    return run.entries[0][2]["parent"] is not None


def _usual(kind: str, reader: Reader) -> set[str]:
    """A submitter is never given its own request back, and so does not miss it."""
    return set() if reader == "submitter" and kind in _REQUEST else _NAMED.get(kind, set())


def _without_the_database(data: Data) -> Data:
    """A journal's error names the operator's database."""
    reasons = [
        reason | {"message": _JOURNAL_FAILED} if reason["code"] == "JOURNAL_ERROR" else reason
        for reason in data["reasons"]
    ]
    return data | {"reasons": reasons}


def _blank(value: Any) -> list[Any] | None:
    return [] if isinstance(value, list | tuple) else None


def _copy_of(log: RunLog) -> RunLog:
    copy = RunLog(log.heading, log.journal, log.chosen)
    copy.entries, copy.calls = list(log.entries), list(log.calls)
    copy.children = {child.run_id: _copy_of(child) for child in list(log.children.values())}
    return copy
