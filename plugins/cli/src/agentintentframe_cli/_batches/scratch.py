"""A temporary database, so that memory does not grow with the batch. SQLite keeps it private."""

import sqlite3
from collections.abc import Iterator
from typing import Any


class Scratch:
    def __init__(self) -> None:
        self._database = sqlite3.connect("", check_same_thread=False)
        self.define("PRAGMA journal_mode = OFF; PRAGMA cache_size = -1000;")

    def define(self, tables: str) -> None:
        self._database.executescript(tables)

    def change(self, statement: str, *values: object) -> int:
        """How many rows it changed."""
        return self._database.execute(statement, values).rowcount

    def one(self, query: str, *values: object) -> Any:
        return self._database.execute(query, values).fetchone()

    def each(self, query: str, *values: object) -> Iterator[Any]:
        return self._database.execute(query, values)

    def close(self) -> None:
        self._database.close()
