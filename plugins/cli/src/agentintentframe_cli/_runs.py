"""`aif runs`."""

import json
from itertools import chain, islice
from typing import Any

import click

import agentintentframe as aif
from agentintentframe.storage import RunLog, encode_content, info_of, to_text

from ._journal import app_option, journal_option, open_journal
from ._listing import ListingGroup, limit_option, stream_json
from ._observed import WouldBlock
from ._output import STATUS_COLOURS, json_option, note, one_line, print_json, say, say_row
from ._selection import RunFilter, filter_options, full_id, require_run
from ._timeline import rows_of
from ._times import local
from ._wording import counted, dollars, literal

# Widths are fixed, so that a row can be printed before the next is read.
_HEADINGS = ("RUN", "STARTED", "STATUS", "CALLS", "COST", "CAPABILITY")
_ROW = "{:{width}}  {:19}  {:11}  {:>5}  {:>10}  {}"


@click.group(cls=ListingGroup)
def runs() -> None:
    """List the runs in the journal, or show one. For the filters, see: aif runs list --help"""


@runs.command("list")
@filter_options
@limit_option(20)
@journal_option
@app_option
@json_option
def list_runs(
    wanted: RunFilter, limit: int | None, journal_url: str | None, app: str | None, as_json: bool
) -> None:
    """List runs, newest first. This is the default."""
    with open_journal(journal_url, app) as journal:
        found = wanted.runs(journal)
        blocks = WouldBlock(journal)
        shown = blocks.counting(islice(found, limit))
        if as_json:
            stream_json(
                "runs", map(run_members, shown), lambda: {"more": any(found)} | blocks.members()
            )
            return
        count, first = 0, list(islice(shown, 100))  # the rest stream
        width = min(64, max([32, *(len(info.run_id) for info in first)]))
        for count, info in enumerate(chain(first, shown), 1):
            if count == 1:
                say(_ROW.format(*_HEADINGS, width=width))
            say(one_line(_row(info, width)))
        blocks.show()
        if not count:
            note("No runs." if wanted == RunFilter() else "No run matches.")
        elif any(found):
            note(f"These are the latest {count:,}. For more, raise --limit; 0 is all.")


@runs.command()
@click.argument("run", metavar="RUN")
@click.option(
    "--content",
    is_flag=True,
    help="Also show prompts, replies, arguments and results, rejected drafts included.",
)
@journal_option
@app_option
@json_option
def show(run: str, content: bool, journal_url: str | None, app: str | None, as_json: bool) -> None:
    """Show a run's stages, calls, decisions, checks and costs, step by step."""
    with open_journal(journal_url, app) as journal:
        log = require_run(journal, full_id(journal, run))
        info, events = standing_of(journal, log), log.events()
        contents = dict(map(plain_content, journal.content(log.run_id))) if content else {}
    if as_json:
        steps = [
            {"step": step, "at": event.at, "kind": event.kind, "data": dict(event.data)}
            | ({"content": contents.get(step)} if content else {})
            for step, event in enumerate(events)
        ]
        print_json(run_members(info) | {"events": steps})
        return
    _show_heading(info)
    for step, event in enumerate(events):
        place = f"{step:3} {event.at - info.started_at:8.2f}s"
        for label, words, _ in rows_of(event.record):
            say(one_line(f"{place}  {label:12} {words}".rstrip()))
            place = " " * len(place)
        for key, value in contents.get(step, {}).items():
            if value not in (None, "", [], {}):
                say(one_line(f"{'':28}| {key}: {literal(value)}"))


def standing_of(journal: aif.Journal, log: RunLog) -> aif.RunInfo:
    """A run whose process died still says "running" in its events; only the listing knows."""
    if (info := info_of(log)).status != "running":
        return info
    dead = journal.runs(status="interrupted", since=info.started_at)
    return next((other for other in dead if other.run_id == log.run_id), info)


def _show_heading(info: aif.RunInfo) -> None:
    say_row("run", info.run_id + (f", nested in {info.parent}" if info.parent else ""), wrap=False)
    say_row("status", " ".join([info.status, *info.codes]), STATUS_COLOURS[info.status])
    say_row("work", f"{info.capability} ({info.intent_type}), as {info.identity}")
    say_row("started", local(info.started_at))
    say_row("cost", f"{dollars(info.cost_usd)} for {counted(info.model_calls, 'model call')}")
    say()


def _row(info: aif.RunInfo, width: int) -> str:
    what = " ".join([info.capability, *info.codes]) + (" (nested)" if info.parent else "")
    figures = info.model_calls, dollars(info.cost_usd)
    return _ROW.format(
        info.run_id, local(info.started_at), info.status, *figures, what, width=width
    )


def plain(value: Any) -> Any:
    """As JSON can hold it. An application's facts may be any object, NaN included."""
    return json.loads(to_text(value), parse_constant=str)


def run_members(info: aif.RunInfo) -> dict[str, Any]:
    members = info._asdict() | {"cost_usd": info.cost_usd}
    del members["cost_picos"]
    return members


def plain_content(content: dict[str, Any]) -> tuple[int, dict[str, Any]]:
    """An application's facts may hold NaN, which JSON may not."""
    members = json.loads(encode_content(content), parse_constant=str)
    del members["kind"]
    return members.pop("event"), members
