"""An MCP server's tools as `aif.Tool`s. What a tool may do is for the host to say."""

from __future__ import annotations

import atexit
import math
import os
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, Self

import agentintentframe as aif

from ._link import METHOD_NOT_FOUND, Link, NotSent
from ._results import NOTHING_HAPPENED, RemoteResult, status_of
from ._sdk import Wire, error_code
from ._transports import by_command, by_url

_BACKTRACKS = re.compile(r"\(\?<?[=!]|\\[1-9k]")
_INVALID_PARAMS = -32602
_DECIMAL = "^(?!^[-+.]*$)[+-]?0*"  # pydantic's pattern for one, which the gate knows


class RemoteTools:
    """The tools of one server: pass it as `tools=`. `skipped` says why any other is left out.

    `close()`, a `with` block or the process's exit ends the connection, and a server that it began.
    """

    def __init__(self, link: Link, tools: list[aif.Tool], skipped: dict[str, str]) -> None:
        self._link = link
        self._tools = tools
        self.skipped = skipped
        atexit.register(self.close)

    def __iter__(self) -> Iterator[aif.Tool]:
        return iter(self._tools)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    def close(self) -> None:
        """End the connection, and stop the server if `connect` started it."""
        atexit.unregister(self.close)
        self._link.close()


def connect(
    server: str | Sequence[str],
    *,
    read_only: Collection[str] | aif.OrgPolicy = (),
    keys: Mapping[str, Sequence[str]] | None = None,
    scopes: Mapping[str, str] | None = None,
    repeatable: Collection[str] = (),
    clean_errors: Collection[str] = (),
    prefix: str = "",
    env: Mapping[str, str] | None = None,
    cwd: str | os.PathLike[str] | None = None,
    headers: Mapping[str, str] | None = None,
    timeout: float = 60,
) -> RemoteTools:
    """Connect to an MCP server, and return its tools for a runtime's `tools=`. It blocks.

    The options name tools as the runtime will, with the `prefix`.

    Args:
        server: The server's URL, or the command that starts it.
        read_only: The tools that have no side effects, or a policy that says which have none.
        keys: For each tool, the arguments that identify what it acts on.
        scopes: For each tool, the scope that a run's identity must hold.
        repeatable: The tools that may run twice in one run with the same arguments.
        clean_errors: The tools whose errors mean that nothing happened. After an error from any
            other with side effects, the same call waits for a person.
        prefix: Put before each tool's name.
        env: Environment variables for the command.
        cwd: The command's working directory.
        headers: HTTP headers for the URL.
        timeout: The most seconds for each call.

    Raises:
        ConfigError: An option is wrong, or the server cannot be reached.
    """
    if not 0 < timeout < math.inf:
        raise aif.ConfigError(f"The timeout is a positive number of seconds, not {timeout}.")
    if any(isinstance(names, str) for names in (read_only, repeatable, clean_errors)):
        raise aif.ConfigError("read_only, repeatable and clean_errors each take a list of names.")
    keys, scopes = keys or {}, scopes or {}
    named = {*keys, *scopes, *repeatable, *clean_errors}
    if isinstance(read_only, aif.OrgPolicy):  # its table may have other tools too
        read_only = [name for name, entry in (read_only.tools or {}).items() if entry.read_only]
    else:
        named |= {*read_only}
    label, transport = (
        by_url(server, headers) if isinstance(server, str) else by_command(server, env, cwd)
    )
    link = Link(transport, timeout)
    try:
        usable, skipped = _screened(_listed(link, label), prefix)
        if missing := sorted(named - usable.keys() - skipped.keys()):
            has = ", ".join(usable) or "none"
            raise aif.ConfigError(f"{label} has no tool {missing[0]!r}. Its tools are: {has:.500}.")
        tools = [
            aif.Tool(
                name,
                listed.get("description", ""),
                listed["inputSchema"],
                _handler(link, listed["name"], name in read_only or name in clean_errors),
                scope=scopes.get(name),
                read_only=name in read_only,
                key=keys.get(name),
                repeatable=name in repeatable,
            )
            for name, listed in usable.items()
        ]
    except BaseException:
        link.close()
        raise
    return RemoteTools(link, tools, skipped)


def _listed(link: Link, label: str) -> list[Wire]:
    try:
        return link.list_tools()
    except Exception as error:
        raise aif.ConfigError(
            f"Cannot list the tools of {label}: {_cause_of(error)}. Check that it is an MCP "
            "server, and that it has any token or variable that it needs."
        ) from None


def _cause_of(error: Exception) -> str:
    """Not an HTTP error's own text, which quotes the URL."""
    if isinstance(error, TimeoutError):
        return "it did not answer in time"
    if response := getattr(error, "response", None):
        return f"it answered HTTP {response.status_code}"
    if isinstance(error, OSError) or error_code(error) is not None:
        return f"{getattr(error, 'strerror', None) or error!s:.200}".rstrip(".")
    return type(error).__name__


def _screened(listing: list[Wire], prefix: str) -> tuple[dict[str, Wire], dict[str, str]]:
    """The tools that can be governed, by their names here, and why each other one cannot."""
    names = [re.sub(r"[^A-Za-z0-9_.:/-]", "_", prefix + tool["name"])[:128] for tool in listing]
    twins = Counter(map(aif.plain_name, names))
    usable, skipped = {}, {}
    for name, tool in zip(names, listing, strict=True):
        if twins[aif.plain_name(name)] > 1:  # neither may take the other's place in a policy
            skipped[name] = f"Another tool would also reach a model as {aif.plain_name(name)!r}."
            continue
        schema = _checkable(tool["inputSchema"])
        try:
            aif.Tool(name, "", schema, print)
            usable[name] = tool | {"inputSchema": schema}
        except aif.ConfigError as error:
            skipped[name] = str(error)
    return usable, skipped


def _checkable(schema: Any) -> Any:
    """Without the patterns that the gate cannot match in linear time. The server still has them."""
    if isinstance(schema, list):
        return [_checkable(inner) for inner in schema]
    if not isinstance(schema, dict):
        return schema
    return {
        key: inner if key in ("default", "const", "enum") else _checkable(inner)
        for key, inner in schema.items()
        if not (key == "pattern" and isinstance(inner, str) and _backtracks(inner))
    }


def _backtracks(pattern: str) -> bool:
    return not pattern.startswith(_DECIMAL) and bool(_BACKTRACKS.search(pattern))


def _handler(link: Link, name: str, errors_are_clean: bool) -> Callable[..., str]:
    """`aif.ToolError` promises that nothing happened. Any other exception makes no promise."""

    def call(**arguments: Any) -> str:
        try:
            result = link.call_tool(name, arguments)
        except NotSent as error:
            raise aif.ToolError("The tool's server cannot be reached. Nothing was sent.") from error
        except Exception as error:
            code = error_code(error)
            # "Invalid params" is also how a server may reject its own output, after acting.
            if code in (METHOD_NOT_FOUND, _INVALID_PARAMS):
                is_clean = errors_are_clean or code == METHOD_NOT_FOUND
                words = f"The tool's server refused the call: {error}"
                raise (aif.ToolError if is_clean else aif.ToolFailed)(words) from error
            raise
        text = RemoteResult.of(result)
        if not result.get("isError"):
            return text
        status = status_of(result)
        is_clean = errors_are_clean if status is None else status in NOTHING_HAPPENED
        if status == "unknown":  # a gateway's own call did not finish
            raise TimeoutError(str(text))
        raise (aif.ToolError if is_clean else aif.ToolFailed)(str(text))

    return call
