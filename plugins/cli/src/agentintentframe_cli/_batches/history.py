"""What a batch did before this command, by its rows and its journal, and so which items are done.

A run's id is `PLACE-KEY`, where the place stands for the output's first path, the capability and
the context. So runs are found whatever became of the file, and even if the frame has been edited.
Release 0.1 named them `BATCH-KEY`, with its own keys, and its rows and runs are taken over.
"""

import re
from collections.abc import Iterator

import agentintentframe as aif

from .._errors import Misuse
from .basis import UNREADABLE
from .items import BadRow, Item
from .keys import Key, digest, old_key, who_of
from .output import Output
from .rows import Row
from .template import Template

_TABLES = """
CREATE TABLE contents (digest TEXT PRIMARY KEY, times INT) WITHOUT ROWID;
CREATE TABLE runs (key TEXT PRIMARY KEY, run_id TEXT, status TEXT) WITHOUT ROWID;
"""
_LATER_TRY = re.compile(r"[+~].*")


class History:
    """Call `load` before anything but `require_related`."""

    def __init__(self, output: Output, template: Template) -> None:
        self._output, self._template, self._index = output, template, output.index
        self._index.define(_TABLES)
        self._journal: aif.Journal = aif.MemoryJournal()
        self._prefixes: list[str] = []
        self._has_old = self.has_past = False

    def load(self, journal: aif.Journal) -> None:
        self._journal, index, batch = journal, self._index, self._output.batch
        self._prefixes = [digest([batch[8:], self._template.purpose], 8) + "-"]
        if next(journal.runs(prefix=f"{batch}-"), None):
            self._prefixes.append(f"{batch}-")
        for info in self.runs():  # newest first, so each key gets its latest try
            note = "INSERT OR IGNORE INTO runs VALUES (?, ?, ?)"
            index.change(note, key_in(info.run_id), info.run_id, info.status)
        if self._prefixes[1:]:  # a row that was taken over has a new key, and its run the old one
            taken = "SELECT key, run_id FROM rows WHERE key GLOB '*-*' AND run_id GLOB ?"
            for key, run_id in index.each(taken, f"{batch}-*"):
                index.change("UPDATE OR IGNORE runs SET key = ? WHERE key = ?", key, key_in(run_id))
        keys = "SELECT 1 FROM (SELECT key FROM rows UNION ALL SELECT key FROM runs)"
        self.has_past = bool(index.one(keys))
        self._has_old = bool(index.one(f"{keys} WHERE key NOT GLOB '*-*'"))

    def runs(self, status: str | None = None) -> Iterator[aif.RunInfo]:
        """The batch's own runs, as they stand now. Those nested in them are left out."""
        for prefix in self._prefixes:
            found = self._journal.runs(status=status, prefix=prefix)
            yield from (info for info in found if not info.parent)

    def spent_usd(self) -> float:
        """What this frame, model and policy have cost in the journal's runs."""
        new, *old = self._prefixes
        prefixes = (new + self._template.work, *old)
        runs = (info for prefix in prefixes for info in self._journal.runs(prefix=prefix))
        return sum(info.cost_picos for info in runs) / 10**12

    def spent_elsewhere_usd(self) -> float:
        """What the rows have cost whose runs are not in this journal."""
        costs = "SELECT key, cost FROM rows UNION ALL SELECT key, cost FROM tried"
        query = f"SELECT total(cost) FROM ({costs}) WHERE key NOT IN (SELECT key FROM runs)"
        return float(self._index.one(query)[0])

    def require_related(self, items: Iterator[Item | BadRow], source: str) -> None:
        """Results of which not one belongs to these items are another batch's."""
        if self._output.results < 2:
            return
        keys = ((item, self._key_of(item)) for item in items if isinstance(item, Item))
        query = "SELECT 1 FROM rows WHERE key = ? OR key BETWEEN ? AND ?"
        acted = "SELECT 1 FROM rows WHERE acted AND key BETWEEN ?1 AND ?1 || '~'"
        related = any(
            self._index.one(query, old_key(item, key), key.stem, f"{key.stem}~")
            # Edits that will be held must not be sent to a new file, where they would act again.
            or (item.has_own_id and self._index.one(acted, f"{key.work}-{key.who}-"))
            for item, key in keys
        )
        self._index.change("DELETE FROM contents")
        if not related:
            raise Misuse(
                f"{self._output.given} holds results, and none is for an item in {source}, so it "
                "is left as it is. Choose another --out, where every item is new work and any side "
                "effect is done again."
            )

    def _key_of(self, item: Item) -> Key:
        """Without an id, an item is known by its content, so it may move and not be paid again."""
        content, template = digest([item.fields, item.text], 16), self._template
        if item.has_own_id:
            who = who_of(item.id)
        else:
            count = "INSERT INTO contents VALUES (?, 1) ON CONFLICT DO UPDATE SET times = times + 1"
            who = f"n{self._index.one(f'{count} RETURNING times', content)[0]}"
        return Key(template.work, who, content, template.basis_of(item).digest)

    def meet(self, entry: Item | BadRow) -> tuple[Item, Key] | BadRow:
        """Take the input's next entry. Raises `Misuse` if its earlier answer cannot be judged."""
        if isinstance(entry, BadRow):
            return self._output.meet(entry, None) or entry
        key = self._key_of(entry)
        if bad := self._output.meet(entry, key):
            return bad
        old = old_key(entry, key) if self._has_old else ""
        if key.basis == UNREADABLE and (
            self._has_between(key.stem, key.stem + "g") or self._was_answered(old)
        ):
            raise Misuse(
                "A document that the frame names is missing or cannot be read, so the earlier "
                "answers cannot be checked against it, and are left as they are. For the cause, "
                "run aif check on the frame with the same --artifacts or --app."
            )
        if old and not self._has_between(key.stem, key.stem + "~"):
            self._take_over(old, entry, key)
        return entry, key

    def _has_between(self, low: str, high: str) -> bool:
        query = "SELECT 1 FROM {} WHERE key BETWEEN ?1 AND ?2"
        both = f"{query.format('rows')} UNION ALL {query.format('runs')}"
        return self.has_past and bool(self._index.one(both, low, high))

    def _was_answered(self, key: str) -> bool:
        return bool(self._index.one("SELECT 1 FROM rows WHERE key = ?", key))

    def _take_over(self, old: str, item: Item, key: Key) -> None:
        """Release 0.1's key says nothing of stored documents, so the journal is asked."""
        documents, run_id = self._template.basis_of(item).documents, self.latest_run(old)
        if documents and run_id and (log := self._journal.find(run_id)):
            read = log.state.artifacts.artifacts if log.state.artifacts else {}
            if any(read.get(name, text) != text for name, text in documents.items()):
                return
        self._index.change("UPDATE runs SET key = ? WHERE key = ?", str(key), old)
        self._output.rename(old, key)

    def standing_row(self, item: Item, key: Key) -> Row | None:
        """The item's row, if there is nothing more to do for it."""
        row = self._output.row_for(item, key)
        # Only the journal that has the run can go on with it. Another would repeat its effects.
        if row and (row["final"] or (row["acted"] and not self._journal.find(row["run_id"]))):
            return row
        return None

    def has_other_basis(self, key: Key) -> bool:
        """Whether the item has a row from other documents or prompts."""
        query = "SELECT 1 FROM rows WHERE key BETWEEN ? AND ? AND key != ?"
        return bool(self._index.one(query, key.stem, f"{key.stem}~", str(key)))

    def latest_run(self, key: str) -> str | None:
        found = self.has_past and self._index.one("SELECT run_id FROM runs WHERE key = ?", key)
        return str(found[0]) if found else None

    def job_id(self, key: Key, afresh: bool) -> str | None:
        """The id that the item's runs share. `afresh` gives one that follows it: `ID+2`."""
        if not self._journal.durable:  # it would remember every chosen id, and none is of use
            return None
        if (latest := self.latest_run(str(key))) is None:
            return f"{self._prefixes[0]}{key}"
        job_id = latest.partition("~")[0]
        first, _, number = job_id.partition("+")
        return f"{first}+{int(number or 1) + 1}" if afresh else job_id

    def unmet_runs(self) -> Iterator[tuple[str, str, str]]:
        """The key, id and status of each run that has neither an item in the input nor a row."""
        return self._index.each(
            "SELECT key, run_id, status FROM runs "
            "WHERE NOT EXISTS (SELECT 1 FROM seen WHERE seen.key = runs.key) "
            "AND NOT EXISTS (SELECT 1 FROM rows WHERE rows.key = runs.key)"
        )


def key_in(run_id: str) -> str:
    return _LATER_TRY.sub("", run_id.partition("-")[2])
