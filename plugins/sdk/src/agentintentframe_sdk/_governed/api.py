"""What `govern` must know of one API's requests and replies."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

import agentintentframe as aif

from .._model import SdkModel
from .._settings import Json


class SdkApi(ABC):
    """One path of a provider. Bodies and events are plain JSON, and no method changes its input.

    A `LookupError`, `TypeError` or the like marks what was being read as malformed.
    """

    path: ClassVar[str]
    conversation: ClassVar[str]  # the member of a request that holds the turns
    caps: ClassVar[tuple[str, ...]]  # the names of the output cap
    last_event: ClassVar[bytes]  # a pattern for the start of a line of a stream's last event

    @abstractmethod
    def model(self, name: str, client: Any) -> SdkModel:
        """It prices the call, reads its reply, and writes the turns that a run adds."""

    def prepared(self, body: Any) -> Any:
        """Do to a request's body whatever the SDK has yet to do before encoding it."""
        return body

    def turns(self, body: Json) -> list[Json]:
        """Return the turns of the conversation in a request's body."""
        return list(body[self.conversation])

    def extended(self, turns: list[Json], more: list[Json]) -> list[Json]:
        """Return the conversation with `more` turns added."""
        return turns + more

    @abstractmethod
    def tool(self, offered: Json) -> tuple[str, Json] | None:
        """A tool's name and schema, or `None` unless the application runs it on JSON arguments."""

    @abstractmethod
    def calls_made(self, turns: list[Json]) -> Iterable[tuple[aif.ToolCall, Any]]:
        """Each call that the turns show a result for, with that result."""

    def escapes(self, body: Json, cap: int) -> Iterable[str]:
        """What would pass the gate by, besides `Settings.escapes`, each as a sentence's subject."""
        return ()

    @abstractmethod
    def unbounded(self, body: Json) -> Iterable[str]:
        """Likewise, whatever may cost more than its bytes and the cap allow for."""

    def unseen_turns(self, body: Json) -> Iterable[str]:
        """Likewise, whatever refers to turns that only the provider holds."""
        return ()

    @abstractmethod
    def thinks(self, body: Json) -> bool:
        """Whether the request asks for thinking, which rules out a temperature."""

    def counting(self, body: Json) -> Json:
        """The members that make a streamed reply report its usage."""
        return {}

    @abstractmethod
    def assembled(self, events: list[Json]) -> Json | None:
        """The reply that a stream's events add up to, or `None` if they stop short of one."""

    @abstractmethod
    def asides(self, reply: Json) -> tuple[str, str]:
        """The reply's text that is no answer: what it said on the way, and what it thought."""

    @abstractmethod
    def trimmed(self, reply: Json, calls: Sequence[bool], said: bool, thought: bool) -> Json:
        """The reply with only the calls and asides that are true, and nothing of unknown kind."""

    @abstractmethod
    def trimmed_events(
        self, events: list[Json], body: Json, calls: Sequence[bool], said: bool, thought: bool
    ) -> list[Json]:
        """The same for a stream, less anything that `counting` added to the request's `body`."""
