"""The output file, which is also the record of what is done.

Rows are only appended, so a kill can tear the last line and nothing else. The file is otherwise
changed only by renaming a whole new copy over it. A row that lists a side effect is never dropped,
except for a later row of the same run.
"""

import json
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from agentintentframe.storage import open_private_file

from .._errors import Misuse
from .basis import PLAIN
from .items import BadRow, Item
from .keys import Key, digest, name_of, parse_key
from .rows import Row, restored, superseded
from .scratch import Scratch

FORMAT = 1
_START = b'{"batch": "'
_MEMBERS = {"id", "status", "codes", "key", "final"}
# `rows` has the rows that the file began with. `key` is the item's, which `written` may not be.
# `tried` has the keys of those that were dropped to be done again, and `seen` the input's items.
_TABLES = """
CREATE TABLE rows (
    key TEXT PRIMARY KEY, written TEXT, place INT, id TEXT, status TEXT, codes TEXT, run_id TEXT,
    cost REAL, final INT, acted INT, marked INT, replaced INT DEFAULT 0
) WITHOUT ROWID;
CREATE INDEX renamed_rows ON rows (written) WHERE written != key;
CREATE TABLE tried (key TEXT PRIMARY KEY, status TEXT, cost REAL) WITHOUT ROWID;
CREATE TABLE seen (id TEXT PRIMARY KEY, line INT, key TEXT, given TEXT) WITHOUT ROWID;
CREATE INDEX seen_by_key ON seen (key);
"""
_UNMET = "FROM rows WHERE NOT EXISTS (SELECT 1 FROM seen WHERE seen.key = rows.key)"


