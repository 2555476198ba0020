"""YAML that means what it looks like.

PyYAML follows YAML 1.1, where `NO` is false, `09:30` is 570, `0123` is 83 and a repeated key
silently wins. So only its parser is used. The data is built from its events, as JSON would have it,
and counted as it is built, with each alias at the size of what it stands for.
"""

import re
from collections.abc import Iterator
from typing import Any

import yaml

from .._bounds import MAX_DOCUMENT_VALUES, MAX_NESTING
from .._errors import ConfigError
from .size import TOO_DEEP, TOO_LONG, TOO_MANY, require_bounded

_WORDS = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_INTEGER = re.compile(r"-?(?:0|[1-9][0-9]*+)")
_FLOAT = re.compile(r"-?(?:(?:0|[1-9][0-9]*+)(?:\.[0-9]++)?|\.[0-9]++)(?:[eE][-+]?[0-9]++)?")
_CURLY = "\u201c\u201d\u201e\u2018\u2019"
# Not prose that starts with one quotation and ends with another.
_IN_CURLY_QUOTES = re.compile(f"(?!\u2018.+\u2018.)[{_CURLY}][^\u201c\u201d]*[{_CURLY}]")
_TEXT_TAG = "tag:yaml.org,2002:str"
_CHARS_A_VALUE = 64  # so that aliases cannot multiply a long text


def load_yaml(text: str) -> Any:
    try:
        data = _Builder(yaml.parse(text, yaml.CSafeLoader)).document()
    except yaml.MarkedYAMLError as error:
        if "nesting depth" in (error.problem or ""):  # libyaml's own limit, found by looking ahead
            raise ConfigError(TOO_DEEP) from None
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        problem = ", ".join(filter(None, [error.context, error.problem]))
        raise ConfigError(f"Line {line} is not valid YAML: {problem}. {_remedy(text)}") from None
    except (yaml.YAMLError, UnicodeError) as error:
        problem = str(error).splitlines()[0]
        raise ConfigError(f"It is not valid YAML: {problem}. Save it as plain UTF-8.") from None
    require_bounded(data)  # aliases add depth
    return data


class _Builder:
    def __init__(self, events: Iterator[Any]) -> None:
        self.events = events
        self.count = 0
        self.anchors: dict[str, tuple[Any, int]] = {}

    def document(self) -> Any:
        roots = (event for event in self.events if isinstance(event, yaml.NodeEvent))
        data = None
        for root in roots:
            value = self.value(root, 0)
            if data is not None and value is not None:
                raise _fault(root, "a second document starts here. Keep one in a file")
            data = data if value is None else value
        return data

    def value(self, event: Any, depth: int) -> Any:
        before, value = self.count, None
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise _fault(event, "an alias must follow the whole of its anchor. Or quote the *")
            value, size = self.anchors[event.anchor]
            self.add(size)
            return value
        self.add(1)
        if event.tag not in (None, _TEXT_TAG):
            raise _fault(event, f"the tag {event.tag!r:.60} is not read. Remove it, or quote it")
        if isinstance(event, yaml.ScalarEvent):
            self.add(len(event.value) // _CHARS_A_VALUE)
            value = _scalar(event)
        elif depth == MAX_NESTING:
            raise ConfigError(TOO_DEEP)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self.value(item, depth + 1) for item in self.members()]
        else:
            value = self.mapping(depth + 1)
        if event.anchor:
            self.anchors[event.anchor] = value, self.count - before
        return value

    def mapping(self, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for event in self.members():
            key = self.value(event, depth)
            self.count -= 1  # as in JSON, a key and its value count as one
            name = getattr(event, "value", key)  # every key is text
            if not isinstance(name, str):
                raise _fault(event, "a key must be plain text. Quote it")
            if name in own:
                raise _fault(event, f"the key {name!r:.100} appears twice. Keep one")
            value = self.value(next(self.events), depth)
            if name != "<<" or getattr(event, "style", True):
                own[name] = value
                continue
            sources = value if isinstance(value, list) else [value]
            if merged or not all(isinstance(source, dict) for source in sources):
                raise _fault(event, "<< comes once, with a mapping or a list of them")
            for source in reversed(sources):
                merged |= source
        return merged | own if merged else own

    def members(self) -> Iterator[Any]:
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            yield event

    def add(self, values: int) -> None:
        self.count += values
        if self.count > MAX_DOCUMENT_VALUES + 1:  # the document itself is not counted
            raise ConfigError(TOO_MANY)


def _scalar(event: yaml.ScalarEvent) -> Any:
    text = event.value
    if event.style or event.tag:
        return text
    if text in _WORDS:
        return _WORDS[text]
    if _INTEGER.fullmatch(text):
        try:
            return int(text)
        except ValueError:
            raise _fault(event, TOO_LONG) from None
    if _IN_CURLY_QUOTES.fullmatch(text):  # they would stay in it, and a rule would never match
        raise _fault(event, f'{text!r:.60} is in curly quotes. Use straight ones, "like these"')
    return float(text) if _FLOAT.fullmatch(text) else text


def _fault(event: Any, words: str) -> ConfigError:
    return ConfigError(f"Line {event.start_mark.line + 1}: {words}.")


def _remedy(text: str) -> str:
    if found := re.search(r"(?m)^ *\xa0|[:-]\xa0", text):
        line = text.count("\n", 0, found.end()) + 1
        return f"Line {line} has a no-break space. Replace it with a plain one."
    if text.lstrip().startswith("```"):
        return "Remove the Markdown fence around it."
    return "Indent with spaces, and quote text that holds ': ' or starts with punctuation."
