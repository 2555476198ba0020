"""An item's key, which is equal for two items only if one's answer would do for the other.

It is four digests, `WORK-WHO-CONTENT-BASIS`: what the command line gives every item, the item's
id, its fields or text, and its documents and prompts. A run's id ends with the key, so the journal
alone can tell that two runs were for versions of one item.
"""

import hashlib
import json
from typing import NamedTuple

from .items import Id, Item


class Key(NamedTuple):
    """For an item with no id, `who` is `n1`, or `n2` for the second with that content."""

    work: str
    who: str
    content: str
    basis: str

    def __str__(self) -> str:
        return "-".join(self)

    @property
    def stem(self) -> str:
        """What stays the same when only the documents or the prompts change."""
        return f"{self.work}-{self.who}-{self.content}-"

    @property
    def has_own_id(self) -> bool:
        return not self.who.startswith("n")


def parse_key(text: str) -> Key | None:
    """`None` for a key of release 0.1, which is one digest of the id and the content."""
    return Key(*parts) if len(parts := text.split("-")) == len(Key._fields) else None


def old_key(item: Item, key: Key) -> str:
    """The key that release 0.1 gave this item."""
    if item.has_own_id:
        return digest([str(item.id), item.fields, item.text], 24)
    return digest([digest(item.fields, 24), int(key.who[1:])], 24)


def who_of(item_id: Id) -> str:
    return hashlib.sha256(name_of(item_id).encode()).hexdigest()[:16]


def name_of(item_id: Id) -> str:
    """7 and "7" are one id. A file's name may hold what SQLite cannot store."""
    return ascii(str(item_id))


_ENCODER = json.JSONEncoder(sort_keys=True, default=lambda raw: hashlib.sha256(raw).hexdigest())


def digest(value: object, length: int) -> str:
    return hashlib.sha256(_ENCODER.encode(value).encode()).hexdigest()[:length]