class Output:
    """Reads what is there, and raises `Misuse` unless it is this batch's. `open` allows writing.

    `batch` names the batch: the work's digest, then one of where its file was first written.
    """

    def __init__(self, path: str | None, work: str, retry_failed: bool = False) -> None:
        self.path = Path(path or os.devnull).resolve()  # a dry run may have none
        self.batch = work + digest(str(self.path), 8)
        self.results = 0
        self.given, self._work, self._retry_failed = path, work, retry_failed
        self.index = Scratch()
        self.index.define(_TABLES)
        self._file: BinaryIO | None = None
        self._needs_rewrite = False
        self._bases: set[str] = set()
        if path and self.path.exists() and not self.path.is_file():
            raise Misuse(f"--out {path} is not a regular file. Name a file, such as out.jsonl.")
        self._read()

    def _read(self) -> None:
        index = self.index
        index.change("DELETE FROM rows")
        self._version, self._last_place, self._kept_bytes = self._stat(), 0, 0
        for place, line, stored in self._rows():
            self._last_place = place
            row, is_ours = restored(stored), stored["batch"].startswith(self._work)
            is_result = row["status"] in ("fulfilled", "pending") or bool(row.get("effects"))
            if is_result and not is_ours:
                raise Misuse(
                    f"{self.given} holds results of another frame, model, policy, --artifact or "
                    "--context, and is left as it is. Give the same ones, or another --out, where "
                    "every item is new work and any side effect is done again."
                )
            if not is_ours:
                continue
            self.batch, cost = row["batch"], row.get("usage", {}).get("cost_usd", 0)
            if is_result or (row["final"] and not self._retry_failed):
                self._kept_bytes += len(line)
                index.change(
                    "INSERT OR REPLACE INTO rows VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0)",
                    *(row["key"], row["key"], place, name_of(stored["id"])),
                    *(row["status"], " ".join(row["codes"]), row.get("run_id"), cost, row["final"]),
                    *(bool(row.get("effects")), "was" in stored or "removed" in stored),
                )
            elif row["key"] is not None:
                note = "INSERT OR IGNORE INTO tried VALUES (?, ?, ?)"
                index.change(note, row["key"], row["status"], cost)
        figures = "SELECT count(*), count(*) FILTER (WHERE status = 'fulfilled') FROM rows"
        self._count, self.results = index.one(figures)

    def _stat(self) -> tuple[int, int, int] | None:
        with suppress(FileNotFoundError):
            found = self.path.stat()
            return found.st_ino, found.st_mtime_ns, found.st_size
        return None

    def _rows(self) -> Iterator[tuple[int, bytes, Row]]:
        with suppress(FileNotFoundError), self.path.open("rb") as stream:
            for number, line in enumerate(stream, 1):
                try:
                    row = json.loads(line)
                    if isinstance(row["batch"], str) and row["format"] != FORMAT:
                        raise Misuse(
                            f"{self.given} is a batch's output of another format than {FORMAT}, "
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
                    f"{self.given} exists, and its line {number} is not a batch's output, so it "
                    "is left as it is. Choose another --out."
                )

    def open(self) -> None:
        """Take the file for this process alone, and drop the rows that are to be done again."""
        try:
            self._file = self._locked(self.path)
        except OSError as error:
            raise Misuse(f"--out {self.given}: {error.strerror}. Check the path.") from None
        if self._stat() != self._version:  # another process has written since
            self._read()
        if (self._count, self._kept_bytes) != (self._last_place, self.path.stat().st_size):
            latest = "SELECT 1 FROM rows WHERE key = ? AND place = ?"
            self._rewrite(lambda place, row: self.index.one(latest, row["key"], place) and row)
            self._last_place = self._count

    def _locked(self, path: Path) -> BinaryIO:
        file = open_private_file(path, "ab")
        if sys.platform != "win32":
            import fcntl

            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if not os.path.samestat(os.fstat(file.fileno()), path.stat()):
                    raise BlockingIOError
            except BlockingIOError:
                file.close()
                raise Misuse(f"Another batch is writing {self.given}. Wait for it.") from None
        return file

    def _rewrite(self, revise: Callable[[int, Row], Row | None]) -> None:
        """`revise` takes a line's number and its row, and gives `None` to drop it."""
        assert self._file is not None
        draft = self.path.with_name(f".{self.path.name}.{self.batch}")
        fresh = self._locked(draft)
        old, self._file = self._file, fresh
        with old:
            fresh.truncate(0)
            shutil.copymode(self.path, draft)
            for place, line, row in self._rows():
                if revised := revise(place, row):
                    fresh.write(line if revised == row else _line_of(revised))
            fresh.flush()
            os.fsync(fresh.fileno())
            draft.replace(self.path)

    def meet(self, entry: Item | BadRow, key: Key | None) -> BadRow | None:
        """Note that the input has this id. A second use of it is a bad row."""
        if entry.id is None:
            return None
        name, note = name_of(entry.id), "INSERT OR IGNORE INTO seen VALUES (?, ?, ?, ?)"
        if not self.index.change(note, name, entry.line, key and str(key), json.dumps(entry.id)):
            (first,) = self.index.one("SELECT line FROM seen WHERE id = ?", name)
            words = f"The id {entry.id!r:.60} is already used on line {first}. Change one."
            return BadRow(None, entry.line, words)
        if key is not None:
            self._bases.add(key.basis)
        return None

    def row_for(self, item: Item, key: Key) -> Row | None:
        """The status, codes, run and finality of the row that this very item already has."""
        # Each query lets go of the GIL, and the next item waits until it is back.
        query = "SELECT id, marked, status, codes, run_id, final, acted FROM rows WHERE key = ?"
        if not (found := self._count and self.index.one(query, str(key))):
            return None
        name, marked, status, codes, run_id, final, acted = found
        self._needs_rewrite |= bool(marked) or name != name_of(item.id)
        row = {"status": status, "codes": codes.split(), "run_id": run_id}
        return row | {"final": final, "acted": acted}

    def rename(self, old: str, key: Key) -> None:
        """Take release 0.1's row as this key's. It is rewritten only if it has a basis to note."""
        self.index.change("UPDATE tried SET key = ? WHERE key = ?", str(key), old)
        if self.index.change("UPDATE rows SET key = ? WHERE key = ?", str(key), old):
            self._needs_rewrite |= key.basis != PLAIN

    def has_met(self, key: Key) -> bool:
        """Whether the input has this item unedited, whatever its documents, prompts or frame."""
        stem = key._replace(work=self._work).stem
        return bool(
            self.index.one("SELECT 1 FROM seen WHERE key BETWEEN ? AND ?", stem, f"{stem}~")
        )

    def last_try(self, key: str) -> str | None:
        """The status of the row that was dropped so that this item is tried again."""
        found = self.index.one("SELECT status FROM tried WHERE key = ?", key)
        return str(found[0]) if found else None

    def unmet_rows(self, open_only: bool) -> Iterator[Row]:
        """The rows, of items not in the input, that wait for something or list an effect."""
        wanted = f"SELECT 1 {_UNMET} AND (NOT final OR (acted AND NOT ?))"
        if self.index.one(wanted, open_only):
            for _, _, row in self._rows():
                if self.index.one(f"{wanted} AND key = ?", open_only, row["key"]):
                    yield row

    def write(self, row: Row) -> None:
        """It replaces its item's earlier row, unless that lists another run's effects."""
        assert self._file is not None
        query = "SELECT acted, run_id FROM rows WHERE key = ?"
        if earlier := self._count and self.index.one(query, row["key"]):
            if earlier[0] and earlier[1] != row.get("run_id"):
                return
            self.drop(row["key"])
        self._file.write(_line_of({"batch": self.batch, "format": FORMAT} | row))
        self._file.flush()

    def drop(self, key: str) -> None:
        if self.index.change("UPDATE rows SET replaced = 1 WHERE key = ?", key):
            self._needs_rewrite = True

    def finish(self, read_all: bool, settled: bool) -> int:
        """Bring the rows in line with the input, and count those kept for items that have gone.

        `settled` says that no item of this input may be an edit of those.
        """
        index, orphans = self.index, 0

        def revise(place: int, row: Row) -> Row | None:
            nonlocal orphans
            key = row["key"]
            if place <= self._last_place:
                renamed = "SELECT key FROM rows WHERE written = ? AND written != key"
                (key,) = index.one(renamed, key) or (key,)
                if index.one("SELECT 1 FROM rows WHERE key = ? AND replaced", key):
                    return None
            if key is None:
                return row
            if met := index.one("SELECT given, line FROM seen WHERE key = ?", key):
                row = {name: value for name, value in restored(row).items() if name != "removed"}
                row |= {"id": json.loads(met[0]), "line": met[1]}
                return row if key.endswith(f"-{PLAIN}") else row | {"key": key}
            orphans += (kept := self._without_its_item(row, read_all)) is not None
            return kept and kept | ({"removed": True} if settled and row.get("effects") else {})

        if self._needs_rewrite or index.one(f"SELECT 1 {_UNMET}"):
            self._rewrite(revise)
        assert self._file is not None
        os.fsync(self._file.fileno())
        return orphans if read_all else 0

    def _without_its_item(self, row: Row, read_all: bool) -> Row | None:
        key = parse_key(row["key"])
        is_taken = self.index.one("SELECT 1 FROM seen WHERE id = ?", name_of(row["id"]))
        if is_taken and not row.get("effects"):
            return None
        if "was" in row:
            return row
        if is_taken:
            return superseded(row, key is None or key.has_own_id)
        is_outdated = read_all and key is not None and key.basis not in self._bases
        return superseded(row) if is_outdated else row

    def close(self) -> None:
        self.index.close()
        if self._file is not None:
            with suppress(OSError):  # a full disk has been reported by the write
                self._file.close()


def _line_of(row: Row) -> bytes:
    return json.dumps(row).encode() + b"\n"
