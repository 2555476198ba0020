"""Find the one JSON value in a reply. When it could be either of two, it is neither."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from pydantic_core import from_json, to_json

from .._characters import with_plain_newlines
from .._documents.reading import without_repeats
from .._regex import lazy

_THINKING = lazy(r"(?s)\A\s*<(think|thinking|thought|reasoning)>.*?</\1>", re.UNICODE)
_FENCED = lazy(r"(?s)\A\s*+(`{3,9}+|~{3,9}+)(?:[A-Za-z]\w*+)?(?=\s)(.*)\1\s*+\Z", re.UNICODE)
_OTHER_LANGUAGE = lazy(r"(?ms)^[ \t]*```(?!json)[a-z]\S*[ \t]*$.*?(?:^[ \t]*```|\Z)", re.UNICODE)
# Not "{id}" or "[see above]": what follows the bracket must be able to start JSON.
_OPENER = lazy(
    r"""\{(?=\s*+(?:["'}]|\w+:|\Z))|\[(?=\s*+(?:["'{\[\]\d-]|true|false|null|\Z))""", re.UNICODE
)
_PIECE = lazy(r'(?s)"(?:[^"\\]|\\.)*+"?|[\[\]{}]')
_LINE_ENDS = lazy(r"[ \t`*.\u3002]*+(?:\n|\Z)", re.UNICODE)


def extract_json(text: str) -> tuple[bytes, Any]:
    """Find the one JSON value in `text`, be it bare, fenced or in prose.

    Returns the value's own bytes, and the value. Raises `ValueError` if there is none, if there are
    two, or if it has a repeated key or an infinite number.
    """
    with suppress(ValueError):
        return parse_strictly(text)
    # A string in JSON holds no raw line break, so none is changed.
    text = reply = _THINKING().sub("", with_plain_newlines(text.removeprefix("\ufeff")))
    fenced = _FENCED().match(text)  # around the whole answer, whatever its label
    if fenced is None or fenced[1] in fenced[2]:
        text = _OTHER_LANGUAGE().sub("", text)
        fenced = _FENCED().match(text)
    found = {fenced[2]} if fenced and fenced[1] not in fenced[2] else set(_candidates(text))
    if len(found) > 1:
        raise ValueError("there is more than one JSON value")
    return parse_strictly(found.pop() if found else reply)


def _candidates(text: str) -> Iterator[str]:
    """Each outermost bracketed stretch that is meant as JSON, broken or not."""
    end = 0
    while opening := _OPENER().search(text, end):
        start, depth, end = opening.start(), 0, len(text)
        for token in _PIECE().finditer(text, start):
            depth += (token[0] in ("{", "[")) - (token[0] in ("}", "]"))
            if not depth:
                end = token.end()
                break
        stretch, before = text[start:end], text[max(0, start - 40) : start].rstrip(" \t`*")
        # With no string in it, as in "[1]" or "{}", it may be prose unless it stands apart.
        apart = before[-1:] in ("", "\n", ":", "\uff1a") or before.endswith("```json")
        if '"' in stretch or depth or (apart and _LINE_ENDS().match(text, end)):
            yield stretch


def parse_strictly(text: str) -> tuple[bytes, Any]:
    """The text as bytes and parsed. A repeated key or an infinite number is a `ValueError` too."""
    raw = text.encode("utf-8", "replace")
    value = from_json(raw, allow_inf_nan=False)
    # This parser lets a repeated key win, and reads 1e999 as infinity. Both show on the way back.
    again = to_json(value)
    if again.count(b'"') != raw.count(b'"') or (b"\\" in raw and b"\\u0022" in raw):
        json.loads(raw, object_pairs_hook=without_repeats)
    if b"Infinity" in again and not _is_finite(value):
        raise ValueError("a number is too large")
    return raw, value


def _is_finite(value: Any) -> bool:
    if isinstance(value, dict | list):
        return all(map(_is_finite, value.values() if isinstance(value, dict) else value))
    return not isinstance(value, float) or abs(value) != float("inf")
