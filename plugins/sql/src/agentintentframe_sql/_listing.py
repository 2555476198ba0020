"""Queries over all runs. They stream, a page at a time, and check no chain."""

import json
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import sqlalchemy as sa

import agentintentframe as aif
from agentintentframe import records
from agentintentframe.storage import Charge, record_of, reversal_of

from ._chain import tampered
from ._database import Database
from ._lease import Lease
from ._schema import contents, effects, events, runs, storable

_PAGE = 500
_HEADING = ("id", "trace_id", "intent_type", "capability", "identity", "parent")
_FIGURES = ("started_at", "updated_at", "model_calls", "cost_picos")
_NEWEST_FIRST = (runs.c.started_at.desc(), runs.c.id.desc())


class Listing:
    def __init__(self, database: Database, lease: Lease) -> None:
        self._database = database
        self._lease = lease

    def runs(
        self,
        status: str | None,
        capability: str | None,
        since: float,
        prefix: str,
        before: tuple[float, str] | None,
        unsettled: bool = False,
    ) -> Iterator[aif.RunInfo]:
        """With `unsettled`, only those that have an effect with no result."""
        root = runs.alias("outermost")
        owned = sa.exists().where(root.c.id == runs.c.root, self._lease.is_live(root.c.owner))
        # A run whose owner has died is not running, whatever it last wrote.
        orphaned = sa.and_(runs.c.status == "running", ~owned)
        shown = sa.case((orphaned, "interrupted"), else_=runs.c.status)
        query = sa.select(*runs.c[_HEADING], shown, runs.c.codes, *runs.c[_FIGURES])
        query = query.where(runs.c.started_at >= since)
        if unsettled:  # there are few, so an expression keeps the index of statuses out of it
            roots = sa.select(effects.c.root).where(effects.c.owner.is_not(None))
            query = query.where(runs.c.id.in_(roots), runs.c.status.concat("") == status)
        elif status in ("running", "interrupted"):
            query = query.where(runs.c.status.in_(["running", status]), shown == status)
        elif status is not None:
            query = query.where(runs.c.status == storable(status))
        if capability is not None:
            # The index of statuses has both. An expression keeps SQLite from choosing the other.
            column = runs.c.capability if status is None else runs.c.capability.concat("")
            query = query.where(column == storable(capability))
        if prefix:  # not LIKE, which SQLite matches whatever the case
            query = query.where(sa.func.substr(runs.c.id, 1, len(prefix)) == storable(prefix))
        for page in self._pages(query, before):
            for row in page:
                yield aif.RunInfo._make((*row[:7], tuple((row[7] or "").split()), *row[8:]))

    def spend_by_period(self, starts: Sequence[float]) -> list[float]:
        """A sum for each period, along the index of times: grouping would sort every run."""
        total = sa.select(sa.func.sum(runs.c.cost_picos)).where(
            runs.c.started_at >= sa.bindparam("start"), runs.c.started_at < sa.bindparam("end")
        )
        periods = zip(starts, [*starts[1:], sys.float_info.max], strict=False)
        with self._database.reading() as connection:
            sums = [connection.scalar(total, {"start": a, "end": b}) for a, b in periods]
        return [int(picos or 0) / 10**12 for picos in sums]

    def charges(self) -> Iterator[Charge]:
        query = sa.select(runs.c.id, runs.c.started_at, runs.c.capability, runs.c.identity)
        calls = sa.select(events.c.run_id, events.c.kind, events.c.data).where(
            events.c.kind.in_(["model_call", "charge_written_off"])
        )
        for page in self._pages(query.where(runs.c.model_calls > 0)):
            by_id = {row.id: row for row in page}
            with self._database.reading() as connection:
                found = connection.execute(calls.where(events.c.run_id.in_(by_id))).all()
            for run_id, kind, text in found:
                try:
                    model = (data := json.loads(text))["model"]
                    figures = 1, data
                    if kind != "model_call":
                        write_off = record_of((0.0, kind, data, None))
                        assert isinstance(write_off, records.ChargeWrittenOff)
                        figures = 0, reversal_of(write_off)
                except (LookupError, TypeError, ValueError):
                    raise tampered(run_id, "a model call cannot be read") from None
                run = by_id[run_id]
                yield Charge(run_id, model, run.capability, run.identity, *figures)

    def erasable(self, before: float) -> Iterator[str]:
        """The outermost runs that had ended by then, and still have content."""
        kept = sa.exists().where(contents.c.run_id == runs.c.id, contents.c.salt.is_not(None))
        query = sa.select(runs.c.id, runs.c.started_at).where(
            runs.c.id == runs.c.root,
            runs.c.status.not_in(["queued", "running", "interrupted", "pending"]),
            runs.c.updated_at < before,
            kept,
        )
        return (row.id for page in self._pages(query) for row in page)

    def _pages(
        self, query: sa.Select[Any], before: tuple[float, str] | None = None
    ) -> Iterator[list[Any]]:
        """No transaction is open while the caller works."""
        query = page = query.order_by(*_NEWEST_FIRST).limit(_PAGE)
        while True:
            if before is not None:
                last = sa.tuple_(sa.literal(before[0], sa.Double), sa.literal(storable(before[1])))
                page = query.where(sa.tuple_(runs.c.started_at, runs.c.id) < last)
            with self._database.reading() as connection:
                rows = list(connection.execute(page))
            yield rows
            if len(rows) < _PAGE:
                return
            before = rows[-1].started_at, rows[-1].id
