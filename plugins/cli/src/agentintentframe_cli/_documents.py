"""Tell what kind of document a file holds, by its keys, misspelt or not."""

from collections.abc import Callable, Mapping
from itertools import islice
from typing import Any, TypeVar

import agentintentframe as aif

from ._wording import closest

T = TypeVar("T")

_KEYS = {
    "frame": {*aif.RequestFrame.model_fields, "retries"} - {"version"},
    "policy": {*aif.OrgPolicy.model_fields} - {"version"},
    "price file": {"models"},
    "table of cases": {"cases", "defaults"},
}
_KIND_BY_KEY = {key: kind for kind, keys in _KEYS.items() for key in keys}
_REQUIRED = ("capability", "objective", "cases")  # these say more than an optional key does
_MOST_KEYS = 100
_WHAT_A_FRAME_IS = (
    "FRAME is a YAML or JSON file that says what is asked, and a document goes in --artifact. "
    "For an example, see: aif run --help"
)


def kind_of(data: Any) -> str | None:
    """The kind that most of the keys belong to, or `None` if that is not clear."""
    scores = dict.fromkeys(_KEYS, 0)
    for key in islice(data, _MOST_KEYS) if isinstance(data, Mapping) else ():
        if key != "version" and (known := closest(str(key), _KIND_BY_KEY)):
            scores[_KIND_BY_KEY[known]] += (2 if known == key else 1) + (known in _REQUIRED)
    best, second = sorted(scores, key=scores.__getitem__, reverse=True)[:2]
    return best if scores[best] > scores[second] else None


def load_as(kind: str, path: str, interpret: Callable[[Any], T]) -> T:
    """Like `aif.load_document`, but a file of another kind gets one line, not a fault a key."""

    def checked(data: Any) -> T:
        try:
            return interpret(data)
        except aif.ConfigError:
            if (found := kind_of(data)) in (kind, None) or _KEYS[kind].intersection(data):
                raise
        raise aif.ConfigError(
            f"This looks like a {found}, and a {kind} is needed here. Check the arguments' order."
        )

    try:
        return aif.load_document(path, checked)
    except aif.ConfigError as error:
        if kind != "frame" or path.lower().endswith((".yaml", ".yml", ".json")):
            raise
        raise aif.ConfigError(f"{error} {_WHAT_A_FRAME_IS}") from None


def load_policy(path: str) -> aif.OrgPolicy:
    """Read a policy file. Raises `aif.ConfigError` if it is invalid, or another kind of file."""
    return load_as("policy", path, aif.OrgPolicy.from_dict)
