"""Keep an edited item from acting twice.

An edited item has another key, and a new run knows nothing of an earlier one's effects. So once the
whole input is read, the runs whose items are no longer in it are looked at. An item that could be
an edit of one that acted is held. One that could be an edit of an unfinished run ends it first.
"""

import json
import shlex
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import asdict
from typing import Any

import agentintentframe as aif
from agentintentframe import records
from agentintentframe.storage import (
    ENDED,
    RunLog,
    effects_in,
    info_of,
)

from .._visibility import printable, view_of
from .history import History
from .items import Item
from .keys import Key, parse_key
from .output import Output
from .rows import Row, members_of, restored, row_of_held, superseded
from .similarity import Similarity
from .tally import Tally

_BY = "aif batch"
# `save` says that the output lacks the row as it is here.
_TABLES = """
CREATE TABLE former (key TEXT PRIMARY KEY, row TEXT, save INT) WITHOUT ROWID;
CREATE TABLE marks (mark TEXT, state TEXT, key TEXT, PRIMARY KEY (mark, state, key)) WITHOUT ROWID;
CREATE INDEX marks_by_key ON marks (key);
"""


class Edits:
    """`redo` has the ids to run all the same, and is `None` for all. A dry run ends no run."""

    def __init__(
        self,
        frame: aif.RequestFrame,
        runtime: aif.FrameRuntime,
        output: Output,
        history: History,
        tally: Tally,
        redo: Collection[str] | None = (),
        dry_run: bool = False,
    ) -> None:
        self._frame, self._runtime, self._journal = frame, runtime, runtime.journal
        self._output, self._history, self._tally = output, history, tally
        self._index, self.redo, self._dry_run = output.index, redo, dry_run
        self._index.define(_TABLES)
        tools = (*runtime.tools, *getattr(runtime.executor, "attached_tools", ()))
        self._similarity = Similarity(
            {tool.name: tuple(runtime.policy.key_of(tool)) for tool in tools}
        )
        self._has_former = False

    def survey(self, has_work: bool) -> None:
        """Call it when the input is read. With no work to do, only unfinished runs matter."""
        for row in self._output.unmet_rows(open_only=not has_work):
            self._note(row["key"], row["run_id"], row)
        for key, run_id, status in self._history.unmet_runs():
            if has_work or status not in ENDED:
                self._note(key, run_id, None, save=status not in ENDED)

    def _note(self, key: str, run_id: str, row: Row | None, save: bool = False) -> None:
        """Record where a run stands now. If it is queued and has done nothing, it is ended."""
        log, inputs = self._journal.find(run_id), None
        if log is not None:
            if info_of(log).status == "queued" and not (self._dry_run or any(_effects_in(log))):
                log = self._cancel(run_id)
            inputs = log.state.request.frame.inputs if log.state.request else None
            if row is None or not row["final"]:
                save, row = save or row is not None, self._row_of(log, key, row)
        assert row is not None
        states = ["acted"] * bool(row.get("effects")) + ["open"] * bool(
            log and not log.state.is_final
        )
        self._index.change("DELETE FROM marks WHERE key = ?", key)
        if states or save:
            self._keep(row, save)
        is_met = (parsed := parse_key(key)) is not None and self._output.has_met(parsed)
        for mark in self._similarity.marks_of_row(row, inputs, is_met) if states else ():
            self._has_former = True
            for state in states:
                self._index.change("INSERT OR IGNORE INTO marks VALUES (?, ?, ?)", mark, state, key)

    def _keep(self, row: Row, save: bool) -> None:
        note = "INSERT OR REPLACE INTO former VALUES (?, ?, ?)"
        self._index.change(note, row["key"], json.dumps(row), save)

    def _row_of(self, log: RunLog, key: str, earlier: Row | None) -> Row:
        outcome = None
        with suppress(aif.RunStateError):  # its answer was erased
            outcome = self._journal.outcome(log.run_id)
        members = members_of(outcome and printable(self._journal, outcome), self._frame)
        if outcome is None:
            status = info_of(log).status if log.state.has_ended else "pending"
            members |= {"status": status, "fulfilled": status == "fulfilled", "run_id": log.run_id}
            members |= {
                "effects": list(_effects_in(view_of(log, "approver").log)),
                "final": log.state.has_ended,
            }
        if (parsed := parse_key(key)) and not self._output.batch.startswith(parsed.work):
            members.pop("usage", None)  # it was spent under another frame's budget
        earlier = earlier or {"id": None, "line": None}
        row = {"id": restored(earlier)["id"], **members, "line": earlier["line"], "key": key}
        row |= {"removed": True} if earlier.get("removed") else {}
        is_record = "was" in earlier or earlier["id"] is None
        return superseded(row, earlier["id"] is not None) if is_record else row

    def _cancel(self, run_id: str) -> RunLog:
        with suppress(aif.RunStateError):  # it has ended, or is still inside a call
            self._runtime.cancel(run_id, by=_BY)
        return self._journal.require(run_id)

    def was_cancelled(self, key: Key) -> bool:
        """Whether an earlier command ended the item's run before it had done anything."""
        query = "SELECT run_id FROM runs WHERE key = ? AND status = 'refused'"
        found = self._history.has_past and self._index.one(query, str(key))
        log = self._journal.find(found[0]) if found else None
        return log is not None and _was_superseded(log) and not any(_effects_in(log))

    def hold(self, item: Item, key: Key) -> Row | None:
        """The row that says why the item may not be run, or else `None`."""
        if not self._has_former:
            return None
        marks = list(self._similarity.marks_of_item(item, key))
        while True:
            if former := self._find(marks, "acted"):
                held = self._held(item, key, former)
                if self.redo is not None and str(item.id) not in self.redo:
                    return None if self._was_let_through(key) else held
            if self._dry_run or (former := self._find(marks, "open")) is None:
                return None
            if self._tally.interrupted:
                return row_of_held(item, f"The run {former['run_id']} has not ended. Run it again.")
            self._cancel(former["run_id"])  # it waits for a worker's call, or a dead one's lease
            self._note(former["key"], former["run_id"], former | {"final": False})

    def _find(self, marks: list[str], state: str) -> Row | None:
        query = "SELECT row FROM marks JOIN former USING (key) WHERE mark = ? AND state = ? LIMIT 1"
        found = next(filter(None, (self._index.one(query, mark, state) for mark in marks)), None)
        return json.loads(found[0]) if found else None

    def _was_let_through(self, key: Key) -> bool:
        """An earlier command took this very item up, so it is no edit, or it was meant."""
        if self._output.last_try(str(key)):
            return True
        log = self._journal.find(run_id) if (run_id := self._history.latest_run(str(key))) else None
        return log is not None and (info_of(log).status != "refused" or any(_effects_in(log)))

    def _held(self, item: Item, key: Key, former: Row) -> Row:
        """It has the former row's `key` if that stands for the item, so that none is added."""
        parsed = parse_key(former["key"])
        same_id = parsed.who == key.who if parsed else str(former["id"]) == str(item.id)
        is_its_own = item.has_own_id and same_id
        if is_its_own and former["id"] is None:
            former = superseded(restored(former) | {"id": item.id})
        if "was" in former:  # the output may lack it
            self._keep(former, save=True)
        effects = ", ".join(
            dict.fromkeys(f"{e['tool']} ({e['status']})" for e in former["effects"])
        )
        cause = (
            "This item, or a document or prompt of its, has changed since its run"
            if is_its_own
            else "This may be a changed form of an item whose run"
        )
        row = row_of_held(
            item,
            f"{cause} {former['run_id']} called {effects}. It was not run, since that could happen "
            f"twice. To run it all the same, add --redo {shlex.quote(str(item.id))}.",
        )
        return row | {"key": former["key"] if is_its_own else None}

    def save(self) -> None:
        """Put in the output what the journal knows and it lacks."""
        for key, text in self._index.each("SELECT key, row FROM former WHERE save"):
            row = json.loads(text)
            if row.get("effects") or row["status"] in ("fulfilled", "pending"):
                self._output.write(row)
            else:
                self._output.drop(key)


def _was_superseded(log: RunLog) -> bool:
    return isinstance(ending := log.state.ending, records.Escalate) and ending.by == _BY


def _effects_in(log: RunLog) -> Iterator[dict[str, Any]]:
    """For a run with no outcome to list them: it was cut short, or erased."""
    return map(asdict, effects_in(log))
