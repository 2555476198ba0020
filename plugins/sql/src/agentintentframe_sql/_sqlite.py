"""SQLite: a file in write-ahead mode, with one connection for writing and one for reading.

Jobs that queue up while one is being committed share the next transaction, and so its flush.
"""

from __future__ import annotations

import os
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.sqlite import insert

import agentintentframe as aif
from agentintentframe.storage import make_private_folder

from ._database import Database, Row, T, Transaction

_LOOK_AGAIN_SECONDS = 0.25


@dataclass(slots=True, eq=False)
class _Task:
    job: Callable[[Transaction], Any]
    sync: bool
    thread: int
    done: bool = False
    result: Any = None
    error: Exception | None = None
    bell: SimpleQueue[None] = field(default_factory=SimpleQueue)


class _SharedConnection:
    """A connection that threads take turns on."""

    def __init__(self, engine: sa.Engine) -> None:
        self.turn = threading.RLock()
        self.in_use = False
        self._engine = engine
        self._connection: sa.Connection | None = None

    def connection(self) -> sa.Connection:
        if self._connection is None or self._connection.invalidated:
            self._connection = self._engine.connect()
        return self._connection

    def close(self) -> None:
        with self.turn:
            if self._connection is not None and not self.in_use:
                self._connection.close()
                self._connection = None


class Sqlite(Database):
    def __init__(self, path: Path, create: bool, wait_seconds: float) -> None:
        _prepare_file(path, create)
        self.name = f"sqlite:///{path}"
        self.now = (sa.func.julianday("now") - 2440587.5) * 86400.0
        self._wait_seconds = wait_seconds
        options = {"timeout": wait_seconds, "isolation_level": None, "check_same_thread": False}
        self._engine = sa.create_engine(
            sa.URL.create("sqlite", database=str(path)),
            connect_args=options,
            hide_parameters=True,
            poolclass=sa.NullPool,
        )
        sa.event.listen(self._engine, "connect", _configure)
        self._reader, self._writer = (
            _SharedConnection(self._engine),
            _SharedConnection(self._engine),
        )
        self._begin_queue()
        weakref.finalize(self, _close, self._reader, self._writer).atexit = False
        _open.add(self)

    def _begin_queue(self) -> None:
        self._queue: deque[_Task] = deque()
        # Not the connection's lock: a job that is done must not wait behind the next commit.
        self._choosing = threading.RLock()
        self._leader: _Task | None = None

    def insert_new(self, table: sa.Table) -> sa.Insert:
        return insert(table).on_conflict_do_nothing()

    def write(self, job: Callable[[Transaction], T], sync: bool = True) -> T:
        task = _Task(job, sync, threading.get_ident())
        group = [task]
        try:
            self._queue.append(task)
            while not task.done:
                if self._takes_lead(task):
                    self._lead(group)
                elif not task.done:
                    with suppress(Empty):  # whoever was woken to lead may have been interrupted
                        task.bell.get(timeout=_LOOK_AGAIN_SECONDS)
        finally:
            task.done = True  # so that nobody runs it for a caller that was interrupted
            with self._choosing:
                if was_leader := self._leader is task:
                    self._leader = None
            # Only those with something to do are woken: a switch of threads costs more than a job.
            queued = [other for other in self._queue.copy() if not other.done] if was_leader else []
            for other in (*queued[:1], *group[1:]):
                other.bell.put(None)
        if task.error is not None:
            raise task.error
        return task.result  # type: ignore[no-any-return]

    def _takes_lead(self, task: _Task) -> bool:
        with self._choosing:
            if task.done or (self._leader and self._leader.thread != task.thread):
                return False
            self._leader = self._leader or task
            return True

    def _lead(self, group: list[_Task]) -> None:
        """`group` has the leader's task, and is joined by those that are queued."""
        own = group[0]
        try:
            with self._using(self._writer) as connection:
                queued = (self._queue.popleft() for _ in range(len(self._queue)))
                group += (task for task in queued if task is not own and not task.done)
                self._commit(connection.connection.driver_connection, group)
        except aif.JournalError as error:
            for task in group:
                if not task.done:
                    task.error, task.done = aif.JournalError(*error.args), True

    def _commit(self, driver: Any, group: list[_Task]) -> None:
        """A job that raises fails alone: the others are done again without it."""
        while group:
            unsynced = not any(task.sync for task in group)
            try:
                if unsynced:
                    driver.execute("PRAGMA synchronous = NORMAL")
                driver.execute("BEGIN IMMEDIATE")
                failed = self._run(Transaction(driver.cursor(), self._engine.dialect), group)
                if failed is None:
                    driver.execute("COMMIT")
                    for task in group:
                        task.done = True
            finally:
                if driver.in_transaction:
                    driver.execute("ROLLBACK")
                if unsynced:
                    driver.execute("PRAGMA synchronous = FULL")
            group = [task for task in group if not task.done]

    def _run(self, transaction: Transaction, group: list[_Task]) -> _Task | None:
        for task in group:
            try:
                task.result = task.job(transaction)
            except Exception as error:
                ours = isinstance(error, self._engine.dialect.loaded_dbapi.Error)
                task.error, task.done = self._failure(str(error)) if ours else error, True
                return task
        return None

    @contextmanager
    def reading(self, snapshot: bool = False) -> Iterator[sa.Connection]:
        with self._using(self._reader) as connection, connection.begin():
            if snapshot:
                connection.exec_driver_sql("BEGIN")
            yield connection

    def rows(self, statement: sa.ClauseElement, values: Row) -> list[tuple[Any, ...]]:
        """One statement needs no transaction."""
        with self._using(self._reader) as connection:
            return self._rows_on(connection, statement, values)

    def scrub(self) -> None:
        """Empty the write-ahead log, which has the old pages."""
        if not self._insist("PRAGMA wal_checkpoint(TRUNCATE)", 0):
            raise aif.JournalError(
                f"The content is erased, but another program is reading {self.name}, so a copy "
                "is still in its write-ahead log. Close that program, and erase again."
            )

    def close(self) -> None:
        _close(self._reader, self._writer)

    @contextmanager
    def _altering(self) -> Iterator[sa.Connection]:
        if not self._insist("PRAGMA journal_mode = WAL", "wal"):
            raise aif.JournalError(f"{self.name} cannot keep a write-ahead log. Use a local disk.")
        with self._using(self._writer) as connection, connection.begin():
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def _insist(self, pragma: str, wanted: object) -> bool:
        """For the statements that don't always wait for other connections by themselves."""
        give_up = time.monotonic() + self._wait_seconds
        while True:
            try:
                with self._using(self._writer) as connection, connection.begin():
                    if connection.exec_driver_sql(pragma).scalar() == wanted:
                        return True
            except aif.JournalError as error:
                if "locked" not in str(error) or time.monotonic() > give_up:
                    raise
            if time.monotonic() > give_up:
                return False
            time.sleep(0.02)

    @contextmanager
    def _using(self, line: _SharedConnection) -> Iterator[sa.Connection]:
        with line.turn, self._reporting():
            if line.in_use:  # by this thread: a finalizer or a signal handler has cut in
                raise self._failure("it is locked by the code that this call interrupted")
            try:
                line.in_use = True
                yield line.connection()
            finally:
                line.in_use = False


