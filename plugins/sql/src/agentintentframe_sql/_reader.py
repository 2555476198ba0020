"""Read a run and those nested in it. Nothing is believed before the chain has been checked."""

from __future__ import annotations

import hmac
import json
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import sqlalchemy as sa

import agentintentframe as aif
from agentintentframe import records
from agentintentframe.storage import JOURNAL_FORMAT, Heading, RunLog, decode_content, info_of

from ._chain import content_digest, first_link, next_link, sha256, signature_of, tampered
from ._database import Database
from ._schema import contents, documents, events, runs
from ._writer import Cursor, heading_row, listing_row

Stored = Any  # a row of SQLAlchemy's
Family = dict[str, tuple[Stored, Sequence[Stored]]]

_ROOT_OF = sa.select(runs.c.root).where(runs.c.id == sa.bindparam("run"))
_FAMILY = sa.select(runs).where(runs.c.root == sa.bindparam("run"))
_SAME_EVENT = sa.and_(contents.c.run_id == events.c.run_id, contents.c.seq == events.c.seq)
_EVENTS = (
    sa.select(*events.c["seq", "at", "kind", "data", "digest", "hash"], *contents.c["salt", "body"])
    .outerjoin(contents, _SAME_EVENT)
    .where(events.c.run_id == sa.bindparam("run"))
    .order_by(events.c.seq)
)
_DOCUMENTS = sa.select(documents.c.digest, documents.c.body).where(
    sa.or_(*(documents.c.digest == sa.bindparam(name) for name in ("policy", "versions")))
)


class Reader:
    def __init__(self, journal: aif.Journal, database: Database, signing_key: bytes | None) -> None:
        self._journal = journal
        self._database = database
        self._key = signing_key

    def root_id_of(self, run_id: str) -> str | None:
        return next((root for (root,) in self._database.rows(_ROOT_OF, {"run": run_id})), None)

    def read(self, root_id: str, into: RunLog | None) -> RunLog | None:
        """The stored run. Given `into`, that log and its children are brought up to date."""
        with self._database.reading(snapshot=True) as connection:
            family: Family = {
                row.id: (row, connection.execute(_EVENTS, {"run": row.id}).all())
                for row in connection.execute(_FAMILY, {"run": root_id}).all()
            }
        if root_id not in family:
            if into is not None:
                raise tampered(root_id, "it has been removed")
            return None
        try:
            fresh = self._read(family, root_id, None)
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            what = f"it cannot be read ({type(error).__name__}), at least by this release"
            raise tampered(root_id, what) from None
        return fresh if into is None else _update(into, fresh)

    def _read(self, family: Family, run_id: str, outer: RunLog | None) -> RunLog:
        row, stored = family.pop(run_id)
        listed = (row.id, row.trace_id, row.intent_type, row.capability)
        start: Any = json.loads(stored[0].data) if stored else {"heading": listed, "chosen": True}
        log = RunLog(Heading(*start["heading"]), self._journal, start["chosen"])
        log.outer = outer
        log.cursor = Cursor(self._verified_head(row, log.heading, stored), len(stored), True)
        if not stored:
            if outer is not None or row.started_at is not None:
                raise tampered(run_id, "its events are missing")
            return log
        if start["format"] > JOURNAL_FORMAT:
            raise aif.JournalError(f"The run {run_id!r} is from a newer release. Upgrade to it.")
        texts: dict[str, str] = {}
        for _, at, kind, text, _, _, _, body in stored:
            data = json.loads(text)
            content = None if body is None else decode_content(body, log)
            if "policy" in data:
                if not texts.keys() >= {data["policy"], data["versions"]}:
                    texts |= self._documents(run_id, data["policy"], data["versions"])
                policy = _policy_of(texts[data["policy"]])
                data["versions"] = json.loads(texts[data["versions"]])
                content = None if content is None else content | {"policy": policy}
            if not log.records:
                del data["heading"], data["chosen"]
            log.entries.append((at, kind, data, content))
            if isinstance(record := log.records[-1], records.NestedRun):
                child_id = record.nested_run_id
                log.children[child_id] = self._read(family, child_id, log)
        log.cursor.info, log.cursor.signed = info_of(log), row.signature is not None
        for column, value in (heading_row(log) | listing_row(log.cursor.info)).items():
            if getattr(row, column) != value:
                raise tampered(run_id, f"its listed {column} is not what its events give")
        return log

    def _verified_head(self, row: Stored, heading: Heading, stored: Sequence[Stored]) -> str:
        head, missing = first_link(heading), None
        for place, (seq, at, kind, data, digest, link, salt, body) in enumerate(stored):
            head = next_link(head, place, at, kind, data, digest)
            if (seq, link) != (place, head):
                raise tampered(row.id, f"event {place} is altered, missing or out of place")
            if body is not None and content_digest(salt, body) != digest:
                raise tampered(row.id, f"the content of event {seq} is altered")
            if kind == "content_erased":
                missing = None
            elif body is None and digest is not None and missing is None:
                missing = seq
        if missing is not None:
            raise tampered(row.id, f"the content of event {missing} is missing")
        if len(stored) != row.length or (stored and head != row.head):
            raise tampered(row.id, "events are missing from its end, or were added to it")
        signature = signature_of(head, self._key)
        if stored and signature and not hmac.compare_digest(signature, row.signature or ""):
            raise tampered(row.id, "it is not signed with this journal's key")
        return head

    def _documents(self, run_id: str, policy: str, versions: str) -> dict[str, str]:
        with self._database.reading() as connection:
            rows = connection.execute(_DOCUMENTS, {"policy": policy, "versions": versions}).all()
        texts = {digest: text for digest, text in rows if text and sha256(text) == digest}
        if not texts.keys() >= {policy, versions}:
            raise tampered(run_id, "its policy, or its list of versions, is altered or missing")
        return texts


@lru_cache(maxsize=32)
def _policy_of(text: str) -> aif.OrgPolicy:
    return aif.OrgPolicy(**json.loads(text))


def _update(log: RunLog, fresh: RunLog) -> RunLog:
    """In place, since a late result's handler, or a waiting caller, holds on to the log itself."""
    log.records, log.state, log.cursor = fresh.records, fresh.state, fresh.cursor
    log.children = {
        run_id: _update(log.children[run_id], child) if run_id in log.children else child
        for run_id, child in fresh.children.items()
    }
    for child in log.children.values():
        child.outer = log
    return log
