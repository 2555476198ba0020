"""A call's arguments as its handler will get them, with defaults at any depth and after conversion.

Each walk gives a value twice, as plain JSON: as it is shown to rules, facts and people, and as its
meaning, which is equal for two spellings of one value. A null that was left out is not shown.
"""

import dataclasses
import math
import re
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime
from decimal import Decimal
from enum import Enum
from ipaddress import IPv4Address
from typing import Any, NamedTuple
from uuid import UUID

from pydantic import AliasChoices, AliasPath, BaseModel, RootModel
from pydantic_core import PydanticSerializationError, to_jsonable_python

from .._bounds import MAX_NESTING
from . import shapes
from .formats import TYPES, meaning_in, meaning_of

Path = tuple[str | int, ...]
Pair = tuple[Any, Any]  # as shown, and its meaning

_ABSENT: Any = object()
_SCALARS = (str, int, float, bool, type(None))
# Those that no handler of plain JSON would tell apart. A URL or a path it may take as it is spelt.
_SCHEMA_FORMATS = [name for name in TYPES if name not in ("uri", "path")]
# Months, years and nanoseconds, which Python's types would round.
_IS_FINER = re.compile(r"^-?P[^T]*[YM]|:\d\d[.,]\d{7}")
_MOST_DEFAULTS = 100_000


class BySchema:
    """For a handler that gets plain JSON, and is taken to read it as its schema says."""

    def __init__(self, root: shapes.Shape) -> None:
        self._root = root
        self._defaults = 0
        self.formats: list[tuple[Path, str]] = []

    def walk(self, value: Any, shape: list[Any], path: Path = ()) -> Pair:
        parts = self._parts(shape, value) if isinstance(value, dict | list) else []
        if parts and isinstance(value, dict):
            return self._members(value, parts, path)
        if parts and isinstance(value, list):
            return _unzipped(
                self.walk(item, [shapes.item_shape(part, index) for part in parts], (*path, index))
                for index, item in enumerate(value)
            )
        if type(value) not in (str, int, float) or _IS_FINER.search(str(value)):
            return value, value
        # A plain value may fit several alternatives, and is read by any format that it is in.
        named = [shapes.format_in(p) for one in shape for p in shapes.possible(self._root, one)]
        for name in (n for n in _SCHEMA_FORMATS if n in named):
            if name == "decimal" and not isinstance(value, str):
                self.formats.append((path, name))
                break
            if isinstance(value, str) and (meaning := meaning_in(name, value)) is not value:
                self.formats.append((path, name))
                return value, meaning
        return value, value

    def _parts(self, shape: list[Any], value: Any) -> list[shapes.Shape]:
        return [part for one in shape for part in shapes.applying(self._root, one, value)]

    def _members(self, given: dict[str, Any], parts: list[shapes.Shape], path: Path) -> Pair:
        members, shown, meaning = dict(given), {}, {}
        for part in parts if len(path) < MAX_NESTING else ():
            for name, shape in part.get("properties", {}).items():
                for inner in () if name in members else shapes.conjuncts(self._root, shape):
                    if "default" in inner and self._defaults < _MOST_DEFAULTS:  # it may recurse
                        members.setdefault(name, inner["default"])
                        self._defaults += 1
        for name, inner in members.items():
            shape = [shapes.member_shape(part, name) for part in parts]
            shown[name], meaning[name] = self.walk(inner, shape, (*path, name))
            if inner is None and name not in given:
                del shown[name]
        return shown, meaning


