"""One run's record: an ordered list of events, each with metadata and, apart from it, content."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from .journal import Journal

JOURNAL_FORMAT = 2
_SCALARS = frozenset({str, int, float, bool, type(None)})

Data = dict[str, Any]
# Time, kind, metadata, content. Plain tuples, because a run writes a dozen at the least.
Entry = tuple[float, str, Data, Data | None]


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

    def to_dict(self) -> dict[str, Any]:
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
    """`children` are the runs nested in this one, and `outer` the one that it is nested in.

    `size` is about the characters of content. `cursor` is for the journal's own notes. While this
    process walks the run, `cancel(by)` stops it.
    """

    __slots__ = (
        "__weakref__",
        "calls",
        "cancel",
        "children",
        "chosen",
        "cursor",
        "entries",
        "heading",
        "journal",
        "listener",
        "lock",
        "outer",
        "size",
    )

    def __init__(self, heading: Heading, journal: Journal, chosen: bool) -> None:
        self.heading = heading
        self.journal = journal
        self.chosen = chosen  # the caller chose the id, so it must never be forgotten
        self.entries: list[Entry] = []
        self.calls: list[Data] = []  # the metadata of its model_call events, which views add up
        self.children: dict[str, RunLog] = {}
        self.listener: Callable[[Event], object] | None = None
        self.cancel: Callable[[str], object] | None = None
        self.lock = threading.RLock()
        self.size = 0
        self.outer: RunLog | None = None
        self.cursor: Any = None

    @property
    def run_id(self) -> str:
        return self.heading.run_id

    @property
    def identity(self) -> str:
        return self.entries[0][2]["identity"]  # type: ignore[no-any-return]

    def add(self, kind: str, data: Data, content: Data | None = None) -> None:
        at = time.time()
        self.entries.append((at, kind, data, content))
        if kind == "model_call":
            self.calls.append(data)
        if self.listener is not None:
            try:
                self.listener(Event(*self.heading, at, kind, private_copy(data)))
            except Exception as error:  # a dashboard's fault must not cost a paid-for answer
                import logging

                logger = logging.getLogger("agentintentframe")
                logger.warning("Telemetry raised %s on a %s event", type(error).__name__, kind)

    def events(self) -> list[Event]:
        return [
            Event(*self.heading, at, kind, private_copy(data)) for at, kind, data, _ in self.entries
        ]

    def last(self, *kinds: str) -> Entry | None:
        for entry in reversed(self.entries):
            if entry[1] in kinds:
                return entry
        return None

    def content_of(self, kind: str) -> Data:
        """The content of the last such event; empty if there is none or it was erased."""
        entry = self.last(kind)
        return (entry and entry[3]) or {}

    def family(self) -> Iterator[RunLog]:
        yield self
        for child in list(self.children.values()):
            yield from child.family()


def private_copy(value: Any) -> Any:
    """Readers get their own copy, so that none can rewrite the record."""
    if isinstance(value, dict):
        copy = dict(value)
        for key, inner in value.items():
            if type(inner) not in _SCALARS:
                copy[key] = private_copy(inner)
        return copy
    if isinstance(value, (list, tuple)):
        return [inner if type(inner) in _SCALARS else private_copy(inner) for inner in value]
    return value


def copy_of_messages(messages: Iterable[Data]) -> list[Data]:
    """`private_copy`, several times as fast on a conversation, whose turns are mostly just text."""
    return [
        {**turn} if len(turn) == 2 and type(turn.get("content")) is str else private_copy(turn)
        for turn in messages
    ]
