"""The tables, and the steps that bring an older database up to them."""

from collections.abc import Callable

import sqlalchemy as sa

import agentintentframe as aif

metadata = sa.MetaData()


def _table(name: str, keys: int = 1, /, **columns: type[sa.types.TypeEngine]) -> sa.Table:  # type: ignore[type-arg]
    """The first `keys` columns are the primary key."""
    return sa.Table(
        f"aif_{name}",
        metadata,
        *(
            sa.Column(column, kind, primary_key=place < keys, autoincrement=False)
            for place, (column, kind) in enumerate(columns.items())
        ),
    )


Text, Int, Big, Time, Flag = sa.Text, sa.Integer, sa.BigInteger, sa.Double, sa.Boolean

schema = _table("schema", version=Int)
# One row for each process that is writing. Its lease covers all that names it as `owner`.
owners = _table("owners", id=Text, expires_at=Time)
# A nested run has a row of its own, but is owned through its `root`. `tenure` is new each time that
# a run is taken. The columns from `trace_id` to `cost_picos` repeat the events, for listing.
runs = _table(
    "runs",
    id=Text,
    root=Text,
    owner=Text,
    tenure=Text,
    trace_id=Text,
    intent_type=Text,
    capability=Text,
    chosen=Flag,
    identity=Text,
    parent=Text,
    status=Text,
    codes=Text,
    started_at=Time,
    updated_at=Time,
    model_calls=Int,
    cost_picos=Big,
    length=Int,
    head=Text,
    signature=Text,
)
events = _table(
    "events", 2, run_id=Text, seq=Int, at=Time, kind=Text, data=Text, digest=Text, hash=Text
)
# Erasure empties `salt` and `body`.
contents = _table("contents", 2, run_id=Text, seq=Int, salt=Text, body=Text)
# Policies and lists of versions, stored once under their hash.
documents = _table("documents", digest=Text, body=Text)
# Side effects that have begun and are not settled and, with no owner, those that failed.
effects = _table("effects", id=Text, root=Text, guard=Text, owner=Text, unknown=Flag)
locks = _table("locks", name=Text, holder=Text, owner=Text)
# `ceiling` is the limit that the latest call was held to. It is shown, and decides nothing.
budgets = _table("budgets", name=Text, spent=Big, held=Big, ceiling=Big)
holds = _table("holds", id=Text, budget=Text, amount=Big, owner=Text)

sa.Index("aif_runs_by_root", runs.c.root)
sa.Index("aif_runs_by_time", runs.c.started_at, runs.c.id)
sa.Index("aif_runs_by_status", runs.c.status, runs.c.started_at, runs.c.id, runs.c.capability)
sa.Index("aif_runs_by_capability", runs.c.capability, runs.c.started_at, runs.c.id)
sa.Index("aif_effects_by_guard", effects.c.guard)

# The step at index N takes a database from version N + 1 to N + 2.
MIGRATIONS: list[Callable[[sa.Connection], None]] = []


def storable(text: str) -> str:
    """PostgreSQL holds no NUL, and indexes nothing long. A run's first event has the exact text."""
    return text[:500].encode("utf-8", "replace").decode().replace("\0", "?")


def current_version() -> int:
    return 1 + len(MIGRATIONS)


def stored_version(connection: sa.Connection) -> int:
    """Zero for a database that has no journal yet. Raises for one from a newer release."""
    if not sa.inspect(connection).has_table(schema.name):
        return 0
    version = connection.scalar(sa.select(schema.c.version))
    if not isinstance(version, int) or version < 1:
        raise aif.JournalError("The journal's schema has no version. Restore it from a backup.")
    if version > current_version():
        raise aif.JournalError(
            f"The journal has schema version {version}, and this release knows only up to "
            f"{current_version()}. Upgrade agentintentframe; the journal was not touched."
        )
    return version


def migrate(connection: sa.Connection) -> None:
    """In the caller's transaction, so a failure leaves the database as it was."""
    if version := stored_version(connection):
        for step in MIGRATIONS[version - 1 :]:
            step(connection)
    else:
        metadata.create_all(connection)
    connection.execute(schema.delete())
    connection.execute(schema.insert().values(version=current_version()))
