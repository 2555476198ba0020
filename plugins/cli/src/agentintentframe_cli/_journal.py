"""Choose a journal and open it. Nothing heavy is imported until one is needed."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from ._collector import importing
from ._errors import Misuse
from ._options import single_option
from ._user_code import user_code

if TYPE_CHECKING:
    import agentintentframe as aif

_MEMORY = "memory"

journal_option = single_option(
    "--journal",
    "journal_url",
    metavar="URL",
    help="A file, sqlite:///FILE, postgresql://..., or memory for none. The default is the app's "
    "durable journal, else $AIF_JOURNAL, else one in your data folder.",
)
app_option = single_option(
    "--app",
    metavar="MODULE:ATTRIBUTE",
    help="Your own FrameRuntime, for its durable journal and its checks.",
)


class NoJournal(Misuse):
    """The file that the user named is not there."""


@contextmanager
def open_journal(
    url: str | None = None, app: aif.FrameRuntime | str | None = None, *, create: bool = False
) -> Iterator[aif.Journal]:
    """The journal at `url`, else the app's durable one, else $AIF_JOURNAL's, else the user's.

    `app` is a runtime or its MODULE:ATTRIBUTE. Without `create`, the user's journal is empty if it
    is absent, and any other is an error. Raises `Misuse` or `aif.JournalError`.
    """
    import agentintentframe as aif

    from ._app import load_app

    if isinstance(app, str):
        with user_code():
            app = load_app(app)
    if app is not None and app.journal.durable and url is None:
        yield app.journal
        return
    named = url or os.environ.get("AIF_JOURNAL", "").strip()
    address = named or _default_path()
    if named == _MEMORY or (not named and not create and _is_absent(Path(address))):
        yield app.journal if app is not None and not app.journal.durable else aif.MemoryJournal()
        return
    with importing():
        from agentintentframe_sql import SqlJournal, journal_file

    try:
        file = journal_file(address)
    except aif.ConfigError as error:
        raise Misuse(str(error)) from None
    if not create and _is_absent(file):
        source = "--journal" if url else "AIF_JOURNAL"
        shown = file if "://" in named else address  # a URL's other parts may hold a password
        raise NoJournal(f"There is no journal at {shown}. Check {source}, or run a frame first.")
    try:
        journal = SqlJournal(address, signing_key=signing_key(), create=create)
    except aif.JournalError as error:
        other = " Or choose another with --journal; --journal memory keeps none." if create else ""
        raise aif.JournalError(f"{error}{other}") from None
    with journal:
        yield journal


def _default_path() -> Path:
    from platformdirs import user_data_path

    return user_data_path("agentintentframe", appauthor=False) / "journal.db"


def _is_absent(file: Path | None) -> bool:
    try:
        if file is not None:
            file.stat()
    except OSError as error:  # any other fault is the journal's to report
        return isinstance(error, FileNotFoundError)
    return False


def signing_key() -> bytes | None:
    """$AIF_SIGNING_KEY, if set. An empty one is a secret that failed to arrive, and is misuse."""
    if (key := os.environ.get("AIF_SIGNING_KEY")) is None:
        return None
    if len(os.fsencode(key)) < 16:
        raise Misuse("AIF_SIGNING_KEY needs at least 16 random characters. Set it, or unset it.")
    return os.fsencode(key)
