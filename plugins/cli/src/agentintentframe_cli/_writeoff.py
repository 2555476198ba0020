"""`aif writeoff`."""

from decimal import Decimal

import click

import agentintentframe as aif

from ._asking import by_option
from ._errors import Exit, Misuse
from ._journal import app_option, journal_option, open_journal
from ._output import json_option, note_row, print_json, say_row
from ._selection import RunFilter, filter_options, require_run
from ._wording import counted, dollars


@click.command()
@click.argument("named", metavar="[RUN]...", nargs=-1)
@filter_options
@click.option("--reason", default="", metavar="TEXT", help="Why, for the record.")
@click.option("--yes", is_flag=True, help="Do it. Without this, the charges are only summed.")
@by_option
@journal_option
@app_option
@json_option
def writeoff(
    named: tuple[str, ...],
    wanted: RunFilter,
    reason: str,
    yes: bool,
    by: str,
    journal_url: str | None,
    app: str | None,
    as_json: bool,
) -> Exit:
    """Take model calls that got no reply off the ledger and their budgets, on the record. Each was
    charged its whole reservation, so look at the provider's bill first.

    It takes the runs named, or those that the filters choose, or all. The exit status is 1 if a
    run could not be changed.
    """
    if named and wanted != RunFilter():
        raise Misuse("Name the runs or give filters: one of the two.")
    with open_journal(journal_url, app) as journal:
        ids = [require_run(journal, run_id).run_id for run_id in named]
        owed = _unanswered(journal, ids or _with_failed_calls(journal, wanted))
        if not owed:
            raise Misuse("Those runs have no charge for a call that got no reply. See aif costs.")
        if not yes:
            raise Misuse(
                f"Nothing was written off. In {counted(len(owed), 'run')}, calls that got no reply "
                f"were charged {dollars(sum(owed.values()) / 10**12)}. Add --yes to write it off."
            )
        office = aif.FrameRuntime(aif.ScriptedExecutor({}), journal=journal)
        total, kept = Decimal(), {}
        for run_id in owed:
            try:
                total += Decimal(str(office.write_off(run_id, by=by, reason=reason)))
            except aif.RunStateError as error:
                kept[run_id] = str(error)
    if as_json:
        print_json({"written_off_usd": float(total), "runs": len(owed) - len(kept), "kept": kept})
    else:
        for words in kept.values():
            note_row("kept", words, "red")
        runs = counted(len(owed) - len(kept), "run")
        say_row("written off", f"{dollars(float(total))} in {runs}, by {by}", "green")
    return Exit.REFUSED if kept else Exit.OK


def _with_failed_calls(journal: aif.Journal, wanted: RunFilter) -> list[str]:
    """From the charges, which are read far sooner than whole runs."""
    failed = {charge.run_id for charge in journal.charges() if charge.figures.get("failure")}
    return [info.run_id for info in wanted.runs(journal) if info.run_id in failed]


def _unanswered(journal: aif.Journal, ids: list[str]) -> dict[str, int]:
    """In picodollars, for each run that has any, nested ones too."""
    runs = (member for run_id in ids for member in journal.require(run_id).family())
    owed = {run.run_id: sum(call.cost_picos for call in run.state.unanswered_calls) for run in runs}
    return {run_id: picos for run_id, picos in owed.items() if picos}
