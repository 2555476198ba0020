"""The output file, which is also the record of what is done.

Rows are only appended, so a kill can tear the last line and nothing else. The file is otherwise
changed only by renaming a whole new copy over it. What is known of each item is kept in a scratch
database, so that memory does not grow with the batch.
"""

import json
import os
import shutil
import sqlite3
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

import agentintentframe as aif

from .._errors import Misuse
from .._private import append_privately
from .._remedies import in_cli_terms
from .items import BadRow, Id, Item
from .template import ItemJob, digest

Row = dict[str, Any]
FORMAT = 1
_START = b'{"batch": "'
_TABLES = """
PRAGMA journal_mode = OFF;
PRAGMA cache_size = -1000;
CREATE TABLE done (id TEXT PRIMARY KEY, key TEXT, status TEXT, codes TEXT, place INT) WITHOUT ROWID;
CREATE TABLE retried (key TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE INDEX done_by_key ON done (key);
CREATE TABLE seen (id TEXT PRIMARY KEY, line INTEGER, key TEXT) WITHOUT ROWID;
CREATE TABLE contents (digest TEXT PRIMARY KEY, times INTEGER) WITHOUT ROWID;
"""


def row_of(job: ItemJob, outcome: aif.Outcome | None) -> Row:
    """With no outcome, the item was not run. `final` is false if a re-run would take it up."""
    row: Row = {"id": job.id, "status": "not_run", "fulfilled": False, "codes": []}
    if outcome is not None:
        row |= outcome.to_dict()
        if "message" in row:
            row["message"] = in_cli_terms(row["message"])
    is_open = outcome is None or outcome.status == "pending"
    final = not (is_open or (outcome and aif.Job(job.frame).worth_retrying(outcome)))
    return row | {"line": job.line, "key": job.key, "final": final}


def row_of_bad(bad: BadRow) -> Row:
    row: Row = {"id": bad.id, "status": "invalid", "fulfilled": False, "codes": []}
    return row | {"message": bad.message, "line": bad.line, "key": None, "final": False}


