"""A call's arguments as its handler will get them, with defaults at any depth and after conversion.

Each walk gives a value twice, as plain JSON: as it is shown to rules, facts and people, and as its
meaning, which is equal for two spellings of one value. A null that was left out is not shown.
"""

import dataclasses
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from datetime import date
from decimal import Decimal
from enum import Enum
from functools import partial
from ipaddress import IPv4Address
from typing import Any

from pydantic import BaseModel, RootModel
from pydantic_core import PydanticSerializationError, to_json, to_jsonable_python

from .._bounds import MAX_NESTING
from . import shapes
from .formats import TYPES, meaning_in, meaning_of

Path = tuple[str | int, ...]
Pair = tuple[Any, Any]  # as shown, and its meaning

_ABSENT: Any = object()
_SCALARS = (str, int, float, bool, type(None))
# Those that no handler of plain JSON would tell apart. A URL or a path it may take as it is spelt.
_SCHEMA_FORMATS = ("uuid", "date-time", "time", "duration", "decimal", "ipv6")
_MOST_DEFAULTS = 100_000


class BySchema:
    """For a handler that gets plain JSON, and is taken to read it as its schema says."""

    def __init__(self, root: shapes.Shape) -> None:
        self._root = root
        self._defaults = 0
        self.formats: list[tuple[Path, str]] = []

    def walk(self, value: Any, shape: list[Any], path: Path = ()) -> Pair:
        parts = [part for one in shape for part in shapes.applying(self._root, one, value)]
        if parts and isinstance(value, dict):
            return self._members(value, parts, path)
        if parts and isinstance(value, list):
            return _unzipped(
                self.walk(item, [shapes.item_shape(part, index) for part in parts], (*path, index))
                for index, item in enumerate(value)
            )
        if isinstance(value, int | float) and not isinstance(value, bool):  # perhaps a decimal
            parts = [part for one in shape for part in shapes.possible(self._root, one)]
            if "decimal" in map(shapes.format_in, parts):
                self.formats.append((path, "decimal"))
        elif isinstance(value, str):
            name = next((f for f in map(shapes.format_in, parts) if f in _SCHEMA_FORMATS), None)
            if name is not None and (meaning := meaning_in(name, value)) is not value:
                self.formats.append((path, name))
                return value, meaning
        return value, value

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


class ByType:
    """For a handler that gets Python values. `given` is the JSON that each was converted from."""

    def __init__(self) -> None:
        self.formats: list[tuple[Path, str]] = []

    def walk(self, value: Any, given: Any, path: Path = ()) -> Pair:
        if type(value) in _SCALARS:
            return given if value == given and type(value) is float else value, value
        if isinstance(value, Enum):
            return self.walk(value.value, given, path)
        if isinstance(value, RootModel):
            return self.walk(value.root, given, path)
        if isinstance(value, BaseModel):
            return self._members(_fields_of_model(value), given, path)
        if isinstance(value, Mapping):
            names = [self._alone(name)[0] for name in value]
            if _ABSENT in names:
                return given, given
            members = zip(names, value.values(), strict=True)
            return self._members(((str(k), inner, None) for k, inner in members), given, path)
        if isinstance(value, set | frozenset):
            return self._set(value, given, path)
        if isinstance(value, list | tuple | deque):
            same = isinstance(given, list) and len(given) == len(value)
            known = len(self.formats)
            pair = _unzipped(
                self.walk(item, given[index] if same else _ABSENT, (*path, index))
                for index, item in enumerate(value)
            )
            if _ABSENT not in pair[0]:
                return pair
            del self.formats[known:]
            return given, given
        for name, kind in TYPES.items():
            if isinstance(value, kind):
                self.formats.append((path, name))
                return _spelling(value, given), meaning_of(value)
        if isinstance(value, str | date | IPv4Address):
            return (text := _spelling(value, given)), text
        if dataclasses.is_dataclass(value) and isinstance(given, dict):
            return self._members(_fields_of_dataclass(value, given), given, path)
        return given, given  # such as a secret, whose own text is a mask

    def _members(self, fields: "Iterable[_Field]", given: Any, path: Path) -> Pair:
        shown, meaning = {}, {}
        given = given if isinstance(given, dict) else {}
        for name, value, make_default in fields:
            # A new id, or the time, would make each call a new one.
            if make_default is not None and make_default() != value:
                continue
            pair = self.walk(value, given.get(name, _ABSENT), (*path, name))
            if pair[0] is not _ABSENT:
                meaning[name] = pair[1]
                if value is not None or name in given:
                    shown[name] = pair[0]
        return shown, meaning

    def _set(self, value: Iterable[Any], given: Any, path: Path) -> Pair:
        pairs = [(self._alone(item), item) for item in value]
        if any(pair[0] is _ABSENT for pair, _ in pairs):
            return given, given
        ordered = [item for _, item in sorted(pairs, key=lambda entry: to_json(entry[0][1]))]
        both = self.walk(ordered, _ABSENT, path)
        self.formats.append((path, "set"))
        return both

    @staticmethod
    def _alone(value: Any) -> Pair:
        return ByType().walk(value, _ABSENT)


# A member's name and value, and its default's factory if that is what made the value.
_Field = tuple[str, Any, Callable[[], Any] | None]


def _fields_of_model(model: BaseModel) -> Iterable[_Field]:
    values = vars(model)
    for name, field in type(model).model_fields.items():
        make = None
        if field.default_factory is not None and name not in model.model_fields_set:
            make = partial(field.get_default, call_default_factory=True, validated_data=values)
        alias = field.validation_alias
        yield alias if isinstance(alias, str) else name, values[name], make
    for name, value in (model.model_extra or {}).items():
        yield name, value, None


def _fields_of_dataclass(value: Any, given: dict[str, Any]) -> Iterable[_Field]:
    for field in dataclasses.fields(value):
        made = field.name not in given and callable(field.default_factory)
        if field.init:
            yield field.name, getattr(value, field.name), field.default_factory if made else None  # type: ignore[misc]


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
    return [shown for shown, _ in both], [meaning for _, meaning in both]
