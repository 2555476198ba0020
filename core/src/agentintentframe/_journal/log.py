"""One run's log: its records in order, the state that they fold to, and the runs nested in it."""

from __future__ import annotations

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, MutableSequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from .._copies import private_copy
from . import records
from .account import Account
from .budget import Budget
from .entries import Data, Entry, entry_of, kind_of, metadata_of, record_of
from .records import Record
from .state import RunState

JOURNAL_FORMAT = 2
FAILED = "failed "  # before a guard, it blocks what must wait because a handler raised `ToolFailed`


class Heading(NamedTuple):
    """What every event of a run carries."""

    run_id: str
    trace_id: str
    intent_type: str
    capability: str


@dataclass(frozen=True, slots=True)
class Event:
    """Something that happened in a run. It holds metadata only, and is safe to log.

    `kind` is a stage's name or one of the gate's events; `at` is Unix time.
    """

    run_id: str
    trace_id: str
    intent_type: str
    capability: str
    at: float
    kind: str
    data: Mapping[str, Any]

    @property
    def record(self) -> Record:
        """This event as its type in `agentintentframe.records`, without content."""
        return record_of((self.at, self.kind, dict(self.data), None))

    def to_dict(self) -> dict[str, Any]:
        """Return the event as one flat dict, with the members of `data` at the top level."""
        return {
            "run_id": self.run_id,
            "trace_id": self.trace_id,
            "intent_type": self.intent_type,
            "capability": self.capability,
            "at": self.at,
            "kind": self.kind,
            **self.data,
        }


class RunLog:
    """One run's record.

    Args:
        heading: What each of its events carries.
        journal: Where it is stored.
        chosen: Whether the caller chose its id, which must then never be forgotten.

    Attributes:
        records: What has happened, in order. Add to it with `append`.
        state: What the records fold to.
        children: The runs nested in this one, by id. `outer` is the one that it is nested in.
        size: About how many characters of content it holds.
        cursor: For the journal's own notes.
        cancel: While this process is advancing the run, `cancel(by)` stops it.
    """

    __slots__ = (
        "__weakref__",
        "cancel",
        "children",
        "chosen",
        "cursor",
        "heading",
        "journal",
        "listener",
        "lock",
        "outer",
        "records",
        "size",
        "state",
    )

    def __init__(self, heading: Heading, journal: JournalWriter, chosen: bool) -> None:
        self.heading = heading
        self.journal = journal
        self.chosen = chosen
        self.records: list[Record] = []
        self.state = RunState()
        self.children: dict[str, RunLog] = {}
        self.listener: Callable[[Event], object] | None = None
        self.cancel: Callable[[str], object] | None = None
        self.lock = threading.RLock()
        self.size = 0
        self.outer: RunLog | None = None
        self.cursor: Any = None

    @property
    def run_id(self) -> str:
        """The run's id."""
        return self.heading.run_id

    @property
    def start(self) -> records.RunStarted:
        """The first record. Raises `LookupError` if the run has not begun."""
        if self.state.start is None:
            raise LookupError(f"The run {self.run_id!r} has no first event.")
        return self.state.start

    @property
    def entries(self) -> Entries:
        """The records in the form that a journal stores. It reads a run by appending to this."""
        return Entries(self)

    @entries.setter
    def entries(self, stored: Iterable[Entry]) -> None:
        self.load(map(record_of, stored))

    @property
    def calls(self) -> list[Data]:
        """The metadata of the run's model calls."""
        return list(map(metadata_of, self.state.booked_calls))

    def append(self, record: Record) -> None:
        """Add what has just happened, and tell the listener."""
        record.at = time.time()
        self.records.append(record)
        self.state.apply(record)
        if self.listener is not None:
            try:
                self.listener(self._event_of(record))
            except Exception as error:  # a dashboard's fault must not cost a paid-for answer
                import logging

                logger, kind = logging.getLogger("agentintentframe"), kind_of(record)
                logger.warning("Telemetry raised %s on a %s event", type(error).__name__, kind)

    def add(self, kind: str, data: Data, content: Data | None = None) -> None:
        """`append`, for an event in the form that a journal stores."""
        self.append(record_of((0.0, kind, data, content)))

    def load(self, stored: Iterable[Record]) -> None:
        """Make these the run's records, and fold them afresh."""
        kept, state = list(stored), RunState()
        for record in kept:
            state.apply(record)
        self.records, self.state = kept, state

    def erase_content(self) -> None:
        """Drop the content of this run's records, and keep their metadata."""
        self.load(
            replace(r, content=None, extra=r.extra and (r.extra[0], {})) for r in self.records
        )

    def events(self) -> list[Event]:
        """Return the records as `Event`s, which hold no content."""
        return list(map(self._event_of, list(self.records)))

    def family(self) -> Iterator[RunLog]:
        """This run, and then all that are nested in it."""
        yield self
        for child in list(self.children.values()):
            yield from child.family()

    def _event_of(self, record: Record) -> Event:
        return Event(*self.heading, record.at, kind_of(record), private_copy(metadata_of(record)))

    def last(self, *kinds: str) -> Entry | None:
        """The latest of `entries` that is of one of these kinds."""
        return next((entry_of(r) for r in reversed(self.records) if kind_of(r) in kinds), None)

    def content_of(self, kind: str) -> Data:
        """The content of the latest of `entries` of this kind. It is empty if there is none."""
        return ((entry := self.last(kind)) and entry[3]) or {}


