"""The `aif` command, and what a plugin needs to add a subcommand to it."""

from collections.abc import Sequence
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._context import context_option
    from ._documents import load_policy
    from ._errors import Exit, Misuse
    from ._hooks import hookimpl
    from ._journal import journal_option, open_journal, signing_key
    from ._listening import listen
    from ._options import RuntimeOptions, runtime_options, single_option
    from ._output import json_option, note, note_row, print_json, say, say_row
    from ._runtime import build_runtime, stand_in_keys
    from ._user_code import user_code
else:
    # A plugin's entry module must get `hookimpl` without the core.
    _LATE = {
        "context_option": "_context",
        "load_policy": "_documents",
        **dict.fromkeys(("Exit", "Misuse"), "_errors"),
        "hookimpl": "_hooks",
        **dict.fromkeys(("journal_option", "open_journal", "signing_key"), "_journal"),
        "listen": "_listening",
        **dict.fromkeys(("RuntimeOptions", "runtime_options", "single_option"), "_options"),
        **dict.fromkeys(("json_option", "print_json"), "_output"),
        **dict.fromkeys(("note", "note_row", "say", "say_row"), "_output"),
        **dict.fromkeys(("build_runtime", "stand_in_keys"), "_runtime"),
        "user_code": "_user_code",
    }

    def __getattr__(name):
        if name not in _LATE:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f".{_LATE[name]}", __name__), name)


__all__ = [
    "Exit",
    "Misuse",
    "RuntimeOptions",
    "build_runtime",
    "context_option",
    "hookimpl",
    "journal_option",
    "json_option",
    "listen",
    "load_policy",
    "main",
    "note",
    "note_row",
    "open_journal",
    "print_json",
    "runtime_options",
    "say",
    "say_row",
    "signing_key",
    "single_option",
    "stand_in_keys",
    "user_code",
]


def main(args: Sequence[str] | None = None) -> int:
    """Run `aif` with these arguments, or the process's own, and return its exit status."""
    try:
        from ._main import run_command

        return run_command(args)
    except KeyboardInterrupt:  # while still importing, or while an error was being reported
        return 130


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
