"""Ask the person at the terminal. A pipe is not a person, and is never read."""

import getpass
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TextIO

import click

import agentintentframe as aif

from ._options import given_once
from ._output import note_row, write, write_row
from ._wording import literal


def has_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def ask_until_settled(runtime: aif.FrameRuntime, outcome: aif.Outcome) -> aif.Outcome:
    """Put each question, resume, and go on until the run ends or waits for something else."""
    while isinstance(outcome, aif.PendingFrame) and outcome.approvals:
        for approval in outcome.approvals:
            answer = runtime.approve if _agrees(approval) else runtime.reject
            try:
                answer(approval.id, by=login_name())
            except aif.RunStateError:
                note_row("too late", "The question expired, or was answered elsewhere.", "red")
        outcome = runtime.resume(outcome.run_id)
    return outcome


def show_approval(stream: TextIO, approval: aif.Approval) -> None:
    """Nothing is shortened or re-spaced: the person answers for exactly what is shown."""
    if approval.tool is None:
        write_row(stream, "review", "the whole frame", "yellow")
        for key, value in approval.args.items():
            if value and key not in ("version", "trace_id"):
                write_row(stream, "", f"{key}: {literal(value)}", wrap=False)
    else:
        write_row(stream, "call", f"{approval.tool} {literal(approval.args)}", "yellow", False)
        write_row(
            stream, "facts", literal(approval.facts) if approval.facts else "none", wrap=False
        )
    for rule_id, reason in zip(approval.rule_ids, approval.reasons, strict=False):
        write_row(stream, "rule", rule_id if reason == rule_id else f"{rule_id}: {reason}")


def _agrees(approval: aif.Approval) -> bool:
    with _screen() as screen:
        write(screen, "\n")
        show_approval(screen, approval)
        while True:
            write(screen, "Approve? [y/N] ")
            line = sys.stdin.buffer.readline()
            answer = line.strip().lower()
            if answer in (b"y", b"yes", b"n", b"no", b""):
                write(screen, "\n" if line else "\n\n")
                return answer.startswith(b"y")


@contextmanager
def _screen() -> Iterator[TextIO]:
    """The question must be seen, even if stderr goes to a file."""
    if sys.stderr is not None and sys.stderr.isatty():
        yield sys.stderr
        return
    name = "CONOUT$" if sys.platform == "win32" else os.ttyname(sys.stdin.fileno())
    with open(name, "w", encoding=sys.stdin.encoding) as screen:  # noqa: PTH123
        yield screen


def by_option(command: Callable[..., Any]) -> Callable[..., Any]:
    return click.option(
        "--by",
        metavar="NAME",
        multiple=True,
        callback=lambda *given: given_once(*given) or login_name(),
        help="Who goes on record. The default is your login name.",
    )(command)


def login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return f"uid {os.getuid()}"
