"""A memory journal's chosen ids, locks and blocked keys, once the process has forked."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Mapping

from .shared_table import Table, family_table


class SharedClaims:
    """A lock ends with its process. A block outlasts it, since the effect is no better known."""

    def __init__(self, locks: Mapping[str, str], blocks: Mapping[str, set[str]]) -> None:
        self._id = os.urandom(12).hex()
        self._table: Table = family_table()
        with self._table.locked():
            for name, owner in locks.items():
                self.lock(name, owner)
            for guard, effects in blocks.items():
                self._table.set(self._key("block", guard), sorted(effects))

    def take_id(self, run_id: str) -> bool:
        key = self._key("run", run_id)
        with self._table.locked():
            is_free = self._table.get(key) is None
            self._table.set(key, 1)
            return is_free

    def lock(self, name: str, owner: str) -> bool:
        table, key = self._table, self._key("lock", name)
        with table.locked():
            holder = table.get(key)
            if holder is not None and table.is_alive(holder[0]):
                return bool(holder == [table.me, owner])
            table.set(key, [table.me, owner])
            return True

    def unlock(self, name: str, owner: str) -> None:
        table, key = self._table, self._key("lock", name)
        with table.locked():
            if table.get(key) == [table.me, owner]:
                table.set(key, None)

    def block(self, guard: str, effect_id: str) -> None:
        with self._table.locked():
            self._table.set(self._key("block", guard), sorted({*self.blockers(guard), effect_id}))

    def unblock(self, guard: str, effect_id: str) -> None:
        with self._table.locked():
            others = [effect for effect in self.blockers(guard) if effect != effect_id]
            self._table.set(self._key("block", guard), others or None)

    def blockers(self, guard: str) -> list[str]:
        return self._table.get(self._key("block", guard)) or []

    def _key(self, kind: str, name: str) -> str:
        """A digest, since a lock's name may hold a tool's arguments."""
        text = f"{self._id} {kind} {name}".encode(errors="surrogatepass")
        return hashlib.blake2b(text, digest_size=16).hexdigest()
