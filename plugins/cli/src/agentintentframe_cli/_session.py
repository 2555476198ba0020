"""What `aif run` and `aif resume` share: take a run as far as it goes, and report on it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import click

import agentintentframe as aif

from ._artifacts import layered
from ._asking import ask_until_settled, has_terminal
from ._ending import is_resumable, show_ending, show_errors, show_prospects
from ._errors import Exit
from ._evidence import evidence_in
from ._journal import open_journal
from ._next import NextCommands, awaited, show_next
from ._options import RuntimeOptions
from ._output import note, note_row, print_json, say
from ._progress import Progress
from ._user_code import user_code
from ._visibility import printable

_STATUSES = {"fulfilled": Exit.OK, "refused": Exit.REFUSED, "pending": Exit.PENDING}
_IF_UNRECORDED = "If the journal has no such run, no call was made: run the frame again."

approve_option = click.option(
    "--approve", is_flag=True, help="Ask on the terminal when a person must approve."
)
show_error_option = click.option(
    "--show-error",
    is_flag=True,
    help="Show a provider's or a tool's own error text, which may quote what it was sent.",
)


@dataclass
class RunSession:
    """One process's part in a run. `base` is the app with the flags, on the chosen journal."""

    base: aif.FrameRuntime
    commands: NextCommands
    executor_name: str | None

    def run_and_report(
        self,
        go: Callable[[aif.FrameRuntime], aif.Outcome],
        files: Mapping[str, bytes],
        unsupplied: Sequence[str],
        *,
        approve: bool,
        show_error: bool,
        out: str | None,
        as_json: bool,
    ) -> Exit:
        progress, durable = Progress(self.base, self.executor_name), self.base.journal.durable
        with evidence_in(out, self.base.journal) as keep:
            try:
                with user_code():
                    runtime = self.base.replace(
                        artifacts=layered(files, self.base.options["artifacts"]),
                        telemetry=progress,
                        approver=None if approve else self.base.options["approver"],
                    )
                    outcome = go(runtime)
                    if approve and has_terminal():
                        outcome = ask_until_settled(runtime, outcome)
                    outcome = printable(runtime.journal, outcome)
                    show_ending(self.base, outcome, unsupplied)
                    show_errors(runtime, outcome, show_error)
            except BaseException as error:
                if isinstance(error, KeyboardInterrupt) and progress.run_id:
                    keep(progress.run_id)
                if durable and progress.run_id:
                    note_row("stopped", "What is on record will not be repeated.", "yellow")
                    show_next([self.commands.resume(progress.run_id)])
                    if isinstance(error, aif.JournalError):
                        note_row("note", _IF_UNRECORDED)
                raise
            try:
                keep(outcome.run_id)
            finally:  # an answer that was paid for is shown, even on a full disk
                self._report(outcome, approve, as_json)
        return _STATUSES[outcome.status]

    def _report(self, outcome: aif.Outcome, approve: bool, as_json: bool) -> None:
        durable = self.base.journal.durable
        document: dict[str, Any] = outcome.to_dict() if as_json else {}
        if isinstance(outcome, aif.PendingFrame):
            show_prospects(outcome, durable, approve)
        if durable and (outcome.status == "pending" or is_resumable(outcome)):
            document["next"] = self.commands.after(outcome.run_id, awaited(outcome))
            show_next(document["next"])
            if "JOURNAL_ERROR" in outcome.codes:
                note_row("note", _IF_UNRECORDED)
        if as_json:
            print_json(document)
        elif isinstance(outcome, aif.ResultFrame):
            note()
            say(outcome.answer.rstrip("\n"))


@contextmanager
def open_session(
    app: aif.FrameRuntime, options: RuntimeOptions, url: str | None, create: bool
) -> Iterator[RunSession]:
    with open_journal(url, app, create=create) as journal:
        commands = NextCommands.on(url, options, app.journal.durable)
        yield RunSession(app.replace(journal=journal), commands, options.executor)