class Output:
    """Reads what is there, and raises `Misuse` unless it is this batch's. `open` allows writing.

    `batch` names the batch: the work's digest, then one of where its file was first written.
    """

    def __init__(self, path: str | None, work: str, retry_failed: bool = False) -> None:
        self.path = Path(path or os.devnull).resolve()  # a dry run may have none
        self.batch = work + digest(str(self.path), 8)
        self.spent_usd = 0.0
        self.results = 0
        self._given, self._work, self._retry_failed = path, work, retry_failed
        self._index = sqlite3.connect("", check_same_thread=False)
        self._index.executescript(_TABLES)
        self._file: BinaryIO | None = None
        self._journal: aif.Journal | None = None
        self._has_stale = False
        if path and self.path.exists() and not self.path.is_file():
            raise Misuse(f"--out {path} is not a regular file. Name a file, such as out.jsonl.")
        self._read()

    def _read(self) -> None:
        self._index.execute("DELETE FROM done")
        self.spent_usd = 0.0
        for place, _, row in self._rows():
            if row["batch"].startswith(self._work):
                self.batch = row["batch"]
                self.spent_usd += row.get("usage", {}).get("cost_usd", 0)
            elif row["status"] in ("fulfilled", "pending") or row.get("effects"):
                raise Misuse(
                    f"{self._given} holds results of another frame, model, policy, --artifact or "
                    "--context, and is left as it is. Give the same ones, or another --out."
                )
            if self._stands(row):
                values = (_name(row["id"]), row["key"], row["status"], json.dumps(row["codes"]))
                self._index.execute(
                    "INSERT OR REPLACE INTO done VALUES (?, ?, ?, ?, ?)", (*values, place)
                )
            elif row["status"] == "refused":
                self._index.execute("INSERT OR IGNORE INTO retried VALUES (?)", (row["key"],))
        (self.results,) = self._one("SELECT count(*) FROM done WHERE status = 'fulfilled'")
        # Each query lets go of the GIL, and the next item waits until it is back.
        self._has_done = bool(self._one("SELECT 1 FROM done"))

    def _stands(self, row: Row) -> bool:
        if not row["batch"].startswith(self._work):
            return False
        if not row.get("effects"):
            return row["final"] and not (self._retry_failed and row["status"] == "refused")
        # Only the journal that has the run can go on with it. Another would repeat its effects.
        return row["final"] or (self._journal is not None and not self._journal.find(row["run_id"]))

    def _is_latest(self, place: int, row: Row) -> bool:
        """A kill can leave a changed item's old row above its new one."""
        query = "SELECT 1 FROM done WHERE id = ? AND place = ?"
        return bool(self._one(query, _name(row["id"]), place))

    def _rows(self) -> Iterator[tuple[int, bytes, Row]]:
        with suppress(FileNotFoundError), self.path.open("rb") as stream:
            for number, line in enumerate(stream, 1):
                try:
                    row = json.loads(line)
                    if isinstance(row["batch"], str) and row["format"] != FORMAT:
                        raise Misuse(
                            f"{self._given} is a batch's output of another format than {FORMAT}, "
                            "and is left as it is. Upgrade agentintentframe."
                        )
                    if isinstance(row["batch"], str) and row.keys() >= _MEMBERS:
                        yield number, line.rstrip() + b"\n", row
                        continue
                except (ValueError, LookupError, TypeError, RecursionError) as error:
                    is_torn = isinstance(error, ValueError) and not line.endswith(b"\n")
                    is_ours = number > 1 or _START.startswith(line[: len(_START)])
                    if (is_torn and is_ours) or not line.strip():
                        continue
                raise Misuse(
                    f"{self._given} exists, and its line {number} is not a batch's output, so it "
                    "is left as it is. Choose another --out."
                )

    def open(self, journal: aif.Journal) -> None:
        """Take the file for this process alone, and drop the rows that are to be done again."""
        try:
            self._file = self._locked(self.path)
        except OSError as error:
            raise Misuse(f"--out {self._given}: {error.strerror}. Check the path.") from None
        self._journal = journal
        self._read()  # another process may have written since
        self._rewrite(self._is_latest)

    def _locked(self, path: Path) -> BinaryIO:
        file = append_privately(path)
        if sys.platform != "win32":
            import fcntl

            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if not os.path.samestat(os.fstat(file.fileno()), path.stat()):
                    raise BlockingIOError
            except BlockingIOError:
                file.close()
                raise Misuse(f"Another batch is writing {self._given}. Wait for it.") from None
        return file

    def _rewrite(self, keep: Callable[[int, Row], bool]) -> None:
        def kept() -> Iterator[bytes]:
            return (line for place, line, row in self._rows() if keep(place, row))

        assert self._file is not None
        if sum(map(len, kept())) == self.path.stat().st_size:
            return
        draft = self.path.with_name(f".{self.path.name}.{self.batch}")
        fresh = self._locked(draft)
        old, self._file = self._file, fresh
        with old:
            fresh.truncate(0)
            shutil.copymode(self.path, draft)
            fresh.writelines(kept())
            fresh.flush()
            os.fsync(fresh.fileno())
            draft.replace(self.path)

    def key_of(self, item: Item) -> str:
        """Without an id, an item is known by its content, so it may move and not be paid again."""
        if item.has_own_id:
            return digest([str(item.id), item.fields, item.text], 24)
        content = digest(item.fields, 24)
        count = "INSERT INTO contents VALUES (?, 1) ON CONFLICT DO UPDATE SET times = times + 1"
        (times,) = self._index.execute(f"{count} RETURNING times", (content,)).fetchone()
        return digest([content, times], 24)

    def require_related(self, items: Iterator[Item | BadRow], source: str) -> None:
        """Results of which not one belongs to these items are another batch's."""
        if self.results < 2:
            return
        keys = (self.key_of(item) for item in items if isinstance(item, Item))
        related = any(self._one("SELECT 1 FROM done WHERE key = ?", key) for key in keys)
        self._index.execute("DELETE FROM contents")
        if not related:
            raise Misuse(
                f"{self._given} holds results, and none is for an item in {source}, so it is left "
                "as it is. Choose another --out."
            )

    def meet(self, entry: Item | BadRow, key: str | None) -> BadRow | None:
        """Note that the input has this id. A second use of it is a bad row."""
        if entry.id is None:
            return None
        name = _name(entry.id)
        note = "INSERT OR IGNORE INTO seen VALUES (?, ?, ?)"
        if not self._index.execute(note, (name, entry.line, key)).rowcount:
            (first,) = self._one("SELECT line FROM seen WHERE id = ?", name)
            words = f"The id {entry.id!r:.60} is already used on line {first}. Change one."
            return BadRow(None, entry.line, words)
        changed = "SELECT 1 FROM done WHERE id = ? AND key IS NOT ?"
        if self._has_done and self._one(changed, name, key):
            self._has_stale = True
        return None

    def earlier(self, item: Item, key: str) -> Row | None:
        """The status and codes of the row that this very item already has."""
        found = self._has_done and self._one(
            "SELECT status, codes FROM done WHERE id = ? AND key = ?", _name(item.id), key
        )
        return {"status": found[0], "codes": json.loads(found[1])} if found else None

    def was_refused(self, key: str) -> bool:
        """Whether this is another try of an item that had a refusal's row."""
        return bool(self._one("SELECT 1 FROM retried WHERE key = ?", key))

    def write(self, row: Row) -> None:
        assert self._file is not None
        self._file.write(json.dumps({"batch": self.batch, "format": FORMAT} | row).encode() + b"\n")
        self._file.flush()

    def finish(self, read_all: bool) -> int:
        """Drop the rows of items that changed or moved, and count those whose items have gone."""
        unmet = "FROM done WHERE id NOT IN (SELECT id FROM seen)"
        gone = "SELECT id " + unmet + " AND key NOT IN (SELECT key FROM seen WHERE key NOT NULL)"
        self._index.execute(f"CREATE TABLE gone AS {gone}")
        self._index.execute("CREATE INDEX gone_by_id ON gone (id)")
        (orphans,) = self._one("SELECT count(*) FROM gone")

        def is_current(place: int, row: Row) -> bool:
            if row["key"] is None:
                return True
            name = _name(row["id"])
            if seen := self._one("SELECT key FROM seen WHERE id = ?", name):
                return bool(seen[0] == row["key"])
            return bool(self._one("SELECT 1 FROM gone WHERE id = ?", name))

        if self._has_stale or self._one(f"SELECT count(*) {unmet}")[0] > orphans:
            self._rewrite(is_current)
        assert self._file is not None
        os.fsync(self._file.fileno())
        return int(orphans) if read_all else 0

    def close(self) -> None:
        self._index.close()
        if self._file is not None:
            with suppress(OSError):  # a full disk has been reported by the write
                self._file.close()

    def _one(self, query: str, *values: object) -> Any:
        return self._index.execute(query, values).fetchone()


_MEMBERS = {"id", "status", "codes", "key", "final"}


def _name(item_id: Id) -> str:
    """7 and "7" are one id. A file's name may hold what SQLite cannot store."""
    return ascii(str(item_id))
