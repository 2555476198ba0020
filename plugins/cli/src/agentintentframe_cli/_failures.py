"""The one place where a failure becomes words and an exit status."""

import sys

import click

from ._errors import Exit, described, without_keys
from ._remedies import in_cli_terms
from ._suggestions import with_remedy


def explained(error: BaseException) -> tuple[str, int]:
    if isinstance(error, click.Abort | KeyboardInterrupt):
        return "Interrupted.", Exit.INTERRUPTED
    if isinstance(error, click.ClickException):
        message = without_keys(error.format_message())
        if isinstance(error, click.UsageError) and error.ctx and not message.startswith("Usage:"):
            message = with_remedy(message, error, error.ctx)
        return message, error.exit_code
    core = sys.modules.get("agentintentframe")  # if it was never imported, it raised nothing
    if core is not None and isinstance(error, core.ConfigError | core.RunStateError):
        return in_cli_terms(without_keys(str(error))), Exit.MISUSE
    if core is not None and isinstance(error, core.JournalError):
        return without_keys(str(error)), Exit.REFUSED
    if isinstance(error, OSError) and error.strerror:
        words = f"{error.filename or 'The system says'}: {error.strerror}."
        return without_keys(words), Exit.REFUSED
    return f"Unexpected {described(error)}. Report this to that file's authors.", Exit.REFUSED