class ByType(BySchema):
    """For a handler that gets Python values. Members keep the names that the schema gives them.

    Where a value cannot be matched with the JSON that it was `given` as, the schema has the say.
    """

    def convert(self, value: Any, given: Any, shape: list[Any], path: Path = ()) -> Pair:
        if type(value) in _SCALARS:
            if isinstance(value, float) and not math.isfinite(value):
                return str(value), str(value)
            return given if value == given and type(value) is float else value, value
        if isinstance(value, Enum | RootModel):
            inner = value.value if isinstance(value, Enum) else value.root
            return self.convert(inner, given, shape, path)
        if hasattr(value, "get_secret_value"):  # its own text is a mask
            return given, self._alone(value.get_secret_value())[1]
        if isinstance(value, set | frozenset):
            ordered = sorted(value, key=lambda item: repr(self._alone(item)[1]))
            both = self._items(ordered, _ABSENT, [], path)
            self.formats.append((path, "set"))
            return both
        if isinstance(value, list | tuple | deque):
            return self._items(value, given, shape, path)
        if (fields := self._fields_of(value, given)) is not None:
            return self._object(fields, given, shape, path)
        for name, kind in TYPES.items():
            if isinstance(value, kind):
                self.formats.append((path, name))
                return _spelling(value, given), meaning_of(value)
        if isinstance(value, bytes):
            return value.hex() if given is _ABSENT else given, value.hex()
        if isinstance(value, str | int | float | date | IPv4Address):
            return (plain := _spelling(value, given)), plain
        return (repr(value),) * 2 if given is _ABSENT else self.walk(given, shape, path)

    def _items(self, items: Sequence[Any], given: Any, shape: list[Any], path: Path) -> Pair:
        same = isinstance(given, list) and len(given) == len(items)
        parts = self._parts(shape, given) if same else []
        return _unzipped(
            self.convert(
                item,
                given[index] if same else _ABSENT,
                [shapes.item_shape(part, index) for part in parts],
                (*path, index),
            )
            for index, item in enumerate(items)
        )

    def _object(self, fields: dict[str, Any], given: Any, shape: list[Any], path: Path) -> Pair:
        shown, meaning = {}, {}
        given = given if isinstance(given, dict) else {}
        parts = self._parts(shape, given)
        for name, value in fields.items():
            inner = [shapes.member_shape(part, name) for part in parts]
            is_new = isinstance(value, _MadeByFactory)
            value = value.value if is_new else value
            pair = self.convert(value, given.get(name, _ABSENT), inner, (*path, name))
            if not is_new:  # a new id, or the time, would make each call a new one
                meaning[name] = pair[1]
            if pair[0] is not _ABSENT and (value is not None or name in given):
                shown[name] = pair[0]
        return shown, meaning

    def _fields_of(self, value: Any, given: Any) -> dict[str, Any] | None:
        """An object's members, by their names in JSON. `None` if those cannot be told."""
        if isinstance(value, BaseModel):
            return _fields_of_model(value)
        if dataclasses.is_dataclass(value):
            fields = {f.name: getattr(value, f.name) for f in dataclasses.fields(value) if f.init}
            made = (f.name for f in dataclasses.fields(value) if callable(f.default_factory))
            unset = [name for name in made if isinstance(given, dict) and name not in given]
            fields |= {name: _by_factory(fields[name]) for name in unset if name in fields}
        elif not isinstance(value, Mapping):
            return None
        elif all(type(name) is str for name in value):
            fields = dict(value)
        else:
            return {str(self._alone(name)[1]): inner for name, inner in value.items()}
        is_aliased = isinstance(given, dict) and not given.keys() <= fields.keys()
        return None if is_aliased else fields

    def _alone(self, value: Any) -> Pair:
        return ByType({}).convert(value, _ABSENT, [])


class _MadeByFactory(NamedTuple):
    value: Any


def _by_factory(value: Any) -> Any:
    return _MadeByFactory(value) if isinstance(value, UUID | datetime) else value


def _fields_of_model(model: BaseModel) -> dict[str, Any]:
    fields = {}
    for name, field in type(model).model_fields.items():
        is_made = field.default_factory is not None and name not in model.model_fields_set
        alias = field.validation_alias
        choices = alias.choices if isinstance(alias, AliasChoices) else [alias]
        paths = (choice.path if isinstance(choice, AliasPath) else [choice] for choice in choices)
        in_json = next((p[0] for p in paths if len(p) == 1 and isinstance(p[0], str)), name)
        fields[in_json] = _by_factory(vars(model)[name]) if is_made else vars(model)[name]
    return (model.model_extra or {}) | fields


def _spelling(value: Any, given: Any) -> Any:
    """A decimal stays a number or a text, as it was sent."""
    if isinstance(value, Decimal):
        meaning = meaning_of(value)
        return given if meaning_in("decimal", given) == meaning else meaning
    try:
        return to_jsonable_python(value)
    except PydanticSerializationError:
        return str(value)


def _unzipped(pairs: Iterable[Pair]) -> Pair:
    both = list(pairs)
    return [None if shown is _ABSENT else shown for shown, _ in both], [same for _, same in both]
