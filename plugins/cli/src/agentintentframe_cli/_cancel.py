"""`aif cancel`."""

import click

import agentintentframe as aif

from ._asking import by_option
from ._journal import app_option, journal_option, open_journal
from ._next import NextCommands, awaited, show_next
from ._output import json_option, print_json, say_row
from ._selection import require_run
from ._visibility import printable
from ._wording import literal


@click.command()
@click.argument("run_id", metavar="RUN")
@click.option("--reason", default="", metavar="TEXT", help="Why, for the record.")
@by_option
@journal_option
@app_option
@json_option
def cancel(
    run_id: str, reason: str, by: str, journal_url: str | None, app: str | None, as_json: bool
) -> None:
    """End an unfinished run for good, so that it can be erased. What it has done is not undone.

    RUN is a whole id. A run that is under way starts no further call, and is waited for.
    """
    with open_journal(journal_url, app) as journal:
        office = aif.FrameRuntime(aif.ScriptedExecutor({}), journal=journal)
        outcome = office.cancel(require_run(journal, run_id).run_id, by=by, reason=reason)
        outcome = printable(journal, outcome)
    commands = NextCommands.reading(journal_url, app)
    lines = [line for effect in awaited(outcome) for line in commands.settle(effect)]
    if as_json:
        print_json(outcome.to_dict() | {"next": lines})
        return
    say_row("cancelled", run_id, "green")
    for effect in outcome.effects:
        say_row(effect.status, f"{effect.tool} {literal(effect.args)}", "yellow")
    show_next(lines)
