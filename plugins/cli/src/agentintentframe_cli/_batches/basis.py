"""What shapes an item's answer and is not on the command line: stored documents, and prompts."""

import inspect
import json
import re
from contextlib import suppress
from typing import Any, NamedTuple

import agentintentframe as aif

from .._artifacts import layered
from .keys import digest

PLAIN = "0"  # there is no such thing
UNREADABLE = "x"  # a document cannot be had

_CLOCK = re.compile(r"(\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d(\.\d+)?")
_OF_A_PROFILE = ("model", "temperature", "tool_mode", "strict_validation", "prompt_template")


class Basis(NamedTuple):
    """`documents` are by id. Jobs carry them, so that each answer is from the text digested."""

    digest: str
    documents: dict[str, str]


class Bases:
    """Each document is fetched once, however many items use it."""

    def __init__(self, frame: aif.RequestFrame, runtime: aif.FrameRuntime) -> None:
        self._store = layered({}, runtime.options["artifacts"])
        self._prompts = _prompts_of(frame, runtime)
        self._documents: dict[str, str | None] = {}
        self._known: dict[tuple[str, ...], Basis] = {}

    def of(self, ids: tuple[str, ...]) -> Basis:
        """The basis of an item that leaves these artifacts to the store."""
        if ids not in self._known:
            texts = {name: text for name in ids if (text := self._fetch(name)) is not None}
            own = digest([self._prompts, texts], 12) if self._prompts or texts else PLAIN
            self._known[ids] = Basis(own if len(texts) == len(ids) else UNREADABLE, texts)
        return self._known[ids]

    def _fetch(self, name: str) -> str | None:
        """As a run records it, so that other line endings are no change."""
        if name not in self._documents:
            self._documents[name] = None
            with suppress(Exception):  # the run fetches it again, and its refusal gives the cause
                found: Any = self._store.fetch(name)
                text = found.decode() if isinstance(found, bytes) else found
                self._documents[name] = text.replace("\r\n", "\n").removeprefix("\ufeff")
        return self._documents[name]


def _prompts_of(frame: aif.RequestFrame, runtime: aif.FrameRuntime) -> str:
    """Only what the app has set, so that a new release's defaults make no answer out of date."""
    executor = runtime.executor
    profile = runtime.options["profiles"][frame.intent_type]
    usual = runtime.replace(profiles=None).options["profiles"][frame.intent_type]
    tools = (*runtime.tools, *getattr(executor, "attached_tools", ()))
    parts = {
        "system": getattr(executor, "system", None),
        "extra_body": getattr(getattr(executor, "model", None), "extra_body", None),
        "wording": _wording_of(frame, runtime),
        "profile": {
            name: getattr(profile, name)
            for name in _OF_A_PROFILE
            if getattr(profile, name) != getattr(usual, name)
        },
        "tools": {t.name: [t.description, t.params] for t in tools if t.name in frame.limits.tools},
    }
    if not (given := {name: part for name, part in parts.items() if part}):
        return ""
    # A prompt that tells the time would otherwise have every item paid for on every re-run.
    return _CLOCK.sub("", json.dumps(given, sort_keys=True, default=lambda it: type(it).__name__))


def _wording_of(frame: aif.RequestFrame, runtime: aif.FrameRuntime) -> str | None:
    """A prompt from the app's own builder, or its source if it gives no steady one."""
    builder = runtime.options["prompt_builder"]
    if type(builder) is aif.PromptBuilder:
        return None
    sample = frame.model_copy(update={"inputs": frame.inputs | {"field": "value"}})
    stand_ins = {ref.id: "Text." for ref in frame.artifacts}
    trial = runtime.replace(artifacts=stand_ins, budget=None, journal=None, telemetry=None)
    with suppress(Exception):  # it may need an item's own fields
        first, second = (_CLOCK.sub("", trial.preview(sample).prompt or "") for _ in range(2))
        if first and first == second:
            return first
    with suppress(OSError, TypeError):
        return inspect.getsource(type(builder))
    return type(builder).__qualname__
