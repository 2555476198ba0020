"""`aif pipeline`."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import click

import agentintentframe as aif
import agentintentframe_cli as cli

from .._evidence.batch import RUNS, Entry, counts_of, write_batch
from .._evidence.folder import claim
from .._evidence.replay import replay
from .._input import require_goal
from .._pipeline import Pipeline
from .._roles.providers import uses_network
from .inputs import InputFile, input_files
from .overrides import overrides_of
from .progress import Progress

_NO_SETTINGS = {"prices", "signing_key", "budget", "journal", "telemetry"}
_COLOURS = {"passed": "green", "not_started": "yellow"}
# They would end every later input alike.
_HOPELESS = ("PROVIDER_AUTH", "UNPRICED_MODEL", "JOURNAL_ERROR")


@click.command()
@click.argument("root", metavar="INPUT", type=click.Path(path_type=Path, readable=False))
@cli.single_option("--goal", metavar="TEXT", help="What is wanted of each input.", required=True)
@cli.single_option("--out", metavar="DIR", help="A new folder for the evidence.", required=True)
@cli.single_option("--config", metavar="FILE", help="Settings, in YAML or JSON.")
@cli.single_option("--executor", metavar="NAME", help="For every role, such as openai.")
@cli.single_option("--model", metavar="NAME", help="The executor's model.")
@cli.single_option("--base-url", metavar="URL", help="The executor's server, such as a local one.")
@click.option(
    "--set", "pairs", metavar="KEY=VALUE", multiple=True, help="Override a setting. Repeatable."
)
@cli.single_option("--policy", metavar="FILE", help="The policy, in place of the config's.")
@cli.single_option("--prices", metavar="FILE", help="Prices for models that the price list lacks.")
@cli.journal_option
@click.option("--dry-run", is_flag=True, help="Show the settings and the work, and do none of it.")
@cli.json_option
def pipeline(
    root: Path,
    goal: str,
    out: str,
    config: str | None,
    pairs: tuple[str, ...],
    policy: str | None,
    prices: str | None,
    journal_url: str | None,
    dry_run: bool,
    as_json: bool,
    **endpoint: str | None,
) -> cli.Exit:
    """Plan, write, judge and verify an answer for a file, or for each file in a folder.

    With no model set it works offline, by copying sentences. DIR/manifest.json lists every input's
    outcome. The exit status is 1 unless they all passed.

    \b
    Examples:
      aif pipeline reports/ --goal "Summarise the incident." --out evidence
      aif pipeline report.txt --goal "Summarise it." --out evidence \\
          --executor openai --model gpt-4o-mini --set limits.cost_usd=0.05
    """
    require_goal(goal)
    files, key = input_files(root, Path(out)), cli.signing_key()
    options = overrides_of(pairs)
    options.update((name, text) for name, text in endpoint.items() if text)
    if taken := sorted(options.keys() & _NO_SETTINGS):
        raise cli.Misuse(f"--set {taken[0]}: there is no such setting. See aif pipeline --help.")
    if policy:
        options["policy"] = cli.load_policy(policy)
    options |= {"prices": aif.load_prices(prices) if prices else None, "signing_key": key}
    with cli.user_code(), cli.stand_in_keys() if dry_run else nullcontext():
        unsaved = Pipeline(config, **options)
    if dry_run:
        return _dry_run(unsaved, files, goal, as_json)
    # With no model, nothing is spent and nothing is worth resuming: the evidence is the record.
    online = uses_network(unsaved.config)
    passing = nullcontext(aif.MemoryJournal(max_runs=10))
    with (
        cli.open_journal(journal_url, create=True) if online or journal_url else passing as journal
    ):
        options |= {
            "journal": journal,
            "telemetry": Progress() if online or not files[1:] else None,
        }
        entries = [Entry(source=file.source, status="not_started") for file in files]
        with _batch(Path(out), entries, key), cli.user_code():
            answer = _run_all(Pipeline(config, **options), files, goal, out, entries)
    counts = counts_of(entries)
    words = ", ".join(f"{n:,} {status.replace('_', ' ')}" for status, n in counts.items() if n)
    cost = sum(entry.cost_usd for entry in entries)
    cli.note_row("done", f"{words}; ${cost:.4f} spent; the evidence is in {out}")
    if as_json:
        cli.print_json({"counts": counts, "inputs": [entry.model_dump() for entry in entries]})
    elif answer and not root.is_dir():
        cli.say(answer)
    return cli.Exit.OK if counts["passed"] == len(entries) else cli.Exit.REFUSED


@contextmanager
def _batch(folder: Path, entries: list[Entry], key: bytes | None) -> Iterator[None]:
    claim(folder, folder / RUNS, [])
    try:
        yield
    finally:  # after Ctrl-C too
        try:
            write_batch(folder, entries, key)
        except OSError as error:
            words = f"The manifest cannot be written in {folder}: {error.strerror}."
            raise click.ClickException(words) from None


def _run_all(
    runner: Pipeline, files: list[InputFile], goal: str, out: str, entries: list[Entry]
) -> str | None:
    """Fill `entries` in, and return the last answer."""
    answer = None
    for place, file in enumerate(files):
        folder, go_on = Path(out, file.folder), True
        try:
            result = runner.run(file.read(goal), folder)
            entries[place], answer = Entry.of(file.source, file.folder, result), result.answer
            go_on = not {*result.codes} & {*_HOPELESS}
        except (aif.ConfigError, OSError) as error:
            entries[place] = Entry(source=file.source, status="failed", message=str(error))
            go_on = not isinstance(error, OSError)  # what is paid for could not be kept
        except KeyboardInterrupt:
            if cut_short := replay(folder).result:
                entries[place] = Entry.of(file.source, file.folder, cut_short)
            raise
        entry = entries[place]
        words = f"[{place + 1:,}/{len(files):,}] {entry.source} {entry.message}".strip()
        cli.note_row(entry.status, words, _COLOURS.get(entry.status, "red"))
        if not go_on:
            break
    return answer


def _dry_run(runner: Pipeline, files: list[InputFile], goal: str, as_json: bool) -> cli.Exit:
    rows = []
    for file in files:
        try:
            found = runner.preview(file.read(goal))
        except aif.ConfigError as error:
            found = {"admitted": False, "reasons": [{"code": "UNREADABLE", "message": str(error)}]}
        rows.append({"source": file.source, **found})
    config = runner.config
    if as_json:
        cli.print_json({"config": config, "config_sha256": runner.config_sha256, "inputs": rows})
    else:
        for name, role in config.pop("roles").items():
            model = role["model"] if role["provider"]["network"] else None
            cli.say_row(name, " ".join(filter(None, [role["executor"], model, role["base_url"]])))
        config |= config.pop("limits") | {"policy": config["policy"] and "given"}
        cli.say_row(
            "settings", ", ".join(f"{k}={v}" for k, v in config.items() if v not in (None, []))
        )
        for row in rows:
            words = " ".join(reason["message"] for reason in row["reasons"])
            words = words or f"{row['parts']:,} part(s), at least {row['least_calls']:,} calls"
            label, colour = ("would run", "green") if row["admitted"] else ("would fail", "red")
            cli.say_row(label, f"{row['source']}: {words}", colour)
    return cli.Exit.OK if all(row["admitted"] for row in rows) else cli.Exit.REFUSED
