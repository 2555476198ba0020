"""`aif conformance`."""

import json
from dataclasses import asdict
from typing import TextIO

import click

import agentintentframe_cli as cli

from ._installed import Result, installed, run_suites


@click.command()
@click.argument("names", nargs=-1)
@click.option(
    "--output", type=click.File("w", "utf-8", lazy=False), help="Write the JSON here too."
)
@cli.json_option
def conformance(names: tuple[str, ...], output: TextIO | None, as_json: bool) -> cli.Exit:
    """Run the conformance suites on the installed adapters and plugins, or on NAMES.

    The model is scripted, on this machine, so no key is needed and nothing is spent.
    """
    entries = installed()
    known = [entry.name for entry in entries]
    if not entries:
        raise cli.Misuse("Nothing installed has suites to run. Install an adapter or a plugin.")
    for name in names:
        if name not in known:
            raise cli.Misuse(
                f"Nothing installed has suites named {name!r}. Install it, or choose from: "
                f"{', '.join(known)}."
            )
    results = []
    for entry in entries:
        if entry.name in (names or known):
            cli.note(f"Testing {entry.name}...")
            results.append(run_suites(entry))
            if not as_json:
                _show(results[-1])
    passed = all(result.passed for result in results)
    report = {"passed": passed, "results": [asdict(result) for result in results]}
    if output:
        json.dump(report, output, indent=2)
    if as_json:
        cli.print_json(report)
    return cli.Exit.OK if passed else cli.Exit.REFUSED


def _show(result: Result) -> None:
    versions = {"Python": result.python, **result.versions}
    verdict = "passed" if result.passed else "FAILED" if result.output else "NOT RUN"
    cli.say(f"{result.name} {verdict} ({', '.join(map(' '.join, versions.items()))})")
    width = max((len(row["form"]) for row in result.forms), default=0)
    for row in result.forms:
        count = f"{row['passed']}/{row['cases']}"
        cli.say(f"  {row['form']:{width}}  {count:>5}  {' '.join(row['earned'])}".rstrip())
    for form, remedy in result.not_run.items():
        cli.say(f"  {form} was not run. {remedy}")
    if result.output:
        cli.note(result.output)
