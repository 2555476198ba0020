"""`aif plugins`."""

from dataclasses import asdict

import click

import agentintentframe as aif

from ._commands import DISTRIBUTION, built_in, installed
from ._errors import without_keys
from ._output import json_option, one_line, print_json, say
from ._user_code import user_code

_BUILT_IN = ("agentintentframe-checks", "agentintentframe-core", DISTRIBUTION)
_COLUMNS = ("kind", "name", "distribution", "version")


@click.command()
@json_option
def plugins(as_json: bool) -> None:
    """List the executors, artifact stores, checks and commands that are installed, and any
    problem with them. No SDK is imported.
    """
    with user_code():
        rows = [asdict(offer) for offer in aif.plugins()]
    rows += [offer._asdict() for offer in (*built_in(), *installed())]
    for row in rows:
        row.pop("summary", None)
        row["version"] = row["version"] or (
            aif.__version__ if row["distribution"] in _BUILT_IN else ""
        )
        row["problem"] = without_keys(row["problem"])
    rows.sort(key=lambda row: (row["kind"] != "executor", row["kind"], row["name"]))
    if as_json:
        print_json({"plugins": rows})
        return
    rows.insert(0, {column: column.upper() for column in _COLUMNS})
    widths = {column: max(len(one_line(row[column])) for row in rows) for column in _COLUMNS}
    for row in rows:
        say("  ".join(one_line(row[column]).ljust(widths[column]) for column in _COLUMNS).rstrip())
        if row.get("problem"):
            say(f"  problem: {one_line(row['problem'])}")
