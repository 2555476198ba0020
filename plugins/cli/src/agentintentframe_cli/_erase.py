"""`aif erase`."""

import click

import agentintentframe as aif
from agentintentframe.storage import ENDED

from ._errors import Exit, Misuse
from ._journal import app_option, journal_option, open_journal
from ._output import json_option, print_json, say_row
from ._selection import require_run
from ._times import local, past_moment
from ._wording import counted


@click.command()
@click.argument("named", metavar="[RUN]...", nargs=-1)
@click.option(
    "--older-than",
    metavar="WHEN",
    multiple=True,
    callback=past_moment,
    help="Every run that ended before then: an age such as 30d, or a date. It needs --yes.",
)
@click.option("--yes", is_flag=True, help="Do erase by age. Without it, the runs are only counted.")
@journal_option
@app_option
@json_option
def erase(
    named: tuple[str, ...],
    older_than: float | None,
    yes: bool,
    journal_url: str | None,
    app: str | None,
    as_json: bool,
) -> Exit:
    """Erase the prompts, replies, arguments, facts and answers of runs that have ended, for good.
    Their events and costs stay, and can still be verified.

    RUN is a whole id. The exit status is 1 if a named run could not be erased.
    """
    if bool(named) == (older_than is not None):
        raise Misuse("Name the runs to erase or give --older-than: one of the two.")
    if journal_url == "memory":
        raise Misuse("--journal memory keeps no run to erase. Name the journal that has them.")
    with open_journal(journal_url, app) as journal:
        if older_than is None:
            erased, kept = _erase_named(journal, named)
        else:
            erased, kept = _erase_before(journal, older_than, yes), {}
    if as_json:
        print_json({"erased": erased, "kept": kept})
    else:
        for words in kept.values():
            say_row("kept", words, "red")
        say_row("erased", f"the content of {counted(erased, 'run')}", "green")
    return Exit.REFUSED if kept else Exit.OK


def _erase_named(journal: aif.Journal, named: tuple[str, ...]) -> tuple[int, dict[str, str]]:
    """One mistyped id stops them all, since the others may be mistakes too."""
    ids, kept = dict.fromkeys(require_run(journal, run_id).run_id for run_id in named), {}
    for run_id in ids:
        try:
            journal.erase(run_id)
        except aif.RunStateError as error:
            kept[run_id] = str(error)
    return len(ids) - len(kept), kept


def _erase_before(journal: aif.Journal, moment: float, yes: bool) -> int:
    if not journal.durable:
        return 0
    if not hasattr(journal, "erase_before"):
        raise Misuse(f"A {type(journal).__name__} cannot erase by age. Name the runs.")
    if yes:
        return int(journal.erase_before(moment))
    ended = (info for status in ENDED for info in journal.runs(status=status))
    if count := sum(not info.parent and info.updated_at < moment for info in ended):
        raise Misuse(
            f"Nothing was erased. {counted(count, 'run')} ended before {local(moment)}. To erase "
            "their content, for good, add --yes."
        )
    return 0
