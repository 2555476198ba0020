"""What a batch has submitted and does not yet ask about. It is on disk, so memory stays flat."""

import json
import os
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple


class Ticket(NamedTuple):
    """A run, and what its item's row needs. `job_id` is the run's id less any `~2`."""

    run_id: str
    job_id: str | None
    id: str | int
    line: int | None
    key: str
    turn: int
    tries: int


class Backlog:
    """First in, first out."""

    def __init__(self, scratch: BinaryIO) -> None:
        self._file = scratch
        self._head = self._length = 0

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Ticket]:
        self._file.seek(self._head)
        return (Ticket(*json.loads(line)) for line in self._file)

    def add(self, ticket: Ticket) -> None:
        self._file.seek(0, os.SEEK_END)
        self._file.write(json.dumps(ticket).encode() + b"\n")
        self._length += 1

    def take(self) -> Ticket:
        ticket = next(iter(self))
        self._head, self._length = self._file.tell(), self._length - 1
        return ticket
