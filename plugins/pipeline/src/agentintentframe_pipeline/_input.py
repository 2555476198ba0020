"""A pipeline's input, and its identity."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any, Literal

import agentintentframe as aif

from ._records import Digest, Record, digest_of, sha256

MOST_BYTES = 16 * 2**20
_MOST_GOAL_CHARS = 10_000
_MOST_CONTEXT_CHARS = 100_000

Mode = Literal["default", "offline"]


class InputRecord(Record):
    """What evidence keeps of an input: all that its identity is made from, and no payload."""

    goal: str
    payload_sha256: Digest
    context_sha256: Digest
    source: str
    mode: Mode

    @property
    def identity(self) -> str:
        return digest_of(self.model_dump())


@dataclass(frozen=True, eq=False)
class AgentInput:
    """A goal and the text to meet it from. Raises `ConfigError` for one that cannot be used.

    `payload` is text, or UTF-8 bytes. `context` is JSON that every role is shown. `source` says
    where the payload came from. The mode "offline" refuses any role that uses the network. `id`
    names the run: under an id that was used before, the same work is served from the journal, and
    any other is refused.
    """

    goal: str
    payload: str | bytes = field(repr=False)
    context: Mapping[str, Any] = field(default_factory=dict, repr=False)
    source: str = ""
    mode: Mode = "default"
    id: str | None = None
    text: str = field(init=False, repr=False)
    record: InputRecord = field(init=False, repr=False)

    def __post_init__(self) -> None:
        require_goal(self.goal)
        raw = _bytes_of(self.payload)
        context, context_digest = _plain(self.context)
        members = {"goal": self.goal, "source": self.source, "mode": self.mode}
        members |= {"payload_sha256": sha256(raw), "context_sha256": context_digest}
        object.__setattr__(self, "text", _text_of(raw))
        object.__setattr__(self, "context", _frozen(context))
        object.__setattr__(self, "record", aif.parse_as(InputRecord, members, "input"))
        try:
            self.record.identity  # noqa: B018 - it must fail here, and not after the spending
        except ValueError:
            raise aif.ConfigError(
                "The goal or the source is not valid Unicode. Retype it."
            ) from None

    @property
    def identity(self) -> str:
        """A hash of the payload's bytes, the goal, the context, the source and the mode."""
        return self.record.identity

    @property
    def background(self) -> str:
        """The `context` as the JSON text that the roles are shown. It is empty if there is none."""
        return json.dumps(self.context, default=dict, ensure_ascii=False) if self.context else ""


def require_goal(goal: object) -> None:
    if not (isinstance(goal, str) and goal.strip()):
        raise aif.ConfigError('The goal is blank. Say what is wanted, such as "Summarise it."')
    if len(goal) > _MOST_GOAL_CHARS:
        raise aif.ConfigError(f"The goal passes {_MOST_GOAL_CHARS:,} characters. Shorten it.")


def _bytes_of(payload: object) -> bytes:
    if not isinstance(payload, str | bytes):
        raise aif.ConfigError(f"The payload is text or bytes, not a {type(payload).__name__}.")
    raw = payload.encode("utf-8", "surrogatepass") if isinstance(payload, str) else payload
    if len(raw) > MOST_BYTES:
        raise aif.ConfigError(f"The text is larger than {MOST_BYTES // 2**20} MiB. Split it.")
    return raw


def _text_of(raw: bytes) -> str:
    """A byte-order mark and line endings belong to the identity, but not to the meaning."""
    try:
        text = raw.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        words = f"It is not UTF-8 text (byte {error.start}). Save or export it as UTF-8 text."
        raise aif.ConfigError(words) from None
    if "\0" in text:
        raise aif.ConfigError("It is binary, or UTF-16. Save or export it as UTF-8 text.")
    if not text or text.isspace():
        raise aif.ConfigError("The text is empty, so there is nothing to work from.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _plain(context: object) -> tuple[Any, str]:
    try:
        if not isinstance(context, Mapping):
            raise TypeError(f"it is a {type(context).__name__}")
        text = json.dumps(context, default=_as_dict, allow_nan=False)
        if len(text) > _MOST_CONTEXT_CHARS:
            raise ValueError(f"it passes {_MOST_CONTEXT_CHARS:,} characters")
        return (plain := json.loads(text)), digest_of(plain)
    except (TypeError, ValueError, RecursionError) as error:
        raise aif.ConfigError(f"The context must be a small JSON mapping: {error}.") from None


def _as_dict(value: object) -> dict[Any, Any]:
    if not isinstance(value, Mapping):
        raise TypeError(f"it holds a {type(value).__name__}")
    return dict(value)


def _frozen(value: Any) -> Any:
    if isinstance(value, dict):
        return MappingProxyType({key: _frozen(inner) for key, inner in value.items()})
    return tuple(map(_frozen, value)) if isinstance(value, list) else value
