"""`aif batch`."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from decimal import Decimal, InvalidOperation
from functools import partial
from importlib import import_module
from itertools import chain
from pathlib import Path
from typing import Any

import click

import agentintentframe as aif

from ._artifacts import artifact_option, read_artifacts
from ._batches.batch import Batch, Engine
from ._batches.edits import Edits
from ._batches.forecast import forecast_of, show_forecast
from ._batches.history import History
from ._batches.items import can_reread, read_items
from ._batches.output import Output
from ._batches.tally import Tally
from ._batches.template import Template
from ._context import context_option
from ._documents import load_as
from ._errors import Exit, Misuse
from ._journal import NoJournal, journal_option, open_journal
from ._options import RuntimeOptions, given_once, runtime_options
from ._output import json_option, note_row, print_json
from ._runtime import build_runtime, describe_executor, stand_in_keys
from ._user_code import user_code


def _amount(ctx: click.Context, flag: click.Parameter, values: tuple[str, ...]) -> Decimal | None:
    if (text := given_once(ctx, flag, values)) is None:
        return None
    with suppress(InvalidOperation):
        if 0 <= (usd := Decimal(text.strip().removeprefix("$"))) <= 10**6:
            return usd
    raise Misuse(f"--budget {text!r} is not an amount up to a million dollars. Write it like 2.50.")


@click.command()
@click.argument("path", metavar="FRAME")
@click.argument("source", metavar="ITEMS")
@click.option(
    "--out",
    metavar="FILE",
    multiple=True,
    callback=given_once,
    help="The JSON Lines file that gets a row for each item. Required, except in a dry run.",
)
@click.option(
    "--concurrency",
    metavar="N",
    type=click.IntRange(1, 1000),
    default=8,
    help="How many items run at once. The default is 8.",
)
@click.option(
    "--budget",
    metavar="USD",
    multiple=True,
    callback=_amount,
    help="The most that the batch may spend, over all its re-runs. It can be raised.",
)
@click.option("--dry-run", is_flag=True, help="Forecast the cost. It needs no key.")
@click.option(
    "--retry-failed", is_flag=True, help="Also retry what would only fail again unchanged."
)
@click.option(
    "--redo",
    metavar="ID",
    multiple=True,
    help="Run this changed item, though its side effects may be repeated. Repeatable.",
)
@click.option("--redo-all", is_flag=True, help="The same, for every item that would be held.")
@click.option("--queue", is_flag=True, help="Leave the work to aif worker, on any machines.")
@artifact_option
@runtime_options
@context_option
@journal_option
@json_option
def batch(
    path: str,
    source: str,
    out: str | None,
    concurrency: int,
    budget: Decimal | None,
    dry_run: bool,
    retry_failed: bool,
    redo: tuple[str, ...],
    redo_all: bool,
    queue: bool,
    artifacts: tuple[str, ...],
    options: RuntimeOptions,
    context: dict[str, Any] | None,
    journal_url: str | None,
    as_json: bool,
) -> Exit:
    """Run a frame once for each item in a JSON Lines file, a CSV file or a folder. An item's id
    goes to its row, a field named like an artifact fills it, and the rest become inputs. The same
    command again goes on where it stopped, and pays for nothing twice.

    \b
    Examples:
      aif batch frame.yaml reports/ --out summaries.jsonl
      aif batch frame.yaml items.csv --out out.jsonl --budget 400 --concurrency 64 \\
        --executor openai --model gpt-4o-mini
    """
    _require_place(out, source, dry_run)
    frame = load_as("frame", path, aif.RequestFrame.from_dict)
    workers = _workers() if queue else None
    with user_code(), ExitStack() as stack:
        if dry_run or queue:
            stack.enter_context(stand_in_keys())
        runtime = build_runtime(options)
        if budget is not None and runtime.options["budget"] is not None:
            raise Misuse("The app has a budget, which --budget would lift. Leave one of them out.")
        template = Template(frame, runtime, read_artifacts(artifacts, frame), context, retry_failed)
        output = stack.enter_context(closing(Output(out, template.work, retry_failed)))
        history = History(output, template)
        total, entries = None, read_items(source)
        # A wrong path, or a pipe of something else, must raise before any row is dropped.
        if (first := next(entries, None)) is None:
            raise Misuse(f"{source} has no items. Check the path, and that it was saved in full.")
        entries = chain([first], entries)
        if can_reread(source):
            total = sum(1 for _ in read_items(source))
            history.require_related(read_items(source), source)
        with suppress(NoJournal):
            journal = stack.enter_context(open_journal(journal_url, runtime, create=not dry_run))
            runtime = runtime.replace(journal=journal)
        if not dry_run:
            output.open()
        history.load(runtime.journal)
        if redo and not history.has_past:
            raise Misuse(f"--redo: nothing has been run for {out} yet. Check --out and --journal.")
        runtime, spent = _on_budget(runtime, output, history, budget)
        tally = Tally(total, spent())
        edits = Edits(frame, runtime, output, history, tally, None if redo_all else redo, dry_run)
        work = Batch(entries, template, runtime, output, history, edits, tally)
        if dry_run:
            forecast = forecast_of(work)
        else:
            note_row("executor", describe_executor(runtime.executor, options.executor))
            engine: Engine = partial(runtime.map, concurrency=concurrency)
            if workers is not None:
                engine = workers.queue_engine(work, concurrency)
            with _stopping_gently(tally), tally.shown():
                work.run(engine)
            if runtime.journal.durable or runtime.options["budget"] is not None:
                with suppress(aif.JournalError):  # the rows' own sum stands
                    tally.spent_usd = spent()
    if dry_run:
        print_json(forecast) if as_json else show_forecast(forecast)
        return Exit.REFUSED if any(forecast[n] for n in ("refused", "invalid", "held")) else Exit.OK
    own = runtime.options["budget"]
    limit = float(budget) if budget is not None else own and float(own.usd)
    if as_json:
        print_json({"batch": output.batch, "out": out, **tally.summary(), "budget_usd": limit})
    else:
        tally.show_summary(str(out), limit)
    return tally.exit_status()


def _require_place(out: str | None, source: str, dry_run: bool) -> None:
    if out is None:
        if not dry_run:
            raise Misuse("A batch needs a file for its rows. Add --out FILE.")
    elif out == "-":
        raise Misuse("--out must be a file, since a re-run reads it. Name one, such as out.jsonl.")
    elif Path(out).resolve().is_relative_to(Path(source).resolve()):
        raise Misuse(f"--out {out} would be read as input. Put it outside {source}.")


def _workers() -> Any:
    try:
        return import_module("agentintentframe_workers")
    except ModuleNotFoundError as error:
        if error.name != "agentintentframe_workers":
            raise
        raise Misuse(
            '--queue needs the workers plugin. Run: pip install "agentintentframe[workers]"'
        ) from None


def _on_budget(
    runtime: aif.FrameRuntime, output: Output, history: History, usd: Decimal | None
) -> tuple[aif.FrameRuntime, Callable[[], float]]:
    """The runtime on the batch's budget, and a way to read all that the batch has spent.

    The budget knows nothing of what was spent with no `--budget`, which the runs do, or on another
    journal, which the rows do. That much is taken off the limit.
    """
    journal, name, own = runtime.journal, f"batch-{output.batch}", runtime.options["budget"]
    if own is not None:
        return runtime, lambda: journal.spent_usd(own.name)

    recorded, elsewhere = history.spent_usd(), history.spent_elsewhere_usd()
    if usd is None:
        return runtime, lambda: history.spent_usd() + elsewhere
    unbooked = round(max(0.0, recorded + elsewhere - journal.spent_usd(name)), 12)
    budget = aif.Budget(name, max(Decimal(0), usd - Decimal(str(unbooked))))
    return runtime.replace(budget=budget), lambda: journal.spent_usd(name) + unbooked


@contextmanager
def _stopping_gently(tally: Tally) -> Iterator[None]:
    """Calls under way are paid for, so the first signal waits for them. The second is a kill."""

    def stop(number: int, frame: object) -> None:
        if tally.interrupted:
            os._exit(Exit.INTERRUPTED)
        tally.interrupted, tally.stopped = True, "It was interrupted."
        with suppress(OSError):  # not through sys.stderr, which this may have cut into
            os.write(2, b"\nFinishing the items under way. Press Ctrl-C again to stop now.\n")

    is_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if is_main else ()
    before = {number: signal.signal(number, stop) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
