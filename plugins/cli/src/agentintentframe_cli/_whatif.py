"""`aif whatif`."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

import click

import agentintentframe as aif

from ._documents import load_policy
from ._errors import Exit, Misuse, without_passwords
from ._journal import app_option, journal_option, open_journal
from ._listing import limit_option, stream_json
from ._options import single_option
from ._output import json_option, one_line, say, say_row
from ._selection import RunFilter, filter_options, full_id, require_run
from ._user_code import user_code
from ._wording import counted

_CRITERIA_KEYS = {"version", "criteria"}


@click.command()
@click.argument("named", metavar="[RUN]...", nargs=-1)
@single_option("--policy", metavar="FILE", help="The policy to suppose.")
@single_option(
    "--criteria",
    metavar="FILE",
    help="Criteria in place of each frame's own: a list as in a frame, or a frame that has them.",
)
@filter_options
@limit_option(0)
@journal_option
@app_option
@json_option
def whatif(
    named: tuple[str, ...],
    policy: str | None,
    criteria: str | None,
    wanted: RunFilter,
    limit: int | None,
    journal_url: str | None,
    app: str | None,
    as_json: bool,
) -> Exit:
    """Judge recorded runs under another policy, or other criteria. Nothing is run or spent.

    Each run is the same, changed at a step of aif runs show, or cannot be told. The exit status is
    0 only if there are some, and all are the same.
    """
    if policy is None and criteria is None:
        raise Misuse("There is nothing to suppose. Add --policy FILE, --criteria FILE, or both.")
    if named and wanted != RunFilter():
        raise Misuse("Name the runs or filter them, not both.")
    rules = load_policy(policy) if policy else None
    checks = aif.load_document(criteria, _criteria_of) if criteria else None
    totals = dict.fromkeys(("runs", "same", "changed", "cannot_tell", "added_approvals"), 0)
    with open_journal(journal_url, app) as journal:
        logs = (require_run(journal, full_id(journal, given)) for given in named)
        ids: Iterable[str] = dict.fromkeys(log.run_id for log in logs)
        if not named:
            found = wanted.runs(journal)
            ids = (info.run_id for info in found if not info.parent and info.status != "running")
        chosen = islice(ids, limit)
        if (first := next(chosen, None)) is None:
            raise Misuse(
                "There is no run to judge. See aif runs, and check the filters and --journal."
            )
        with user_code():
            runs = chain([first], chosen)
            stream = aif.what_if(journal, policy=rules, criteria=checks, runs=runs)
        verdicts = _counted(stream, totals)
        if as_json:
            stream_json("runs", (v.to_dict() for v in verdicts), lambda: {"totals": totals})
        else:
            _show(verdicts, totals)
    return Exit.OK if totals["same"] == totals["runs"] else Exit.REFUSED


def _criteria_of(data: Any) -> list[Any]:
    """They are read as a frame's are, so the two cannot drift apart."""
    members = {"criteria": data} if isinstance(data, list) else data
    if not isinstance(members, dict) or members.get("criteria") is None:
        raise aif.ConfigError(
            "It has no criteria. List them as in a frame, such as: criteria: [no_pii]. "
            "For none at all, write: criteria: []"
        )
    stand_in = {"capability": "any", "objective": "Any."} if {*members} <= _CRITERIA_KEYS else {}
    return list(aif.RequestFrame.from_dict(stand_in | members).criteria)


def _counted(stream: Iterator[aif.WhatIf], totals: dict[str, int]) -> Iterator[aif.WhatIf]:
    while True:
        with user_code():  # a check may print, and the results go out between checks
            verdict = next(stream, None)
        if verdict is None:
            return
        totals["runs"] += 1
        totals[verdict.verdict.replace(" ", "_")] += 1
        totals["added_approvals"] += verdict.added_approvals
        verdict.reason = without_passwords(verdict.reason)
        yield verdict


def _show(verdicts: Iterator[aif.WhatIf], totals: dict[str, int]) -> None:
    for found in verdicts:
        step = "" if found.step is None else f" at step {found.step}"
        why = "" if found.verdict == "same" else f"{step}: {found.reason}"
        say(one_line(f"{found.run_id:32}  {found.verdict}{why}"))
    say()
    say_row(
        "total",
        f"{counted(totals['runs'], 'run')}: {totals['same']:,} same, {totals['changed']:,} "
        f"changed, {totals['cannot_tell']:,} cannot tell; "
        f"{counted(totals['added_approvals'], 'added approval')}",
    )
