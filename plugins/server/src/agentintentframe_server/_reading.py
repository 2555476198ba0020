"""What the console and the API read of runs. Only the runs on one page are ever opened.

Each log that leaves here has been through `view_of`, and holds only what its caller may see.
"""

import math
from collections.abc import Iterable, Iterator
from datetime import date, datetime, time, timedelta
from itertools import islice
from typing import NamedTuple, cast

import agentintentframe as aif
from agentintentframe.storage import (
    RunLog,
    TamperedError,
    awaited_in,
    outcome_of,
)
from agentintentframe_cli.recorded import (
    View,
    plain,
    plain_content,
    run_members,
    standing_of,
    view_of,
)

from . import _shapes as shapes
from ._errors import Refusal
from ._service import RunService, require_role, tries_of
from ._tokens import Caller

Item = shapes.Approval | shapes.UnknownEffect


class Waiting(NamedTuple):
    """An outermost run that waits. It has no `log` if its record was tampered with."""

    info: aif.RunInfo
    log: RunLog | None
    items: list[Item]


def runs_page(
    service: RunService,
    caller: Caller,
    limit: int,
    before: str | None,
    status: str | None,
    capability: str | None,
    since: float,
    prefix: str,
) -> shapes.Runs:
    shorter, longer = sorted((prefix, caller.run_prefix), key=len)
    found = service.journal.runs(
        status=status, capability=capability, since=since, prefix=longer, before=_place(before)
    )
    page, cursor = _page(found if longer.startswith(shorter) else (), limit)
    return {"runs": list(map(run_of, page)), "next": cursor}


def waiting_page(
    service: RunService, caller: Caller, limit: int, before: str | None
) -> tuple[list[Waiting], str | None]:
    require_role(caller, "viewer", "approver")
    newest = service.journal.waiting_runs(_place(before))
    page, cursor = _page((info for info in newest if info.parent is None), limit)
    waiting = []
    for info in page:
        try:
            log = service.journal.find(info.run_id)
            # An observed run asks nobody, and cannot be resumed.
            if log is not None and not log.state.is_observed:
                log = _view_for(caller, log).log
                items = list(_items(log))
                if items or not (log.state.has_ended or service.workers.has(info.run_id)):
                    waiting.append(Waiting(info, log, items))
        except TamperedError:
            waiting.append(Waiting(info, None, []))
    return waiting, cursor


def state_of(
    service: RunService, caller: Caller, run_id: str, content: bool = False
) -> tuple[shapes.RunState, RunLog]:
    working = service.workers.has(run_id)  # first, so that "not working" comes with the last word
    log, hidden = _view_for(caller, service.log_of(caller, run_id), content)
    info, outcome = standing_of(service.journal, log), None
    has_stopped = info.status not in ("queued", "running", "interrupted") or log.state.is_resumable
    if has_stopped and not log.state.is_erased:
        outcome = outcome_of(log)
    members = outcome and {k: v for k, v in outcome.to_dict().items() if k != "approvals"}
    state: shapes.RunState = {
        **run_of(info),
        "working": working,
        "left_because": None if working or log.state.is_final else service.why_left(run_id),
        "hidden": hidden,
        "waiting": [] if info.status == "running" else list(_items(log)),
        "outcome": plain(members),
    }
    return state, log


def events_of(log: RunLog, content: bool) -> list[shapes.Event]:
    """`log` is what `state_of` gave, for the same `content`."""
    events: list[shapes.Event] = []
    for step, (at, kind, data, said) in enumerate(list(log.entries)):
        events.append({"step": step, "at": at, "kind": kind, "data": plain(data)})
        if content:
            whole = said and plain_content({"event": step, "kind": kind, **said})[1]
            events[-1]["content"] = whole or None
    return events


def spend_of(service: RunService, caller: Caller, days: int) -> shapes.Spend:
    require_role(caller, "viewer", "approver")
    budgets = {b.name: cast(shapes.Budget, b._asdict()) for b in service.journal.budgets()}
    if (own := service.runtime.options["budget"]) is not None:  # it may have made no call yet
        unused = shapes.Budget(name=own.name, limit_usd=None, spent_usd=0.0, held_usd=0.0)
        budgets.setdefault(own.name, unused)["limit_usd"] = float(own.usd)
    today = date.today()
    dates = [today - timedelta(ago) for ago in reversed(range(days))]
    costs = service.journal.spend_by_period(
        [datetime.combine(d, time()).timestamp() for d in dates]
    )
    return {
        "budgets": [budgets[name] for name in sorted(budgets)],
        "days": [{"date": str(d), "cost_usd": usd} for d, usd in zip(dates, costs, strict=True)],
    }


def run_of(info: aif.RunInfo) -> shapes.Run:
    return cast(shapes.Run, run_members(info))


def _view_for(caller: Caller, log: RunLog, content: bool = False) -> View:
    if content and not caller.sees_content:
        words = "This token may not see prompts and drafts. One made with --content may."
        raise Refusal("FORBIDDEN", words)
    return view_of(log, "content" if content else caller.role)


def _items(log: RunLog) -> Iterator[Item]:
    members = {member.run_id: member for member in log.family()}
    for item in awaited_in(log):
        if isinstance(item, aif.Effect):
            run_id = item.id.rpartition(".")[0]
            yield {
                "kind": "effect",
                "id": item.id,
                "run_id": run_id,
                "tool": item.tool,
                "args": plain(item.args),
                "tries": tries_of(members[run_id], item.id),
            }
        else:
            yield {
                "kind": "approval",
                "id": item.id,
                "run_id": item.run_id,
                "tool": item.tool,
                "args": plain(item.args),
                "facts": plain(item.facts),
                "rule_ids": item.rule_ids,
                "reasons": item.reasons,
                "expires_at": item.expires_at,
            }


def _page(found: Iterable[aif.RunInfo], limit: int) -> tuple[list[aif.RunInfo], str | None]:
    rows = list(islice(found, limit + 1))
    page = rows[:limit]
    return page, f"{page[-1].started_at!r}~{page[-1].run_id}" if len(rows) > limit else None


def _place(cursor: str | None) -> tuple[float, str] | None:
    if cursor is None:
        return None
    moment, _, run_id = cursor.partition("~")
    try:
        if math.isfinite(started_at := float(moment)):
            return started_at, run_id
    except ValueError:
        pass
    raise Refusal("INVALID_REQUEST", "'before': Give the `next` of an earlier page.")
