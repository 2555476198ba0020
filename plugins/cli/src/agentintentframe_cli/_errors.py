"""How a command ends, and how an exception is put into words."""

import os
import re
from enum import IntEnum
from pathlib import Path
from traceback import walk_tb

import click

_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSWORD")
_URL_PASSWORD = re.compile(
    r"(://?[^\s:/]{0,200}:)(?:[^\n@/]{0,200}|\S{0,1000})@(?![^\s@]{0,1000}@)"
)
_PASSWORD_SETTING = re.compile(
    r"([?&]password=)[^\s&]+|(password\s*=\s*)(?:'(?:\\.|[^'\\])*'|(?:\\.|\S)+)", re.IGNORECASE
)
_SHORTEST_SECRET = 8  # anything shorter is a setting, and replacing it would garble the text
_MOST_CHARS = 2000


class Exit(IntEnum):
    """Exit statuses. A command returns one; returning nothing is success."""

    OK = 0
    REFUSED = 1
    MISUSE = 2
    PENDING = 3
    INTERRUPTED = 130
    PIPE_CLOSED = 141


class Misuse(click.ClickException):
    """The command cannot start as asked. The message gives the cause and the remedy."""

    exit_code = Exit.MISUSE


def without_keys(text: str) -> str:
    """Foreign text, less the value of every environment variable that is named like a secret."""
    for name, value in os.environ.items():
        if _SECRET_NAME.search(name.upper()) and len(value.strip()) >= _SHORTEST_SECRET:
            text = text.replace(value.strip(), "[key]")
    return without_passwords(text)


def without_passwords(text: str) -> str:
    """The text, with the password of any URL in it starred."""
    return _PASSWORD_SETTING.sub(r"\1\2***", _URL_PASSWORD.sub(r"\1***@", text))


def described(error: BaseException, module: str | None = None) -> str:
    """The type, the text and, in place of a traceback, the last line reached (in `module`)."""
    places = [
        f", at {Path(frame.f_code.co_filename).name} line {line}"
        for frame, line in walk_tb(error.__traceback__)
        if module in (None, frame.f_globals.get("__name__"))
    ]
    text = without_keys(str(error))[:_MOST_CHARS].rstrip(".")
    return f"{type(error).__name__}: {text}".removesuffix(": ") + "".join(places[-1:])
