"""Everything that is printed. Results go to stdout; progress and errors go to stderr.

Text is made safe here and coloured only afterwards, so no caller can pass on an escape sequence.
"""

import json
import os
import re
import shutil
import sys
import textwrap
from contextlib import suppress
from typing import Any, TextIO

import click

from ._errors import Exit

json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print one JSON document on stdout."
)

ACTION_COLOURS = {"allow": "green", "ask": "yellow", "deny": "red"}
STATUS_COLOURS = {
    "fulfilled": "green",
    "refused": "red",
    "pending": "yellow",
    "interrupted": "yellow",
    "queued": "cyan",
    "running": "cyan",
    "observed": "cyan",
}

# Controls other than tab and newline, line separators, bidi overrides and lone surrogates.
_ACTIVE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_LABEL_WIDTH = 11
_LONGEST_WRAPPED = 5000  # textwrap is quadratic in the length of one word


def printable(text: str) -> str:
    """The text, with whatever a terminal would act on written as a visible escape."""
    return _ACTIVE.sub(lambda found: _escaped(found[0]), text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    """Stricter: no line break or invisible character, so a value cannot pose as another row."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else _escaped(char) for char in text)


def _escaped(char: str) -> str:
    return char.encode("unicode_escape").decode()


def say(text: str = "") -> None:
    """Print a result for a person, on stdout."""
    write(sys.stdout, printable(text) + "\n")


def note(text: str = "") -> None:
    """Print progress or a remark, on stderr."""
    write(sys.stderr, printable(text) + "\n")


def note_error(message: str) -> None:
    """Its later lines are indented, so that a name with a line break cannot pose as a row."""
    note("Error: " + message.replace("\n", "\n       "))


def print_json(document: Any) -> None:
    """Print the command's one JSON document. It is ASCII, and so exact in any locale."""
    write(sys.stdout, json.dumps(document, indent=2, allow_nan=False) + "\n")


def say_row(label: str, text: str, colour: str | None = None, wrap: bool = True) -> None:
    """Print a labelled row of a result, on stdout."""
    write_row(sys.stdout, label, text, colour, wrap)


def note_row(label: str, text: str, colour: str | None = None, wrap: bool = True) -> None:
    """Print a labelled row of progress or remarks, on stderr."""
    write_row(sys.stderr, label, text, colour, wrap)


def write_row(
    stream: TextIO | None, label: str, text: str, colour: str | None = None, wrap: bool = True
) -> None:
    """A label in a column of its own, and beside it text that a terminal gets wrapped."""
    label, lines = one_line(label).ljust(_LABEL_WIDTH - 1), [one_line(text)]
    if stream is not None and stream.isatty():
        if wrap and len(text) <= _LONGEST_WRAPPED:
            width = max(30, _columns(stream) - _LABEL_WIDTH)
            lines = textwrap.wrap(lines[0], width, break_long_words=False, break_on_hyphens=False)
        if not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb":
            label = click.style(label, fg=colour, bold=bool(colour), dim=not colour)
    write(stream, f"{label} " + ("\n" + " " * _LABEL_WIDTH).join(lines) + "\n")


def _columns(stream: TextIO) -> int:
    with suppress(OSError, ValueError):
        if columns := os.get_terminal_size(stream.fileno()).columns:
            return columns
    return shutil.get_terminal_size().columns


def write(stream: TextIO | None, safe_text: str) -> None:
    """Losing stderr never stops a run that is spending money. Losing stdout ends the command."""
    if stream is None:
        return
    encoding = stream.encoding or "utf-8"
    try:
        stream.write(safe_text.encode(encoding, "backslashreplace").decode(encoding))
        stream.flush()
    except OSError as error:
        discard(stream)
        if stream is sys.stderr:
            return
        if isinstance(error, BrokenPipeError):
            raise click.exceptions.Exit(Exit.PIPE_CLOSED) from None
        raise click.ClickException(f"The output cannot be written: {error.strerror}.") from None


def discard(stream: TextIO) -> None:
    """Python flushes once more as it exits, and would report the same fault with a traceback."""
    with suppress(OSError, ValueError), open(os.devnull, "wb") as nowhere:  # noqa: PTH123
        os.dup2(nowhere.fileno(), stream.fileno())
