"""Turn a YAML or JSON document into plain data, inside the stated limits."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from .._bounds import MAX_DOCUMENT_BYTES
from .._errors import ConfigError
from .size import TOO_DEEP, TOO_LONG, require_bounded

T = TypeVar("T")
StrPath = str | os.PathLike[str]

_TOO_LARGE = (
    f"It is larger than {MAX_DOCUMENT_BYTES // 2**20} MiB. Move long text into an artifact."
)
_REMEDIES = {
    "`": " Remove the Markdown fence around it.",
    "\xa0": " Replace the no-break space with a plain one.",
    **dict.fromkeys("/#", " JSON has no comments. Remove it."),
    **dict.fromkeys("'\u201c\u201d\u201e\u2018", " Use straight double quotes."),
}


def load_document(path: StrPath, interpret: Callable[[Any], T]) -> T:
    """Read a file (JSON if named `.json`, else YAML) and pass its data to `interpret`.

    Every fault, those of `interpret` included, is a `ConfigError` that starts with the path.
    """
    file = Path(path)
    try:
        with file.open("rb") as stream:
            raw = stream.read(MAX_DOCUMENT_BYTES + 1)
        return interpret(parse_json(raw) if file.suffix.lower() == ".json" else parse_yaml(raw))
    except OSError as error:
        raise ConfigError(f"{file}: {error.strerror}. Check the path.") from None
    except ConfigError as error:
        raise type(error)(f"{file}: {error}") from None


def parse_yaml(raw: str | bytes) -> Any:
    from .yaml_subset import load_yaml

    return load_yaml(_text_of(raw))


def parse_json(raw: str | bytes) -> Any:
    text = _text_of(raw)
    try:
        data = json.loads(text, object_pairs_hook=without_repeats)
    except RecursionError:
        raise ConfigError(TOO_DEEP) from None
    except ConfigError:
        raise
    except json.JSONDecodeError as error:
        raise ConfigError(f"It is not valid JSON: {error}.{_remedy(error)}") from None
    except ValueError:
        raise ConfigError(f"It is not valid JSON: {TOO_LONG}.") from None
    require_bounded(data)
    return data


def _remedy(error: json.JSONDecodeError) -> str:
    found = error.doc[error.pos : error.pos + 1]
    if not error.doc.strip():
        return " It is empty."
    if found in ("]", "}") and error.doc[: error.pos].rstrip().endswith(","):
        return " Remove the comma after the last member."
    return _REMEDIES.get(found, "")


def _text_of(raw: str | bytes) -> str:
    if not isinstance(raw, str | bytes):
        raise ConfigError(
            f"Expected text, not a {type(raw).__name__}. For a mapping, use from_dict."
        )
    if len(raw) > MAX_DOCUMENT_BYTES:
        raise ConfigError(_TOO_LARGE)
    try:
        text = raw if isinstance(raw, str) else raw.decode(json.detect_encoding(raw))
    except UnicodeDecodeError as error:
        raise ConfigError(f"It is not UTF-8 text (byte {error.start}). Save it as UTF-8.") from None
    return text.removeprefix("\ufeff")


def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members: dict[str, Any] = {}
    for key, value in pairs:
        if key in members:
            raise ConfigError(f"The key {key!r:.100} appears twice in one object. Keep one.")
        members[key] = value
    return members