def _configure(driver: Any, record: object) -> None:
    driver.execute("PRAGMA synchronous = FULL")
    driver.execute("PRAGMA fullfsync = ON")  # without it, macOS stops at the disk's cache
    driver.execute("PRAGMA secure_delete = ON")


def _close(*lines: _SharedConnection) -> None:
    for line in lines:
        line.close()


def _prepare_file(path: Path, create: bool) -> None:
    """SQLite gives its other files the permissions of this one."""
    try:
        if create:
            make_private_folder(path.parent)
            with suppress(FileExistsError):
                path.touch(mode=0o600, exist_ok=False)
        if not path.stat().st_size and create and path.is_file():
            with suppress(PermissionError):  # another user has made it, to share it
                path.chmod(0o600)
    except OSError as error:
        raise aif.JournalError(
            f"The journal {path} cannot be opened: {error.strerror}. Check the path."
        ) from None


# A child inherits SQLite's belief that it holds the file's locks, but not the locks. The parent
# could then remove the log that the child writes to. So no connection is open across a fork.
_open: weakref.WeakSet[Sqlite] = weakref.WeakSet()
_forking = threading.Lock()
_held: list[Sqlite] = []


def _before_fork() -> None:
    _forking.acquire()
    for database in list(_open):
        database._reader.turn.acquire()
        database._writer.turn.acquire()
        _held.append(database)
        database.close()


def _after_fork(in_child: bool) -> None:
    while _held:
        database = _held.pop()
        if in_child:
            database._begin_queue()
        database._writer.turn.release()
        database._reader.turn.release()
    _forking.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork,
        after_in_parent=lambda: _after_fork(False),
        after_in_child=lambda: _after_fork(True),
    )
