"""`aif accept`, and `aif replay` on a folder."""

from pathlib import Path

import click

import agentintentframe_cli as cli

from .._evidence import acceptance
from .._evidence.replay import ReplayReport
from .._evidence.replay import replay as replay_folder

_ENDINGS = {
    "allow": ("accepted", "green", cli.Exit.OK),
    "ask": ("ask", "yellow", cli.Exit.PENDING),
    "deny": ("rejected", "red", cli.Exit.REFUSED),
}


@click.command()
@click.argument("folder", metavar="RUN_FOLDER")
@cli.single_option(
    "--policy",
    metavar="FILE",
    help="A policy, whose acceptance rules, cost ceiling and required criteria also apply.",
)
@cli.json_option
def accept(folder: str, policy: str | None, as_json: bool) -> cli.Exit:
    """Decide from its evidence whether a finished run, or a whole batch, may be used.

    The exit status is 1 for a mismatch, a missing part, a veto, an unfinished run or a rule that
    denies, and 3 if a rule wants a person to look.
    """
    rules = cli.load_policy(policy) if policy else None
    with cli.user_code():
        decision = acceptance.accept(folder, rules, signing_key=cli.signing_key())
    label, colour, status = _ENDINGS[decision.action]
    if as_json:
        members = {"action": decision.action, "rule_ids": decision.rule_ids}
        cli.print_json({"accepted": not status, **members, "reasons": decision.reasons})
        return status
    for rule_id, reason in zip(decision.rule_ids, decision.reasons, strict=True):
        cli.say_row("rule", f"{rule_id}: {reason}")
    cli.say_row(label, folder, colour)
    return status


@click.command(hidden=True)
@click.argument("folder")
@cli.json_option
def replay(folder: str, as_json: bool) -> cli.Exit:
    """Derive a folder's result again from its trace, and compare every field."""
    report = replay_folder(folder, signing_key=cli.signing_key())
    if report.not_run and not report.runs:
        report.problems.append("None of its inputs was run, so there is nothing to verify.")
    if as_json:
        cli.print_json(report.to_dict())
    else:
        for run in (*report.runs, report):
            _show(run)
    return cli.Exit.OK if report.ok else cli.Exit.REFUSED


def _show(report: ReplayReport) -> None:
    name = Path(report.folder).name or report.folder
    for words in report.problems:
        cli.say_row("problem", f"{name}: {words}", "red")
    for words in report.could_differ:
        cli.say_row("note", f"Running it again could differ: {words}", "yellow")
    if (result := report.result) is not None:
        words = f"{name}: every field matches its trace; it ended as {result.termination_reason}"
        cli.say_row("verified", words, "green")
    elif report.ok:
        words = f"{name}: {len(report.runs):,} run(s) match; {len(report.not_run):,} did not run"
        cli.say_row("verified", words, "green")
    else:
        cli.say_row("failed", name, "red")
