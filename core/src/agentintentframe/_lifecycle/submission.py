"""What a caller hands over for one run, made private and fit to be recorded."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .._copies import copy_of_messages
from .._errors import ConfigError
from .._frames.builder import FrameBuilder
from .._frames.frame import RequestFrame
from .._journal import contents
from .._models.messages import Message
from .._policy.decision import Identity
from .._policy.policy import OrgPolicy
from .._policy.terms import Terms
from .._tools.arguments import InvalidArguments, identity_of, plain_copy

_ROLES = ("user", "assistant", "tool")


@dataclass(slots=True, eq=False, repr=False)
class Submission:
    """A frame, with who it runs as and what it goes on from."""

    frame: RequestFrame
    identity: Identity
    context: Mapping[str, Any]
    history: Sequence[Message]

    @classmethod
    def recorded(cls, request: contents.Request) -> Submission:
        return cls(request.frame, request.identity, request.context, request.history)

    def parts(self) -> dict[str, str]:
        """What makes two submissions the same work. A generated trace id is no part of it."""
        return {
            "frame": identity_of(self.frame.to_dict() | {"trace_id": None}),
            "identity": identity_of([self.identity.name, sorted(self.identity.scopes)]),
            "context": identity_of(self.context),
            "history": identity_of(list(self.history)),
        }

    def digest(self) -> str:
        import hashlib

        return hashlib.sha256(identity_of(self.parts()).encode()).hexdigest()


def submission_of(
    frame: RequestFrame,
    identity: Identity | None,
    context: Mapping[str, Any] | None,
    history: Sequence[Message] | None,
    policy: OrgPolicy,
    outer: Terms | None,
) -> Submission:
    """A nested run acts as whoever the host named for its `outer` one, and in the same context."""
    if identity is None:
        is_named = outer and outer.identity is not outer.policy.default_identity
        identity = outer.identity if outer and is_named else policy.default_identity
    elif not isinstance(identity, Identity):
        raise ConfigError('identity= takes an aif.Identity("name", scopes={...}).')
    require_frame(frame)
    inherited = outer.context if outer else {}
    context = inherited if context is None else private_context(context)
    return Submission(frame, identity, context, private_history(history) if history else ())


def require_frame(frame: object) -> RequestFrame:
    if not isinstance(frame, RequestFrame):
        remedy = "Call .build() on it" if isinstance(frame, FrameBuilder) else "See aif.request"
        raise ConfigError(f"A run takes a frame, not a {type(frame).__name__}. {remedy}.")
    return frame


def private_context(context: object) -> Mapping[str, Any]:
    try:
        if not isinstance(context, Mapping):
            raise InvalidArguments(f"It is a {type(context).__name__}.")
        return plain_copy(dict(context))  # type: ignore[no-any-return]
    except InvalidArguments as error:
        raise ConfigError(
            f"context= must be a mapping of JSON values, since it is journalled. {error}"
        ) from None


def private_history(history: Sequence[Message]) -> list[Message]:
    history = list(history)
    for message in history:
        if not (
            isinstance(message, dict)
            and message.get("role") in _ROLES
            and isinstance(message.get("content"), str)
        ):
            raise ConfigError(
                'history= is a list of {"role": "user" | "assistant" | "tool", "content": text}, '
                "such as a result's .history."
            )
        if "aif_effects" in message and not _are_effects(message["aif_effects"]):
            raise ConfigError(
                'A message in history= has "aif_effects" that were changed. Pass it as it came in '
                "a result's .history, since it tells the gate what is already done."
            )
    return copy_of_messages(history)


def _are_effects(effects: object) -> bool:
    return isinstance(effects, list | tuple) and all(
        isinstance(effect, dict)
        and isinstance(effect.get("args"), dict)
        and all(
            isinstance(effect.get(name), str) for name in ("tool", "signature", "guard", "text")
        )
        for effect in effects
    )


def require_run_id(run_id: object) -> None:
    if not (isinstance(run_id, str) and 0 < len(run_id) <= 200 and run_id.isprintable()):
        raise ConfigError(f"A run_id is 1 to 200 printable characters, not {run_id!r:.60}.")
