"""A small key-value table that forked processes share, from the first fork to the last exit.

It is a file with no name, in memory where the system allows: a header, then a line of JSON for each
set of changes.

Invariants:
- A set of changes takes effect when the header is written, so a kill cannot leave half of one.
- The file is read and written only under the lock on its byte 0, after catching up with it.
- Each process locks one other byte. The system frees a dead process's locks, so the rest can tell
  whether it is alive.
- The garbage collector is paused while the table is locked, since a finalizer may change it.
"""

from __future__ import annotations

import gc
import json
import os
import struct
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from .._errors import JournalError
from ..forks import after_fork, generation, new_rlock

_HEADER = struct.Struct("3Q")  # how often it was compacted, and where its lines start and end
_SLACK_BYTES = 64 * 1024

# One for all tables, since the system's locks are a process's and not a thread's.
_mutex = new_rlock()
_latest: list[weakref.ref[Table]] = []
_paused_collector: list[bool] = []


def family_table() -> Table:
    """The table that this process shares with its relatives. Raises `OSError`."""
    with _mutex:
        table = _latest[0]() if _latest else None
        if table is None or not table.reaches_others():
            table = Table(_nameless_file())
            _latest[:] = [weakref.ref(table)]
        return table


class Table:
    """Values are JSON, and `None` is absence. `me` is this process's number."""

    def __init__(self, file: int | None) -> None:
        self._file, self._identity = file, _identity_of(file)
        self._values: dict[str, Any] = {}
        self._begin_afresh()
        after_fork(self._begin_afresh)
        weakref.finalize(self, _close, file, self._identity).atexit = False

    @classmethod
    def cut_off(cls) -> Table:
        """A table that only this process has."""
        return cls(None)

    def _begin_afresh(self) -> None:
        self.me = 1 + int.from_bytes(os.urandom(7))
        self._is_announced = False
        self._changes: dict[str, Any] | None = None
        self._compactions = -1  # another thread may have been reading, so read it all again
        self._start = self._end = self._compact_size = 0

    def reaches_others(self) -> bool:
        """A daemon may close every descriptor, and this one's number may then be another file's."""
        if self._file is not None and _identity_of(self._file) != self._identity:
            self._file = None
        return self._file is not None

    def get(self, key: str) -> Any:
        with self.locked() as changes:
            return changes[key] if key in changes else self._values.get(key)

    def set(self, key: str, value: Any) -> None:
        with self.locked() as changes:
            if value != self.get(key):
                changes[key] = value

    def names_after(self, prefix: str) -> list[str]:
        with self.locked():
            return [key.removeprefix(prefix) for key in self._values if key.startswith(prefix)]

    def is_locked_here(self) -> bool:
        with _mutex:
            return self._changes is not None

    def is_alive(self, process: int) -> bool:
        """Call it with the table locked."""
        if process == self.me or self._file is None:
            return process == self.me
        try:
            self._lock_byte(process, wait=False)
        except (BlockingIOError, PermissionError):
            return True
        self._unlock_byte(process)
        return False

    @contextmanager
    def locked(self) -> Iterator[dict[str, Any]]:
        """All the changes made inside this are kept, or none. It may be nested."""
        generation()
        with _mutex:
            if self._changes is not None:
                yield self._changes
                return
            with _collector_paused(), self._file_locked():
                try:
                    self._changes = {}
                    yield self._changes
                    if self._changes and self._file is not None:
                        self._write(self._file, self._changes)
                    self._apply(self._changes)
                finally:
                    self._changes = None

    @contextmanager
    def _file_locked(self) -> Iterator[None]:
        if not self.reaches_others():
            yield
            return
        assert self._file is not None
        try:
            if not self._is_announced:
                self._lock_byte(self.me)
                self._is_announced = True
            self._lock_byte(0)
            self._read(self._file)
            yield
        except OSError as error:
            if isinstance(error, JournalError):
                raise
            words = f"The memory that forked processes share failed: {error.strerror}."
            raise JournalError(f"{words} Free some, or use a SqlJournal.") from None
        finally:
            self._unlock_byte(0)

    def _lock_byte(self, place: int, wait: bool = True) -> None:
        import fcntl

        assert self._file is not None
        fcntl.lockf(self._file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB), 1, place)

    def _unlock_byte(self, place: int) -> None:
        import fcntl

        assert self._file is not None
        fcntl.lockf(self._file, fcntl.LOCK_UN, 1, place)

    def _read(self, file: int) -> None:
        compactions, start, end = _HEADER.unpack(os.pread(file, _HEADER.size, 0))
        is_new = compactions != self._compactions
        since = start if is_new else self._end
        lines = os.pread(file, end - since, since).splitlines() if end > since else []
        if is_new:
            self._values, self._compact_size = {}, len(lines[0]) if lines else 0
        for line in lines:
            self._apply(json.loads(line))
        self._start, self._end, self._compactions = start, end, compactions

    def _write(self, file: int, changes: dict[str, Any]) -> None:
        if self._end - self._start < 2 * self._compact_size + _SLACK_BYTES:
            end = _write_at(file, self._end, _line(changes))
            _write_at(file, 0, _HEADER.pack(self._compactions, self._start, end))
            return
        whole = _line({k: v for k, v in (self._values | changes).items() if v is not None})
        start = _HEADER.size if _HEADER.size + len(whole) <= self._start else self._end
        end = _write_at(file, start, whole)
        _write_at(file, 0, _HEADER.pack(self._compactions + 1, start, end))
        os.ftruncate(file, end)

    def _apply(self, changes: dict[str, Any]) -> None:
        for key, value in changes.items():
            if value is None:
                self._values.pop(key, None)
            else:
                self._values[key] = value


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Collecting an abandoned run settles its hold, which must not cut into another change."""
    _paused_collector.append(gc.isenabled())
    gc.disable()
    try:
        yield
    finally:
        if _paused_collector.pop():
            gc.enable()


def _resume_collector() -> None:
    if any(_paused_collector):
        gc.enable()
    _paused_collector.clear()


def _line(changes: dict[str, Any]) -> bytes:
    return json.dumps(changes).encode() + b"\n"


def _write_at(file: int, place: int, data: bytes) -> int:
    while data:
        written = os.pwrite(file, data, place)
        place, data = place + written, data[written:]
    return place


def _nameless_file() -> int:
    try:
        file = os.memfd_create("agentintentframe")
    except (AttributeError, OSError):
        import tempfile

        with tempfile.TemporaryFile() as temporary:
            file = os.dup(temporary.fileno())
    _write_at(file, 0, _HEADER.pack(0, _HEADER.size, _HEADER.size))
    return file


def _identity_of(file: int | None) -> tuple[int, int] | None:
    with suppress(OSError):
        if file is not None:
            found = os.fstat(file)
            return found.st_dev, found.st_ino
    return None


def _close(file: int | None, identity: object) -> None:
    if file is not None and _identity_of(file) == identity:
        os.close(file)


after_fork(_resume_collector)
