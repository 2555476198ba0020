"""Could an item be an edited form of one that has left the input?

Each side has marks, and one mark in common means that it could. Ids settle the matter where both
have one. Otherwise any new item could, unless its fields name something else than the earlier run
acted on, by the `key` of every tool that it called.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from typing import Any

from .items import Item
from .keys import Key, digest, parse_key, who_of
from .rows import Row, restored


class Similarity:
    def __init__(self, tool_keys: Mapping[str, tuple[str, ...]]) -> None:
        self._tool_keys = tool_keys

    def marks_of_row(
        self, stored: Row, inputs: Mapping[str, Any] | None, is_met: bool
    ) -> Iterator[str]:
        """`inputs` are its frame's, if the journal has them. One that `is_met` has not left."""
        row, key = restored(stored), parse_key(stored["key"])
        if key and is_met:
            yield f"item {key.who} {key.content}"
            return
        is_open = not row.get("removed")  # else a whole input has been run without it
        has_id = key.has_own_id if key else row["id"] is not None
        if key:
            yield f"content {key.content}"
        elif inputs:  # release 0.1's key has no digest of the content alone
            yield f"fields {digest(inputs, 16)}"
        if has_id:
            yield f"id {key.who if key else who_of(row['id'])}"
        if is_open and row["id"] is not None:
            yield f"position {who_of(row['id'])}"
        scope = "without-id" if has_id else "any"
        for call in [*row.get("effects", ()), *row.get("approvals", ())] or [
            {"tool": None, "args": None}
        ]:
            names = self._tool_keys.get(call["tool"], ())
            # The model may have respelt the field for the tool, so both spellings are marks.
            for fields in (call["args"], *([] if inputs is None else [inputs])):
                if target := _target(names, fields):
                    yield f"{scope} {target}"
                if is_open:
                    yield f"{scope} lacks {names if target else ()}"

    def marks_of_item(self, item: Item, key: Key) -> Iterator[str]:
        yield f"item {key.who} {key.content}"
        yield f"{'id' if item.has_own_id else 'position'} {who_of(item.id)}"
        yield f"content {key.content}"
        yield f"fields {digest(item.fields, 16)}"
        for scope in ("any",) if item.has_own_id else ("any", "without-id"):
            for names in dict.fromkeys([(), *self._tool_keys.values()]):
                yield f"{scope} {_target(names, item.fields) or f'lacks {names}'}"


def _target(names: tuple[str, ...], fields: object) -> str | None:
    """What these fields say that a tool with that key acts on, if they name all of it."""
    if not (names and isinstance(fields, Mapping)):
        return None
    given = {str(name).casefold(): value for name, value in fields.items()}
    values = [given.get(name.casefold()) for name in names]
    if any(value in (None, "") for value in values):
        return None
    return digest([names, [_loosely(value) for value in values]], 24)


def _loosely(value: object) -> str:
    """Case, spacing and punctuation are what an edit is likely to mend."""
    text = str(value)
    with suppress(ArithmeticError):
        if len(text) < 25 and "e" not in text.lower():
            text = f"{Decimal(text).normalize():f}"
    return re.sub(r"[\W_]+", "", text.casefold())
