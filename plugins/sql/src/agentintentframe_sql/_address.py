"""From a path, a URL or a libpq string to its database. Only that database's driver is imported.

A mistyped address may have its password in any part. So none becomes a file's name, none reaches
the driver, whose errors quote the parts, and no message here quotes one.
"""

import os
import re
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import sqlalchemy as sa

import agentintentframe as aif

from ._database import Database

_FORMS = (
    "A journal is a file's path, sqlite:///FILE, postgresql://USER:PASSWORD@HOST/DATABASE, "
    'or "host=HOST dbname=DATABASE user=USER password=PASSWORD".'
)
_POSTGRESQL = ("postgres", "postgresql", "postgresql+psycopg")
_SCHEME = r"(?:postgres\w*|pg|psql|sqlite3?|mysql|mariadb|mssql|oracle|jdbc|odbc)(?:\+\w+)?"
_PASSWORD = re.compile(r"(?<![a-z])(?:ssl|pg)?(?:password|passwd|pwd)\W?\s*[=:]", re.IGNORECASE)
_NOT_A_PATH = re.compile(
    rf"""(?:^|[/\s"'=]){_SCHEME}: | ^\W*{_SCHEME}[;/]/ | :// | ^file:
    | :[^/\\:]*@ | ^[^/\\:]{{2,}}:[^@]*@      # USER:PASSWORD@
    | ^[a-z0-9_.@-]{{2,}}:\d{{4,5}}(?:/|$)    # HOST:PORT
    | ^\W*[\w ]+=[^=]*[\s;,&]\w+\s*=          # settings
    | ^\$\{{?\w+\}}?$                         # a variable that no shell has expanded
    """,
    re.IGNORECASE | re.VERBOSE,
)
_SETTING = re.compile(r"\s*([a-z_]+)\s*=")
_USUAL_KEYWORDS = ("dbname", "host", "hostaddr", "password", "port", "service", "sslmode", "user")
_PATH_WITH_A_KEY = re.compile(r"\w+=[^\s/]+(?:/\S+|\.db|\.sqlite3?)")  # as user=ada/runs.db


def database_at(url: str | os.PathLike[str], create: bool, wait_seconds: float) -> Database:
    place = _place_of(url)
    if isinstance(place, Path):
        from ._sqlite import Sqlite

        return Sqlite(place, create, wait_seconds)
    from ._postgresql import Postgresql

    return Postgresql(place, wait_seconds)


def journal_file(url: str | os.PathLike[str]) -> Path | None:
    """The file that `SqlJournal(url)` would open, or `None` for PostgreSQL.

    Nothing is opened. Raises `ConfigError` for an address that is mistyped.
    """
    place = _place_of(url)
    return place if isinstance(place, Path) else None


def _place_of(url: str | os.PathLike[str]) -> Path | sa.URL:
    text = os.fspath(url) if isinstance(url, str | os.PathLike) else None
    if not isinstance(text, str) or "\0" in text:
        raise aif.ConfigError(_FORMS)
    if _is_libpq(text):
        _require_no_file(text)
        return _checked(_from_libpq(text))
    if "://" not in text:
        return _file(text)
    address = None
    with suppress(sa.exc.ArgumentError, ValueError):
        address = sa.make_url(text)
    if address and address.drivername == "sqlite" and not address.host:
        return _file(address.database or "")
    if address and address.drivername in _POSTGRESQL:
        return _checked(None if _is_ambiguous(text, address) else address)
    raise _mistyped()


def _file(path: str) -> Path:
    if not path.strip() or path == ":memory:":
        raise aif.ConfigError(_FORMS)
    if _PASSWORD.search(path) or _NOT_A_PATH.search(path):
        _require_no_file(path)
        raise _mistyped()
    # Absolute, so that a later change of directory cannot start a second journal.
    return Path(os.path.expanduser(path)).absolute()  # noqa: PTH111 - Path's may raise


def _require_no_file(text: str) -> None:
    """An earlier release took any such address for a path, and its runs must not be passed over."""
    if os.path.isfile(text):  # noqa: PTH113 - Path's may raise
        raise aif.ConfigError(
            "The journal's address reads as a database's, yet there is a file of that name. If it "
            "holds your runs, rename it and give its new path. Otherwise delete it."
        )


def _is_libpq(text: str) -> bool:
    first = _SETTING.match(text)
    if not first or _PATH_WITH_A_KEY.fullmatch(text):
        return False
    return first[1] in (_libpq_keywords() if find_spec("psycopg") else _USUAL_KEYWORDS)


def _require_driver() -> None:
    if find_spec("psycopg") is None:
        raise aif.ConfigError(
            "A journal on PostgreSQL needs its driver. Run: "
            'pip install "agentintentframe[postgresql]" (in a clone: pip install ".[postgresql]")'
        )


def _libpq_keywords() -> set[str]:
    _require_driver()
    from psycopg.pq import Conninfo

    return {option.keyword.decode() for option in Conninfo.get_defaults()}


def _from_libpq(text: str) -> sa.URL | None:
    _require_driver()
    import psycopg

    with suppress(psycopg.Error, ValueError):
        settings: dict[str, Any] = psycopg.conninfo.conninfo_to_dict(text)
        # A socket's folder, or a list of hosts, has no place in a URL but its query.
        is_one_host = bool(settings.get("host")) and not re.search("[/,@]", settings["host"])
        host = settings.pop("host") if is_one_host else None
        port = int(settings.pop("port")) if is_one_host and settings.get("port") else None
        user, database = settings.pop("user", None), settings.pop("dbname", None)
        return sa.URL.create("postgresql", user, None, host, port, database, settings)
    return None


def _is_ambiguous(text: str, address: sa.URL) -> bool:
    """Whether a bare @, ? or & has moved a piece of the password to another part."""
    rest = text.partition("://")[2]
    if address.password is not None:
        own, _, rest = rest.partition(":")[2].partition("@")
        if re.search(r"\?\w+=", own):
            return True
    elif address.username is not None:
        rest = rest.partition("@")[2]
    place, _, query = rest.partition("?")
    return "@" in place or any("=" not in pair for pair in query.split("&") if pair)


def _checked(address: sa.URL | None) -> sa.URL:
    """With the password in the one part that SQLAlchemy hides."""
    if address is None:
        raise _mistyped()
    query = dict(address.normalized_query)
    passwords = query.pop("password", ())
    shown = [address.username, address.host, address.database]
    shown += [value for name, values in query.items() if name != "sslpassword" for value in values]
    if query.keys() - _libpq_keywords() - {"plugin", "prepare_threshold"} or any(
        _PASSWORD.search(part) or "://" in part for part in shown if part
    ):
        raise _mistyped()
    if not passwords:
        return address
    address = address.set(username=address.username or "", password=passwords[-1])
    return address.difference_update_query(["password"])


def _mistyped() -> aif.ConfigError:
    return aif.ConfigError(
        f"The journal's address looks mistyped. {_FORMS} In a URL's password, write @ as %40, "
        "? as %3F and & as %26; in the last form, put single quotes around one with a space."
    )
