"""The provider: it records each request, checks it, and plays the script's next step."""

import json
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Self
from urllib.parse import urlsplit

from ._request import Request
from ._rules import Rejected, generate, input_tokens, reported, require_well_formed
from ._script import Call, Drip, Drop, Fault, Raw, Reply, Step, Tokens
from ._server import Delivery, Server
from ._wire import FORMATS, ROUTES
from ._wire.streams import streamed

Script = Sequence[Step] | Callable[[Request], Step]


class ScriptedProvider:
    """Serves Chat Completions, Responses and Messages on 127.0.0.1 inside a `with` block.

    `script` is a list of steps, played in order with the last repeating, or a function from the
    `Request` to a step, which may be called from several threads at once. A malformed request
    gets a 400 and uses no step, nor does counting tokens. If the script itself raises, the client
    gets a 500 and the exception is raised again when the block ends.
    """

    def __init__(self, script: Script = ("ok",)) -> None:
        if isinstance(script, str) or not (callable(script) or script):
            raise ValueError("A script is a list of at least one step, or a function.")
        self.requests: list[Request] = []
        self._script = script
        self._played = 0
        self._lock = threading.Lock()
        self._failure: Exception | None = None

    def __enter__(self) -> Self:
        self._server = Server(self._answer)
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._server.stop()
        if self._failure:
            raise self._failure

    @property
    def url(self) -> str:
        """The base URL for Anthropic's SDK."""
        return f"http://127.0.0.1:{self._server.port}"

    @property
    def openai_url(self) -> str:
        """The base URL for OpenAI's SDK."""
        return f"{self.url}/v1"

    @property
    def env(self) -> dict[str, str]:
        """Environment variables that point both SDKs here."""
        return {
            "OPENAI_BASE_URL": self.openai_url,
            "OPENAI_API_KEY": "scripted-provider-key",
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": "scripted-provider-key",
        }

    @property
    def calls(self) -> list[Request]:
        """Every request so far, less those that only counted tokens."""
        return [request for request in self.requests if not request.counting]

    @property
    def tally(self) -> Tokens:
        """The tokens generated so far, whether or not they were reported or delivered."""
        return sum((request.tokens for request in self.requests), Tokens())

    def _answer(self, path: str, headers: dict[str, str], body: bytes) -> Delivery:
        request = Request(path, headers, time.monotonic())
        fault = _read(request, body)
        with self._lock:
            self.requests.append(request)
            serial = self._played
            self._played += not (fault or request.counting)
        if fault:
            request.rejected = fault.message
            return _play(fault, request, serial)
        if request.counting:
            return Delivery(200, _json({"input_tokens": input_tokens(request)}))
        try:
            return _play(self._step(request, serial), request, serial)
        except Exception as error:
            self._failure = self._failure or error
            return _play(Fault(500, f"The script raised {error!r}."), request, serial)

    def _step(self, request: Request, serial: int) -> Step:
        if callable(self._script):
            return self._script(request)
        return self._script[min(serial, len(self._script) - 1)]


def _read(request: Request, body: bytes) -> Fault | None:
    """Fill in the request from its body, and return the fault if a provider would reject it."""
    path = urlsplit(request.path).path
    route = next((route for route in ROUTES if path.endswith(route[0])), None)
    if route is None:
        return Fault(404, f"There is nothing at {path}.")
    _, request.api, request.counting = route
    try:
        request.body = {**json.loads(body)}
        request.turns, request.tool_names = FORMATS[request.api].read(request)
        require_well_formed(request)
    except Rejected as error:
        return Fault(400, str(error))
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        return Fault(400, f"The body is malformed: {error!r}.")
    return None


def _play(step: Step, request: Request, serial: int) -> Delivery:
    wire = FORMATS[request.api or "chat"]
    match step:
        case str():
            return _play(Reply(step), request, serial)
        case Call():
            return _play(Reply(calls=[step]), request, serial)
        case Reply():
            reply, request.tokens = generate(step, request, serial)
            body = wire.write(reply, reported(reply, request.tokens), serial)
            if request.body.get("stream"):
                events = streamed(request, body)
                return Delivery(200, events, "text/event-stream", delay=reply.delay)
            return Delivery(200, _json(body), delay=reply.delay)
        case Fault():
            wait = {} if step.retry_after is None else {"Retry-After": str(step.retry_after)}
            headers = {**wait, **step.headers}
            return Delivery(step.status, _json(wire.write_error(step)), headers=headers)
        case Drop():
            return replace(_play(step.reply, request, serial), drop=True)
        case Drip():
            return replace(_play(step.reply, request, serial), drip=step.seconds)
        case Raw():
            return Delivery(step.status, step.body.encode(), step.content_type)
    raise TypeError(f"{step!r} is not a step: use text, Call, Reply, Fault, Drop, Drip or Raw.")


def _json(value: object) -> bytes:
    return json.dumps(value).encode()
