"""Append a run's new events, with those of the runs nested in it.

Invariants:
- One transaction stores the events, their content, and their changes to effects and budgets.
- It commits only if the root still has this claim's id, and each run the length that this process
  last saw. Otherwise it raises `Fenced`, so no event is stored twice or by a former owner.
- Events are only appended, each chained by hash to the one before. Erasure empties content alone.
- A nested run is stored only with, or after, the event that names it.
- A `Cursor` moves only after the commit.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

import sqlalchemy as sa

import agentintentframe as aif
from agentintentframe import records
from agentintentframe.storage import (
    FAILED,
    RunLog,
    encode_content,
    entry_of,
    info_after_records,
    to_text,
)

from ._account import budget_key
from ._chain import content_digest, first_link, next_link, sha256, signature_of
from ._database import Database, Row, Transaction
from ._documents import policy_document, versions_document
from ._lease import SETTLE, Lease
from ._schema import contents, documents, effects, events, runs, storable

_SALT_BYTES = 16
_UPDATE_RUN = runs.update().where(
    runs.c.id == sa.bindparam("run"), runs.c.length == sa.bindparam("stored")
)
_UPDATE_ROOT = _UPDATE_RUN.where(runs.c.tenure == sa.bindparam("mine"))
# Emptied, not deleted: deleting makes SQLite move other runs' rows, which leaves copies of them.
_ERASE = contents.update().where(contents.c.run_id == sa.bindparam("run"))
# A guard is a digest of a tool's arguments. A failed effect's has no owner.
_FORGET_FAILURES = effects.delete().where(
    effects.c.root == sa.bindparam("run"), effects.c.owner.is_(None)
)
END_EFFECT = effects.delete().where(effects.c.id == sa.bindparam("effect"))
GIVE_UP_EFFECT = effects.update().where(effects.c.id == sa.bindparam("effect")).values(unknown=True)


class Fenced(aif.JournalError):
    """This process no longer owns the run."""

    def __init__(self, run_id: str) -> None:
        super().__init__(
            f"This process lost its hold on the run {run_id!r}, and another may have it."
        )


@dataclass(slots=True)
class Claim:
    """One period of owning a run, under the lease `owner`. `id` goes in the `tenure` column.

    `walked` has the ids of the runs that are being advanced, and `amenders` counts other writers.
    """

    owner: str
    id: str = field(default_factory=lambda: os.urandom(8).hex())
    walked: set[str] = field(default_factory=set)
    amenders: int = 0
    lost: bool = False


@dataclass(slots=True)
class Cursor:
    """How much of a log is stored. `claim` is set on a root while this process owns it."""

    head: str
    length: int = 0
    has_row: bool = False
    info: aif.RunInfo | None = None
    signed: bool = False
    claim: Claim | None = None

    @classmethod
    def at_start(cls, log: RunLog) -> Cursor:
        return cls(first_link(log.heading))


def root_of(log: RunLog) -> RunLog:
    while log.outer is not None and log.outer.journal is log.journal:
        log = log.outer
    return log


def heading_row(log: RunLog) -> Row:
    run_id, trace_id, intent_type, capability = log.heading
    return {
        "id": run_id,
        "root": root_of(log).run_id,
        "trace_id": storable(trace_id),
        "intent_type": intent_type,
        "capability": storable(capability),
        "chosen": log.chosen,
    }


def listing_row(info: aif.RunInfo, earlier: aif.RunInfo | None = None) -> Row:
    """Less what is as it was `earlier`: SQLite rewrites the index of any column that is set."""
    row: Row = {
        "codes": " ".join(info.codes),
        "updated_at": info.updated_at,
        "model_calls": info.model_calls,
        "cost_picos": min(info.cost_picos, 2**62),
    }
    if earlier is None or earlier.status != info.status:
        row["status"] = info.status
    if earlier is None:
        row |= {"identity": storable(info.identity), "parent": info.parent}
        row["started_at"] = info.started_at
    return row


class Writer:
    def __init__(self, database: Database, lease: Lease, signing_key: bytes | None) -> None:
        self.signs = signing_key is not None
        self._database = database
        self._lease = lease
        self._key = signing_key
        self._stored_documents: set[str] = set()
        self._add_run = database.insert_new(runs)
        self._add_document = database.insert_new(documents)
        self._effect_changes = {
            "effect_started": database.insert_new(effects),
            "effect_unknown": GIVE_UP_EFFECT,
            "effect_settled": END_EFFECT,
            "effect_failed": effects.update().where(effects.c.id == sa.bindparam("effect")),
            "content_erased": _FORGET_FAILURES,
        }

    def write(self, root: RunLog, claim: Claim, let_go: bool) -> bool:
        """Raises `Fenced` if another has taken the run. `let_go` also gives it up.

        Returns whether the run is still held under a live lease. What has happened is stored
        either way, but only then may anything more be started.
        """
        batches = [_Batch(log, length, claim.owner) for log, length in _unsaved(root, True)]
        fresh = {
            digest: text
            for batch in batches
            for digest, text in batch.documents.items()
            if digest not in self._stored_documents
        }
        holds = self._database.write(partial(self._store_all, batches, fresh, claim, let_go))
        self._stored_documents.update(fresh)
        for batch in batches:
            cursor = batch.log.cursor
            cursor.head, cursor.length, cursor.info = batch.head, batch.length, batch.info
            cursor.has_row = True
        return holds

    def _store_all(
        self,
        batches: list[_Batch],
        fresh: dict[str, str],
        claim: Claim,
        let_go: bool,
        transaction: Transaction,
    ) -> bool:
        holds = not let_go and self._lease.holds(transaction, claim.owner)
        for batch in batches:
            self._store_run(transaction, batch, claim if batch is batches[0] else None, let_go)
            transaction.insert(events, batch.events)
            transaction.insert(contents, batch.contents)
            for kind, values in batch.effects:
                transaction.change(self._effect_changes[kind], values)
            for credit in batch.credits:
                transaction.rows(SETTLE, credit)
            if batch.erases:
                transaction.change(_ERASE, {"run": batch.log.run_id, "salt": None, "body": None})
        for digest, text in sorted(fresh.items()):
            transaction.change(self._add_document, {"digest": digest, "body": text})
        return holds

    def _store_run(
        self, transaction: Transaction, batch: _Batch, claim: Claim | None, let_go: bool
    ) -> None:
        """`claim` is given for the root alone."""
        log, cursor = batch.log, batch.log.cursor
        row: Row = {"owner": None, "tenure": None, "length": batch.length}
        if claim is not None and not let_go:
            row["owner"], row["tenure"] = claim.owner, claim.id
        if batch.info is not None and batch.events:
            row |= listing_row(batch.info, cursor.info)
            row["head"], row["signature"] = batch.head, signature_of(batch.head, self._key)
        if not cursor.has_row:
            stored = transaction.change(self._add_run, heading_row(log) | row)
        elif claim is None:
            stored = transaction.change(_UPDATE_RUN, row | batch.match)
        else:
            stored = transaction.change(_UPDATE_ROOT, row | batch.match | {"mine": claim.id})
        if not stored:  # also if an earlier try was written, though it seemed to fail
            raise Fenced(log.run_id)


def _unsaved(log: RunLog, is_root: bool) -> Iterator[tuple[RunLog, int]]:
    """A nested run is stored only with, or after, the event that names it."""
    length = len(log.records)
    if is_root or length > log.cursor.length:
        yield log, length
    if log.children:
        new = log.records[log.cursor.length : length]
        named = {record.nested_run_id for record in new if isinstance(record, records.NestedRun)}
        for child in list(log.children.values()):
            if child.cursor.length or child.run_id in named:
                yield from _unsaved(child, False)


class _Batch:
    """The rows for one log's events, from what is stored up to `length`."""

    def __init__(self, log: RunLog, length: int, owner: str) -> None:
        cursor: Cursor = log.cursor
        self.log, self.length, self.head, self.info = log, length, cursor.head, cursor.info
        self.match = {"run": log.run_id, "stored": cursor.length}
        self.events: list[tuple[object, ...]] = []
        self.contents: list[tuple[object, ...]] = []
        self.effects: list[tuple[str, Row]] = []
        self.credits: list[Row] = []
        self.documents: dict[str, str] = {}
        self.erases = False
        if new := log.records[cursor.length : length]:
            self.info = info_after_records(cursor.info, log.heading, new)
        # Drawn together, since each draw lets go of the GIL.
        self._salts = os.urandom(_SALT_BYTES * len(new))
        for seq, record in enumerate(new, cursor.length):
            at, kind, data, content = entry_of(record)
            if isinstance(record.content, records.contents.Policy):
                policy, versions = policy_document(record.content.policy), versions_document()
                self.documents.update((policy, versions))
                data |= {"policy": policy[0], "versions": versions[0]}
            if seq == 0:
                data |= {"heading": log.heading, "chosen": log.chosen}
            self._add(seq, at, kind, to_text(data), content)
            self._follow(record, owner)

    def _follow(self, record: records.Record, owner: str) -> None:
        """What a record changes in the tables that all runs share."""
        match record:
            case records.EffectStarted(content=records.contents.Call(guard=str(guard))):
                begun = {"id": record.effect, "root": root_of(self.log).run_id, "owner": owner}
                self.effects.append(
                    (record.kind, begun | {"guard": sha256(guard), "unknown": False})
                )
            case records.EffectSettled(
                failed=True, content=records.contents.Call(guard=str(guard))
            ):
                kept = {"guard": sha256(FAILED + guard), "owner": None, "unknown": True}
                self.effects.append(("effect_failed", kept | {"effect": record.effect}))
            case records.EffectUnknown() | records.EffectSettled():
                self.effects.append((record.kind, {"effect": record.effect}))
            case records.ChargeWrittenOff():
                back = {"amount": 0, "cost": -record.cost_picos}
                self.credits += (back | {"budget": budget_key(name)} for name in record.budgets)
            case records.ContentErased():
                self.erases = True
                self.effects.append((record.kind, {"run": root_of(self.log).run_id}))

    def _add(self, seq: int, at: float, kind: str, data: str, content: Row | None) -> None:
        run_id, digest = self.log.run_id, None
        if content:
            start = _SALT_BYTES * len(self.contents)
            salt, body = self._salts[start : start + _SALT_BYTES].hex(), encode_content(content)
            digest = content_digest(salt, body)
            self.contents.append((run_id, seq, salt, body))
        self.head = next_link(self.head, seq, at, kind, data, digest)
        self.events.append((run_id, seq, at, kind, data, digest, self.head))
