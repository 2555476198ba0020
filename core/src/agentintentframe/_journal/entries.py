"""Records in the form that journals store and telemetry sees, and back.

That form is a tuple of the time, the kind, and two plain dicts. A field is left out if it has its
default. Figures and lists are validated as they are read, so no reader does arithmetic on text.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import MISSING, fields
from functools import cache, reduce
from operator import or_
from types import GenericAlias, NoneType, UnionType
from typing import (
    Annotated,
    Any,
    Literal,
    NamedTuple,
    NotRequired,
    Union,
    get_args,
    get_origin,
    get_type_hints,
)

from pydantic import PlainValidator, TypeAdapter, ValidationError
from typing_extensions import TypedDict, is_typeddict

from .._codes import Reason
from .._errors import MalformedRecord
from . import contents, records
from .records import Record

Data = dict[str, Any]
Entry = tuple[float, str, Data, Data | None]  # the time, the kind, the metadata and the content

_OF_EVERY_RECORD = ("at", "content", "extra")
_OF_A_REASON = ("code", "message", "retryable")
_NEEDED = re.compile(r"could cost \$([\d,]+)\.(\d+) \(([\d,]+) tokens in")


def kind_of(record: Record) -> str:
    return record.stored_kind if isinstance(record, records.Unrecognised) else record.kind


def entry_of(record: Record) -> Entry:
    """Return a record as the tuple that a journal stores: (time, kind, metadata, content)."""
    return record.at, kind_of(record), metadata_of(record), content_of(record)


def metadata_of(record: Record) -> Data:
    data = {} if isinstance(record, records.Unrecognised) else members_of(record)
    if isinstance(record, records.Admit) and record.violations is None:  # it recorded no grounds
        data = {"attempt": record.attempt, "signal": record.signal}
    elif isinstance(record, records.Unfulfilled):
        data["reasons"] = [
            {name: getattr(r, name) for name in _OF_A_REASON} for r in record.reasons
        ]
    return data if record.extra is None else data | record.extra[0]


def content_of(record: Record) -> Data | None:
    if (content := record.content) is None or isinstance(record, records.Unrecognised):
        return content  # type: ignore[no-any-return]
    members = members_of(content)
    if isinstance(content, contents.Recalled):
        members["calls"] = list(map(members_of, content.calls))
    return members if record.extra is None else members | record.extra[1]


def members_of(value: Any) -> Data:
    members = {}
    for name, default in _defaults_of(type(value)):  # type: ignore[arg-type]
        if (member := getattr(value, name)) is not default and member != default:
            members[name] = member
    return members


@cache
def _defaults_of(cls: type) -> list[tuple[str, Any]]:
    """Each stored field, with the value at which it is left out."""
    own = _OF_EVERY_RECORD if issubclass(cls, Record) else ()
    stored = (member for member in fields(cls) if member.name not in own)
    return [(f.name, MISSING if f.metadata.get("always") else f.default) for f in stored]


def record_of(entry: Entry) -> Record:
    """Return the typed record of a stored tuple.

    Raises `MalformedRecord` if a member is missing, or is of the wrong type.
    """
    at, kind, data, content = entry
    if (cls := records.KINDS.get(kind)) is None:
        return records.Unrecognised(at=at, stored_kind=kind, content=content, extra=(data, {}))
    reader = _reader_of(kind)
    try:
        if cls is records.Escalate:
            data = _with_shortfall(data)
        members = reader.validate(data)
        known, unknown = _split(content, reader.content) if content else (None, {})
    except (ValidationError, LookupError, TypeError, ValueError) as error:
        raise MalformedRecord(f"Its {kind} event is malformed ({type(error).__name__}).") from None
    others = {name: data[name] for name in data if name not in members}
    extra = (others, unknown) if others or unknown else None
    return cls(at=at, content=known, extra=extra, **members)


class _Reader(NamedTuple):
    validate: Callable[[Data], Data]
    content: type | None


@cache
def _reader_of(kind: str) -> _Reader:
    cls = records.KINDS[kind]
    hints, shape = get_type_hints(cls, include_extras=True), {}
    for member in fields(cls):
        if member.name not in _OF_EVERY_RECORD:
            is_required = member.default is MISSING and member.default_factory is MISSING
            hint = _checked_as(hints[member.name])
            shape[member.name] = hint if is_required else NotRequired[hint]
    adapter: TypeAdapter[Any] = TypeAdapter(TypedDict("Metadata", shape))  # type: ignore[operator]
    return _Reader(adapter.validator.validate_python, next(iter(get_args(hints["content"])), None))


def _checked_as(hint: Any) -> Any:
    """Any label or flag is taken, since an application may have given a path for a name."""
    origin, inner = get_origin(hint), get_args(hint)
    if origin in (Annotated, Literal) or hint in (records.Shortfall, NoneType):
        return hint
    if origin in (Union, UnionType):
        return reduce(or_, map(_checked_as, inner))
    if origin is Sequence:
        return GenericAlias(Sequence, _checked_as(inner[0]))
    if origin is dict or is_typeddict(hint):
        return GenericAlias(dict, (Any, _checked_as(inner[1]) if inner else Any))
    return Annotated[Any, PlainValidator(lambda given: Reason(**given))] if hint is Reason else Any


def recalled_call_of(members: Data) -> contents.RecalledCall:
    return _split(members, contents.RecalledCall)[0]  # type: ignore[no-any-return]


def _split(content: Data, cls: type | None) -> tuple[Any, Data]:
    """The content as its type, and the members that the type does not name."""
    if cls is None:
        raise TypeError("this kind of event has no content")
    names = dict(_defaults_of(cls))
    known = {name: value for name, value in content.items() if name in names}
    if cls is contents.Recalled:
        known["calls"] = list(map(recalled_call_of, known["calls"]))
    return cls(**known), {name: value for name, value in content.items() if name not in names}


def _with_shortfall(data: Data) -> Data:
    """In format 1, only a refusal's message had the figures of the limit that stopped the run."""
    if "shortfall" in data or list(data["codes"][:1]) != ["BUDGET_EXHAUSTED"]:
        return data
    message = data["reasons"][0]["message"]
    budget, needed = re.search(r" the budget ['\"](.*?)['\"] ", message), _NEEDED.search(message)
    if budget is None and "the run's cost_usd" not in message:
        return data
    shortfall: Data = {"budget": budget and budget[1], "needed_picos": None, "input_tokens": None}
    if needed:
        whole, fraction, tokens = (part.replace(",", "") for part in needed.groups())
        shortfall |= {"needed_picos": int(whole + fraction.ljust(12, "0"))}
        shortfall |= {"input_tokens": int(tokens)}
    return data | {"shortfall": shortfall}
