"""What the provider can be told to do. A step means the same in every wire format."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True)
class Tokens:
    """Token counts. `input` includes those read from a cache and those written to one."""

    input: int = 0
    output: int = 0
    cached: int = 0
    cache_write: int = 0

    def __add__(self, other: Tokens) -> Tokens:
        return Tokens(
            self.input + other.input,
            self.output + other.output,
            self.cached + other.cached,
            self.cache_write + other.cache_write,
        )


@dataclass(frozen=True)
class Call:
    """A request for a tool. Text `args` go out as they are, so they may be broken JSON."""

    name: str
    args: Mapping[str, Any] | str = field(default_factory=dict)
    id: str = ""

    @property
    def args_text(self) -> str:
        return self.args if isinstance(self.args, str) else json.dumps(dict(self.args))


@dataclass(frozen=True)
class Reply:
    """An answer, cut short if it passes the request's output cap.

    `usage` is given, or computed at four bytes a token. With "zero" or "absent" the provider
    reports that, and still tallies the computed figures. `finish` overrides the natural reason.
    `reasoning` goes out as the format's thinking item, `model` is the name that answers, and
    `delay` is in seconds.
    """

    text: str = ""
    calls: Sequence[Call] = ()
    usage: Tokens | Literal["computed", "zero", "absent"] = "computed"
    finish: Literal["length", "refusal", "content_filter"] | None = None
    reasoning: str = ""
    model: str | None = None
    delay: float = 0.0


@dataclass(frozen=True)
class Fault:
    """An HTTP error in the format's own envelope. `retry_after` is seconds or an HTTP date."""

    status: int
    message: str = "The script called for this error."
    code: str | None = None
    retry_after: float | str | None = None
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Drop:
    """The reply is generated and tallied, and the connection closes halfway through its body."""

    reply: Reply | str = "This reply never arrives whole."


@dataclass(frozen=True)
class Drip:
    """The body trickles out over `seconds`, so that no single read ever times out."""

    reply: Reply | str = "This reply arrives slowly."
    seconds: float = 10.0


@dataclass(frozen=True)
class Raw:
    """A body sent as it is, as a proxy or a broken server might."""

    body: str
    content_type: str = "application/json"
    status: int = 200


Step = str | Call | Reply | Fault | Drop | Drip | Raw
