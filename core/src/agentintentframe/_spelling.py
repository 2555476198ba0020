"""Point out a misspelt optional member of an executor, a model or a store, which would be ignored.

A name is suspect only if it is one slip from the right one, holds the right kind of value, and is
used by none of its class's own methods.
"""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from types import CodeType
from typing import Any

Fits = Callable[[Any], bool]
_OTHER_WORDS = frozenset({"admin", "model"})


def slips_in(owner: object, members: Mapping[str, Fits]) -> list[tuple[str, str]]:
    """Each name that seems meant as one of `members`, with that member's."""
    own = tuple(getattr(owner, "__dict__", ()))
    return [
        (name, meant)
        for name, meant in _near_names(type(owner), own, tuple(members))  # type: ignore[arg-type]
        if _could_be(inspect.getattr_static(owner, name, None), members[meant])
    ]


def _could_be(value: object, fits: Fits) -> bool:
    if isinstance(value, property):  # it is not called, and may be anything but a method
        return fits not in (callable, inspect.isfunction, inspect.iscoroutinefunction)
    return fits(getattr(value, "__func__", value))


def slip_in_words(owner: object, name: str, meant: str) -> str:
    return f"{type(owner).__name__}.{name} is never used. If it is meant as {meant}, rename it."


def warn_of_slips(owner: object, members: Mapping[str, Fits]) -> None:
    for name, meant in slips_in(owner, members):
        warnings.warn(slip_in_words(owner, name, meant), stacklevel=4)


@lru_cache(maxsize=256)
def _near_names(
    kind: type, own: tuple[str, ...], members: tuple[str, ...]
) -> list[tuple[str, str]]:
    """From the instance up, as far as the class that has the right name."""
    found, wanted = [], set(members)
    for names in (own, *map(vars, kind.__mro__)):
        wanted.difference_update(names)
        for name in names:
            if name[:1] != "_" and name not in members and name not in _OTHER_WORDS:
                found += [(name, meant) for meant in sorted(wanted) if _is_one_slip(name, meant)]
    return [(name, meant) for name, meant in found if name not in _names_used_by(kind)]


def _is_one_slip(name: str, meant: str) -> bool:
    """One letter is added, dropped, changed or swapped. Case and underscores don't count."""
    ours, theirs = (word.lower().replace("_", "") for word in (name, meant))
    while ours and ours[:1] == theirs[:1]:
        ours, theirs = ours[1:], theirs[1:]
    swapped = ours[1::-1] + ours[2:]
    return theirs in (ours[1:], swapped) or theirs[1:] in (ours, ours[1:])


def _names_used_by(kind: type) -> set[str]:
    members = (member for base in kind.__mro__ for member in vars(base).values())
    codes = (member.__code__ for member in members if inspect.isfunction(member))
    return {name for code in codes for name in _names_read(code)}


def _names_read(code: CodeType) -> Iterator[str]:
    import dis

    for step in dis.get_instructions(code):
        if step.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            yield step.argval
        elif isinstance(step.argval, CodeType):
            yield from _names_read(step.argval)
