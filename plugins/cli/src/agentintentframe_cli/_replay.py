"""`aif replay`."""

import os
from pathlib import Path

import click

import agentintentframe as aif
from agentintentframe.storage import outcome_of
from agentintentframe_replay import Replay
from agentintentframe_replay import replay as replay_run

from ._commands import installed, load_command
from ._errors import Exit, Misuse, without_passwords
from ._journal import NoJournal, app_option, journal_option, open_journal
from ._output import STATUS_COLOURS, json_option, print_json, say_row
from ._selection import NoSuchRun, full_id
from ._user_code import user_code
from ._visibility import view_of
from ._wording import counted, dollars

# The command that a plugin offers, if it keeps runs in folders.
_FOR_FOLDERS = "replay-folder"


@click.command()
@click.argument("run", metavar="RUN")
@journal_option
@app_option
@json_option
def replay(run: str, journal_url: str | None, app: str | None, as_json: bool) -> int:
    """Verify a run's record, and derive its outcome again. No model, tool or key is needed.

    RUN is an id in the journal, or a run's folder if a plugin reads those. The exit status is 1 if
    the record is damaged or contradicts itself, whatever the run's own outcome was.
    """
    is_folder = os.path.isdir(run)  # noqa: PTH112 - pathlib's raises for a name that is too long
    if is_folder and Path(run).name != run:
        return _replay_folder(run, as_json)
    try:
        report = _replay_run(run, journal_url, app)
    except (NoSuchRun, NoJournal):
        if not is_folder and (os.sep in run or os.path.isfile(run)):  # noqa: PTH113
            raise Misuse(
                f"{run!r:.220} is neither a run in the journal nor a folder. For evidence, name "
                "the folder that --out was given."
            ) from None
        if not is_folder:
            raise
        return _replay_folder(run, as_json)
    report.problems = list(map(without_passwords, report.problems))
    if as_json:
        print_json(report.to_dict())
    else:
        _show(report)
    return Exit.OK if report.ok else Exit.REFUSED


def _replay_run(run: str, journal_url: str | None, app: str | None) -> Replay:
    with open_journal(journal_url, app) as journal, user_code():
        try:
            report = replay_run(journal, run_id := full_id(journal, run))
            if report.outcome is not None:
                report.outcome = outcome_of(view_of(journal.require(run_id), "approver").log)
            return report
        except aif.RunStateError:
            raise NoSuchRun(run) from None


def _replay_folder(path: str, as_json: bool) -> int:
    if all(offer.name != _FOR_FOLDERS for offer in installed()):
        raise Misuse(
            f"{path} is a folder, and no working plugin reads those: see aif plugins. For a run in "
            "the journal, give its id."
        )
    words = [*["--json"] * as_json, "--", path]
    status = load_command(_FOR_FOLDERS).main(words, "aif replay", standalone_mode=False)
    return status if isinstance(status, int) else Exit.OK


def _show(report: Replay) -> None:
    say_row("run", report.run_id, wrap=False)
    if (outcome := report.outcome) is not None:
        usage = outcome.usage
        figures = [
            *outcome.codes,
            counted(usage.attempts, "attempt"),
            counted(usage.model_calls, "model call"),
            counted(len(outcome.decisions), "tool decision"),
            dollars(usage.cost_usd),
        ]
        say_row(outcome.status, ", ".join(figures), STATUS_COLOURS[outcome.status])
    for words in report.notes:
        say_row("note", words, "yellow")
    for words in report.problems:
        say_row("problem", words, "red")
    if report.ok:
        scope = "as far as it can be derived" if report.notes else "and gives the same outcome"
        say_row("verified", f"the record is intact, {scope}", "green")
    else:
        say_row("failed", counted(len(report.problems), "problem"), "red")