class Entries(MutableSequence[Entry]):
    """A log's records as tuples. Each is made when it is read, so changing one changes nothing."""

    def __init__(self, log: RunLog) -> None:
        self._log = log

    def __repr__(self) -> str:
        return repr(self[:])

    def __len__(self) -> int:
        return len(self._log.records)

    def __getitem__(self, index: Any) -> Any:
        found = self._log.records[index]
        return list(map(entry_of, found)) if isinstance(index, slice) else entry_of(found)

    def __setitem__(self, index: Any, given: Any) -> None:
        changed = list(self._log.records)
        changed[index] = map(record_of, given) if isinstance(index, slice) else record_of(given)
        self._log.load(changed)

    def __delitem__(self, index: Any) -> None:
        changed = list(self._log.records)
        del changed[index]
        self._log.load(changed)

    def insert(self, index: int, entry: Entry) -> None:
        self[index:index] = [entry]

    def append(self, entry: Entry) -> None:
        self._log.records.append(record := record_of(entry))
        self._log.state.apply(record)


class JournalWriter(ABC):
    """The half of a `Journal` that only the runtime calls."""

    durable = False

    @abstractmethod
    def open(self, log: RunLog) -> bool:
        """Take ownership of a new run. Returns false if its id is already used."""

    @abstractmethod
    def claim(self, log: RunLog) -> bool:
        """Take ownership of an existing run, and update its log. False while another owns it."""

    def amending(self, log: RunLog) -> AbstractContextManager[object]:
        """Return a context in which events may be added to a run that the caller is not running."""
        return nullcontext()

    @abstractmethod
    def commit(self, log: RunLog) -> None:
        """Store the events so far. It is called before every model call and every tool call."""

    @abstractmethod
    def release(self, log: RunLog, keep_until: float) -> None:
        """Give up ownership of a run. It may be dropped after `keep_until`, in Unix time."""

    def request_cancel(self, log: RunLog, by: str) -> AbstractContextManager[object]:
        """Return a context in which another process that runs this run is asked to cancel it."""
        return nullcontext()

    @abstractmethod
    def account(self, budget: Budget) -> Account:
        """Return the account that all runs on this budget share."""

    def credit(self, budget: Budget, picos: int) -> None:
        """Refund `picos` picodollars to a budget, after a `charge_written_off` event."""
        self.account(budget).settle(0, -picos)

    @abstractmethod
    def lock(self, name: str, owner: str) -> bool:
        """Try to take the named lock for `owner`, without waiting. False if it is in use."""

    @abstractmethod
    def unlock(self, name: str, owner: str) -> None:
        """Release the named lock, if `owner` holds it."""

    @abstractmethod
    def block(self, log: RunLog, guard: str, effect_id: str) -> None:
        """Stop every run from making the tool calls that `guard` identifies, until `unblock`."""

    @abstractmethod
    def unblock(self, log: RunLog, guard: str, effect_id: str) -> None:
        """Lift an effect's block. `guard` is empty if the effect's content was erased."""

    @abstractmethod
    def blocker(self, guard: str) -> str | None:
        """Return the id of an effect that blocks the calls which `guard` identifies, or `None`."""
