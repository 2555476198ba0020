"""A tool, and the registry of those that a runtime has."""

from __future__ import annotations

import inspect
import re
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Protocol

from pydantic import BaseModel
from pydantic_core import to_json

from .._current import current_gate
from .._errors import ConfigError, ToolDenied, ToolError
from .._frames.answer_schema import Schema, schema_of
from .._models.messages import ToolResult
from .._steps import Callee, Steps, drive
from .._tokens import encodable
from .shapes import possible

# A handler that names one of these gets it from the host, never from the model.
HOST_PARAMETERS = ("context", "idempotency_key")


class RelayedToolError(ToolError):
    """The error of a tool that was called directly. It says nothing of what its caller did."""


def plain_name(name: str) -> str:
    """Return a tool's name in the form that providers accept: "kb.search" becomes "kb_search"."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)[:64]


def named_parameters(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    try:
        return inspect.signature(function).parameters
    except ValueError:  # some built-ins have no signature
        return {}


class Tool:
    """A function that a model may ask the host to call, if the gate allows it.

    To make one from a typed function, use the `tool` decorator.

    Args:
        name: What frames, policies and the model call it.
        description: What the model is told that it does.
        params: The arguments' JSON Schema, or a pydantic class. An argument that it does not list
            is rejected, unless it says otherwise.
        handler: The function, sync or async, which is given the arguments by keyword. If it has a
            `context` or an `idempotency_key` parameter, the host fills that in.
        scope: The scope that the run's identity must hold.
        read_only: Whether the tool is free of side effects.
        key: The arguments that identify what it acts on, such as `["order_id"]`.
        repeatable: Whether it may run twice in one run with the same arguments.

    Raises:
        ConfigError: The name, the schema or an option is invalid.
    """

    def __init__(
        self,
        name: str,
        description: str,
        params: Mapping[str, Any] | type[BaseModel],
        handler: Callable[..., Any],
        scope: str | None = None,
        read_only: bool = False,
        key: Sequence[str] | None = None,
        repeatable: bool = False,
    ) -> None:
        if not (isinstance(name, str) and re.fullmatch(r"[\w.:/-][\w .:/-]{0,127}", name)):
            raise ConfigError(
                f"{name!r} is not a tool name. Use letters, digits, spaces and _ . : / -"
            )
        if not callable(handler):
            raise ConfigError(f"Tool {name!r}: its handler must be a function.")
        if not (isinstance(read_only, bool) and isinstance(repeatable, bool)):
            raise ConfigError(f"Tool {name!r}: read_only and repeatable must be True or False.")
        if not (isinstance(description, str) and isinstance(scope, str | None) and scope != ""):
            raise ConfigError(f"Tool {name!r}: its description is text, and its scope one name.")
        self.name = name
        self.description = description
        self.params = _closed_schema(name, params)
        self.handler = handler
        self.scope = scope
        self.read_only = read_only
        self.key = (key,) if isinstance(key, str) else tuple(key or ())
        self.repeatable = repeatable

        self.prepared = PreparedTool(self, schema_of(params) if isinstance(params, type) else None)
        members, schema = self.params.get("properties", {}), self.params
        for member in self.key:
            if not any(member in s.get("properties", ()) for s in possible(schema, schema)):
                raise ConfigError(f"Tool {name!r}: its key {member!r} is not among its params.")
        for member in self.prepared.host_parameters:
            if member in members:
                raise ConfigError(
                    f"Tool {name!r}: {member!r} comes from the host, so the model cannot set it. "
                    "Remove it from params, or rename it."
                )

    def __repr__(self) -> str:
        return f"Tool({self.name!r})"

    def mcp_schema(self) -> dict[str, Any]:
        """Return the tool as an entry of an MCP `tools/list` result."""
        return {
            "name": self.name,
            "description": self.description,
            "inputSchema": self.params.copy_as_json(),
            "annotations": {"readOnlyHint": self.read_only},
        }

    def __call__(self, /, **args: Any) -> Any:
        """Call the tool through the current run's gate, and return its handler's value.

        Raises `ToolDenied` if the gate does not allow it, or there is no run, and `ToolError` if
        the handler reported an error.
        """
        return _value_of(drive(self._gate().call_from_code(self, args)))

    async def acall(self, /, **args: Any) -> Any:
        """The async form of calling the tool."""
        gate = self._gate()
        return _value_of(await gate.adrive(gate.call_from_code(self, args)))

    def _gate(self) -> _Gate:
        gate: _Gate | None = current_gate.get()
        if gate is None:
            raise ToolDenied(
                f"The tool {self.name!r} was called outside any run. Run a frame that requests it; "
                "in a unit test, call its .handler."
            )
        return gate


class _Gate(Protocol):
    def call_from_code(self, tool: Tool, args: dict[str, Any]) -> Steps[ToolResult]: ...

    def adrive(self, steps: Steps[ToolResult]) -> Awaitable[ToolResult]: ...


class PreparedTool:
    """What the gate derives from a tool's definition once, instead of on each call.

    Attributes:
        offer: The tool as a model is offered it, with that as JSON. `plain_offer` has a plain name.
        host_parameters: The handler's parameters that the host fills in.
        defaults: The members that have a default, and `nulls` those whose default is null.
        of_class: The schema of the pydantic class that was given as `params`.
        listed: What rejects unlisted members, if the schema's own draft cannot.
        types: What `aif.tool` converts the arguments with, for `typed_handler`.
        is_literal: Whether nothing is filled in or converted, so each value has one spelling.
        fits: The last policy entry whose rules were found to fit the schema.
    """

    def __init__(self, tool: Tool, of_class: Schema | None) -> None:
        described = {"description": encodable(tool.description)}
        offer = {"name": tool.name, **described, "input_schema": tool.params.copy_as_json()}
        plain = offer | {"name": plain_name(tool.name)}
        self.offer, self.plain_offer = (offer, to_json(offer)), (plain, to_json(plain))
        self.handler = self.typed_handler = Callee.of(tool.handler)
        self.host_parameters = [p for p in HOST_PARAMETERS if p in named_parameters(tool.handler)]
        shapes = tool.params.get("properties", {}).items()
        usual = {name: s["default"] for name, s in shapes if isinstance(s, dict) and "default" in s}
        self.defaults = {name: value for name, value in usual.items() if value is not None}
        self.nulls = {name: None for name, value in usual.items() if value is None}
        self.of_class = of_class
        self.listed = _listed_members(tool.params)
        self.types: type[BaseModel] | None = None
        self.is_literal = not re.search('"(anyOf|default|format|pattern)":', tool.params.text)
        self.fits: object = None


def _value_of(result: ToolResult) -> Any:
    if result.is_error:
        raise (RelayedToolError if result.ran else ToolDenied)(result.text)
    return result.value


def _closed_schema(name: str, params: object) -> Schema:
    try:
        schema = dict(schema_of(params))
        if schema.setdefault("type", "object") != "object":
            raise ValueError('its "type" must be "object"')
        if not schema.keys() & {"additionalProperties", "unevaluatedProperties"}:
            combined = schema.keys() & {"allOf", "anyOf", "oneOf", "if", "$ref"}
            schema["unevaluatedProperties" if combined else "additionalProperties"] = False
        return schema_of(schema)
    except ValueError as error:
        raise ConfigError(f"Tool {name!r}, params: {str(error).rstrip('.')}.") from None


def _listed_members(schema: Schema) -> Schema | None:
    """What closes the schema, if it is in a draft that ignores `unevaluatedProperties`."""
    is_old = re.search(r"/draft-0\d/", str(schema.get("$schema")))
    if not is_old or schema.get("unevaluatedProperties") is not False:
        return None
    parts = list(possible(schema, schema))
    if any(part.get("additionalProperties", False) is not False for part in parts):
        return None
    closed = {
        keyword: {name: True for part in parts for name in part.get(keyword, ())}
        for keyword in ("properties", "patternProperties")
    }
    return schema_of(closed | {"additionalProperties": False})


class ToolRegistry:
    """The tools that a runtime has, by name. A frame must still request those that it uses."""

    def __init__(self, tools: Iterable[Tool] = ()) -> None:
        self._tools: dict[str, Tool] = {}
        self._by_plain_name: dict[str, Tool] = {}
        for one in tools:
            self.add(one)

    def add(self, tool: Tool) -> Tool:
        """Add a tool, and return it.

        Raises:
            ConfigError: It is not a `Tool`, or another has the same `plain_name`.
        """
        if not isinstance(tool, Tool):
            raise ConfigError(f"{tool!r} is not a Tool. Wrap a function with aif.tool.")
        plain = plain_name(tool.name)
        if rival := self._by_plain_name.get(plain):
            raise ConfigError(
                f"The tools {rival.name!r} and {tool.name!r} would both reach a model as "
                f"{plain!r}. Rename one."
            )
        self._tools[tool.name] = self._by_plain_name[plain] = tool
        return tool

    def with_attached(self, tools: Iterable[Tool]) -> ToolRegistry:
        """Return a new registry with a framework's `tools` too. If names clash, this one's wins."""
        merged = ToolRegistry(self)
        for one in tools:
            if one.name not in merged:
                merged.add(one)
        return merged

    def get(self, name: str) -> Tool | None:
        """Return the tool with exactly this name, or `None`."""
        return self._tools.get(name)

    def called(self, name: str) -> Tool | None:
        """Return the tool that a model means by this name or `plain_name`, or `None`."""
        return self._tools.get(name) or self._by_plain_name.get(name)

    def __iter__(self) -> Iterator[Tool]:
        return iter(self._tools.values())

    def __len__(self) -> int:
        return len(self._tools)

    def __contains__(self, name: object) -> bool:
        return name in self._tools

    def mcp_tools(self) -> dict[str, Any]:
        """The registry in the shape of an MCP `tools/list` result."""
        return {"tools": [tool.mcp_schema() for tool in self]}
