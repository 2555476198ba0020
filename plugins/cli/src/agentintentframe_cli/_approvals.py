"""`aif approvals`."""

import sys
from collections.abc import Callable
from dataclasses import fields
from itertools import islice
from typing import Any

import click

import agentintentframe as aif

from ._asking import by_option, show_approval
from ._errors import Misuse
from ._journal import app_option, journal_option, open_journal
from ._listing import ListingGroup, limit_option, stream_json
from ._next import NextCommands, awaited, resumed_elsewhere, show_next
from ._output import json_option, note, print_json, say, say_row
from ._runs import plain
from ._selection import NoSuchRun, outermost, require_run
from ._times import local
from ._wording import literal

Item = aif.Approval | aif.Effect


@click.group(cls=ListingGroup)
def approvals() -> None:
    """List what waits for a person, and answer it. Nothing runs until: aif resume RUN"""


@approvals.command("list")
@limit_option(50)
@journal_option
@app_option
@json_option
def list_waiting(
    limit: int | None, journal_url: str | None, app: str | None, as_json: bool
) -> None:
    """List open approvals and unknown effects, the newest run's first. This is the default."""
    commands = NextCommands.reading(journal_url, app)
    with open_journal(journal_url, app) as journal:
        waiting = journal.inbox()
        shown = islice(waiting, limit)
        if as_json:
            stream_json("waiting", map(_members, shown), lambda: {"more": any(waiting)})
            return
        count = 0
        for count, item in enumerate(shown, 1):
            if count > 1:
                say()
            _show(item)
            for label, line in zip(("answer", "or"), commands.settle(item), strict=True):
                say_row(label, line, "cyan", wrap=False)
        if not count:
            note("Nothing waits for a person.")
        elif any(waiting):
            note(f"These are the latest {count:,}. For more, raise --limit; 0 is all.")


def _answering(command: Callable[..., Any]) -> click.Command:
    """What the three answers share."""
    item = click.argument("item_id", metavar="ID")
    return approvals.command()(item(by_option(journal_option(app_option(json_option(command))))))


@_answering
def approve(**given: Any) -> None:
    """Allow the call once. It is decided again, on fresh facts, when the run is resumed."""
    _answer("approved", aif.FrameRuntime.approve, {}, **given)


@_answering
@click.option("--reason", default="", metavar="TEXT", help="What the model is told.")
def reject(reason: str, **given: Any) -> None:
    """Deny the call, or the frame."""
    _answer("rejected", aif.FrameRuntime.reject, {"reason": reason}, **given)


@_answering
@click.option("--happened", is_flag=True, help="It took effect, and is never made again.")
@click.option("--not-happened", is_flag=True, help="It did not, and may be made on resume.")
@click.option("--result", metavar="TEXT", help="With --happened: what the model is told.")
def resolve(happened: bool, not_happened: bool, result: str | None, **given: Any) -> None:
    """Say whether an unknown effect happened. Look in the system that the tool acts on first."""
    if happened == not_happened:
        raise Misuse("Give one of --happened and --not-happened.")
    if result is not None and not happened:
        raise Misuse("A call that did not happen has no --result. Leave it out.")
    verdict = "happened" if happened else "not happened"
    _answer(verdict, aif.FrameRuntime.resolve, {"happened": happened, "result": result}, **given)


def _answer(
    verdict: str,
    record: Callable[..., None],
    said: dict[str, Any],
    *,
    item_id: str,
    by: str,
    journal_url: str | None,
    app: str | None,
    as_json: bool,
) -> None:
    commands = NextCommands.reading(journal_url, app)
    with open_journal(journal_url, app) as journal:
        try:
            run_id = outermost(journal, require_run(journal, _run_of(item_id)).run_id)
        except NoSuchRun:
            raise Misuse(
                f"Nothing has the id {item_id!r:.220}. Copy one from aif approvals, whole, and "
                "check --journal."
            ) from None
        log = journal.require(run_id)
        ended, elsewhere = log.state.has_ended, resumed_elsewhere(log)
        waiting = {item.id: item for item in awaited(None if ended else journal.outcome(run_id))}
        # An answer needs only the journal: this executor is never run.
        record(aif.FrameRuntime(aif.ScriptedExecutor({}), journal=journal), item_id, by=by, **said)
    item = waiting.pop(item_id, None)
    lines = [] if ended else commands.after(run_id, waiting.values())
    lines = lines[:-1] if elsewhere else lines
    if as_json:
        print_json({"id": item_id, "run_id": run_id, "answer": verdict, "by": by, "next": lines})
        return
    if item is not None:
        _show(item)
    say_row("recorded", f"{verdict}, by {by}", "green")
    show_next(lines)
    if elsewhere and not ended:
        say_row("next", elsewhere, "cyan")
    elif lines:
        note("Give aif resume the run's own --app, --policy and --executor flags too.")


def _run_of(item_id: str) -> str:
    return item_id.rpartition(".")[0]


def _show(item: Item) -> None:
    if isinstance(item, aif.Approval):
        say_row("approval", f"{item.id}, expires {local(item.expires_at)}", wrap=False)
        show_approval(sys.stdout, item)
    else:
        say_row("effect", f"{item.id}, which may or may not have happened", wrap=False)
        say_row("call", f"{item.tool} {literal(item.args)}", "yellow", wrap=False)


def _members(item: Item) -> Any:
    kind = "approval" if isinstance(item, aif.Approval) else "effect"
    members = {field.name: getattr(item, field.name) for field in fields(item)}
    return plain({"kind": kind, "run_id": _run_of(item.id)} | members)
