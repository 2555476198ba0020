"""Who may see which content of a run. The API, the console and `aif` all ask here.

A view is made from a copy of the run that holds only what its reader may see, so no later step can
show more. The tables name what is shown: a new event, or a new field, is hidden until it is named.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import fields, is_dataclass, replace
from typing import Any, Literal, NamedTuple

import agentintentframe as aif
from agentintentframe import records
from agentintentframe.storage import RunLog, awaited_in, outcome_of, to_text

# Whoever has the journal itself, as `aif` does, is an approver. "content" is shown everything.
Reader = Literal["submitter", "viewer", "approver", "content"]
Members = dict[type[records.Record], set[str]]

# The fields of each kind of event's content. The answer is for every reader.
_ANSWER: Members = {records.Handoff: {"answer", "data", "assessment"}}
# These are for viewers and approvers too.
_REQUEST: Members = {
    records.RunStarted: {"frame", "context"},
    records.ResolveContext: {"artifacts"},
}
_CALLS: Members = {
    records.ToolDecided: {"args", "reasons"},
    records.EffectStarted: {"args"},
    records.EffectSettled: {"args", "text"},
    records.ApprovalRequested: {"args", "facts", "reasons"},
    records.ApprovalAnswered: {"reason"},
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
        kept = []
        for record in run.records:
            if record.content is not None:
                shown = rule.fields_of(run, record)
                missed = _usual(type(record), reader) - shown
                is_short |= any(getattr(record.content, name) for name in missed)
                record = _with_only(record, shown)
            if reader == "submitter" and isinstance(record, records.Unfulfilled):
                record = _without_the_database(record)
            kept.append(record)
        run.load(kept)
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
        self._answer = log.state.answer.answer if log.state.answer and not _is_nested(log) else None
        self._delegating = {tool for run in log.family() for tool in _delegating_tools(run)}
        self._drafts = {to_text(draft)[1:-1] for draft in _drafts_in(log, self._answer)}
        self._to_answer = {item.id for item in awaited_in(log)} if reader == "approver" else set()

    def fields_of(self, run: RunLog, record: records.Record) -> set[str]:
        kind = type(record)
        if kind in _ANSWER and _is_nested(run):
            return {"answer"} if record.content.answer == self._answer else set()
        if kind in _ANSWER:
            return _ANSWER[kind]
        if self._reader == "submitter":
            return set()
        if kind in _REQUEST and not _is_nested(run):
            return _REQUEST[kind]
        if kind in _CALLS and (self._is_asked(record) or self._is_clear(run, record)):
            return _CALLS[kind]
        return set()

    def _is_asked(self, record: records.Record) -> bool:
        """Nobody can answer for a call that they were not shown, whatever it holds."""
        if isinstance(record, records.ApprovalRequested):
            return record.approval in self._to_answer
        return isinstance(record, records.EffectStarted) and record.effect in self._to_answer

    def _is_clear(self, run: RunLog, record: records.Record) -> bool:
        tool = getattr(record, "tool", None)
        if isinstance(record, records.ApprovalRequested) and tool is None:
            return not _is_nested(run)  # its `args` are the request
        # A model may hand its whole draft to a tool that it has made up.
        if tool == "(unknown)" or tool in self._delegating:
            return False
        shown = [getattr(record.content, name) for name in _CALLS[type(record)]]
        said = to_text(shown) if self._drafts else ""
        return not any(draft in said for draft in self._drafts)


def _drafts_in(log: RunLog, answer: str | None) -> Iterator[str]:
    """The texts that a call must not quote. Nested runs' answers count, unless all went well."""
    states = [run.state for run in log.family()]
    judged = (validation for state in states for validation in list(state.validations))
    drafts = [each.content.draft for each in judged if each.content and not each.passed]
    if drafts or answer is None:
        drafts += [state.answer.answer for state in states if state.answer]
    for draft in map(str.strip, drafts):
        if len(draft) >= _SHORTEST_DRAFT and draft not in (answer or ""):
            yield draft


def _delegating_tools(run: RunLog) -> Iterator[str]:
    """The tools that had a call under way when a nested run began."""
    under_way: dict[int | None, str] = {}
    for record in list(run.records):
        match record:
            case records.ToolDecided(action="allow"):
                under_way[record.call] = record.tool
            case records.ToolReturned() | records.EffectSettled():
                under_way.pop(record.call, None)
            case records.NestedRun():
                yield from under_way.values()
                under_way.clear()


def _is_nested(run: RunLog) -> bool:
    """By the record, since the run around it may be in another journal."""
    return run.start.parent is not None


def _usual(kind: type[records.Record], reader: Reader) -> set[str]:
    """A submitter is never given its own request back, and so does not miss it."""
    return set() if reader == "submitter" and kind in _REQUEST else _NAMED.get(kind, set())


def _without_the_database(record: records.Unfulfilled) -> records.Unfulfilled:
    """A journal's error names the operator's database."""
    reasons = [
        replace(reason, message=_JOURNAL_FAILED) if reason.code == "JOURNAL_ERROR" else reason
        for reason in record.reasons
    ]
    return replace(record, reasons=reasons)


def _with_only(record: records.Record, shown: set[str]) -> records.Record:
    if not is_dataclass(content := record.content) or isinstance(
        content, type
    ):  # a later release's
        return replace(record, content=None)
    names = (member.name for member in fields(content) if member.name not in shown)
    content = replace(content, **{name: _blank(getattr(content, name)) for name in names})
    return replace(record, content=content, extra=record.extra and (record.extra[0], {}))


def _blank(value: Any) -> list[Any] | None:
    return [] if isinstance(value, list | tuple) else None


def _copy_of(log: RunLog) -> RunLog:
    copy = RunLog(log.heading, log.journal, log.chosen)
    copy.load(log.records)
    copy.children = {child.run_id: _copy_of(child) for child in list(log.children.values())}
    return copy
