"""What a person most likely meant, by a command line that cannot be run."""

import os
from collections.abc import Iterable

import click

from ._wording import nearest

_EXTRAS = {
    "accept": "pipeline",
    "conformance": "conformance",
    "mcp": "mcp",
    "pipeline": "pipeline",
    "serve": "server",
    "token": "server",
    "worker": "workers",
}
_COMMANDS = {
    "approve": "aif approvals approve ID",
    "help": "aif --help, or aif COMMAND --help",
    "list": "aif runs",
    "reject": "aif approvals reject ID",
    "resolve": "aif approvals resolve ID",
    "show": "aif runs show RUN",
    "validate": "aif check FILE",
    "version": "aif --version",
}
_FLAGS = {
    ("aif", "--json"): "--json goes after the command, as in: aif runs --json",
    ("aif run", "--dry-run"): "For a dry run, write check in place of run.",
}


def to_install(extra: str) -> str:
    return f'Run: pip install "agentintentframe[{extra}]" (in a clone: pip install ".[{extra}]")'


def unknown_command(name: str, known: Iterable[str]) -> str:
    if name in _EXTRAS:
        return f"The command {name!r} is not installed. {to_install(_EXTRAS[name])}"
    if name in _COMMANDS:
        return f"Unknown command {name!r}. Use: {_COMMANDS[name]}"
    if os.path.isfile(name):  # noqa: PTH113 - pathlib's raises for a name that is too long
        return f"{name} is a file, and a command comes first, as in: aif run FRAME"
    return f"Unknown command {name!r}. {nearest(name, known)}"


def with_remedy(message: str, error: click.UsageError, ctx: click.Context) -> str:
    """click's own message, and what to do about it."""
    path, command = ctx.command_path, ctx.command
    if isinstance(error, click.NoSuchOption) and (words := _FLAGS.get((path, error.option_name))):
        return words
    if not message.endswith((".", "?", "?)")):
        message += "."
    if isinstance(command, click.Group) and message.startswith("No such command"):
        message += f" Use {' or '.join(f'{path} {name}' for name in command.commands)}."
    elif "extra argument" in message and any("--artifact" in p.opts for p in command.params):
        message += " Give a document as --artifact ID=PATH, and a policy as --policy FILE."
    return f"{message} See: {path} --help"
