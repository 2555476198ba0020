"""Make a tool from a function's signature."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Annotated, Any, get_type_hints, overload

from pydantic import BaseModel, ConfigDict, Field, PydanticUserError, ValidationError, create_model
from pydantic.fields import FieldInfo

from .._errors import ConfigError, ToolError
from .._frames.answer_schema import json_schema_of
from .._steps import Callee
from .tool import HOST_PARAMETERS, Tool


@overload
def tool(function: Callable[..., Any], /) -> Tool: ...
@overload
def tool(
    *,
    name: str | None = None,
    description: str | None = None,
    scope: str | None = None,
    read_only: bool = False,
    key: Sequence[str] | None = None,
    repeatable: bool = False,
) -> Callable[[Callable[..., Any]], Tool]: ...
def tool(
    function: Callable[..., Any] | None = None,
    /,
    *,
    name: str | None = None,
    description: str | None = None,
    **options: Any,
) -> Any:
    """Turn a typed function, sync or async, into a `Tool`.

    Write `@tool`, or `@tool(read_only=True)` to give options. The annotations become the schema,
    and the function receives its arguments as those types, such as a date or a pydantic model.

    Args:
        name: The tool's name. The default is the function's.
        description: What the model is told. The default is the function's docstring.
        **options: `scope`, `read_only`, `key` and `repeatable`, as for `Tool`.

    Raises:
        ConfigError: A parameter has no type, cannot be given by keyword, or has no JSON Schema.
    """

    def make(function: Callable[..., Any]) -> Tool:
        tool_name = name or getattr(function, "__name__", None)
        if not (tool_name and inspect.isroutine(function)):
            raise ConfigError(
                f"aif.tool takes a function or a method, not {function!r:.60}. Give options by "
                "keyword, or use aif.Tool with a schema."
            )
        types, schema, handler = _typed(tool_name, function)
        words = description or inspect.getdoc(function) or ""
        made = Tool(tool_name, words, schema, handler, **options)
        made.prepared.types, made.prepared.typed_handler = types, Callee.of(function)
        made.prepared.is_literal &= all(map(_is_taken_as_it_is, types.model_fields.values()))
        return made

    return make if function is None else make(function)


def _is_taken_as_it_is(field: FieldInfo) -> bool:
    return (
        field.is_required() and not field.metadata and field.annotation in (str, int, float, bool)
    )


def _typed(
    name: str, function: Callable[..., Any]
) -> tuple[type[BaseModel], dict[str, Any], Callable[..., Any]]:
    names: dict[str, str] = {}
    fields: dict[str, Any] = {}
    try:
        hints = get_type_hints(function, include_extras=True)
        for parameter in inspect.signature(function).parameters.values():
            if parameter.name in HOST_PARAMETERS:
                continue
            by_name = parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
            if not by_name or parameter.name not in hints:
                raise ConfigError(f"Tool {name!r}: give {parameter.name!r} a name and a type.")
            # Fields go by alias, since a parameter may be called "json", "schema" or "_id".
            field = f"p{len(fields)}"
            names[field] = parameter.name
            hint, default = hints[parameter.name], parameter.default
            if isinstance(default, FieldInfo):  # amount: float = Field(gt=0)
                hint, default = Annotated[hint, default], parameter.empty
            given = {} if default is parameter.empty else {"default": default}
            fields[field] = (hint, Field(alias=parameter.name, **given))
        arguments = create_model("Arguments", __config__=ConfigDict(extra="forbid"), **fields)
        schema = json_schema_of(arguments)
    except (NameError, PydanticUserError) as error:
        cause = str(error).splitlines()[0]
        raise ConfigError(f"Tool {name!r}: a type has no JSON Schema ({cause}).") from None
    for shape in (schema, *schema["properties"].values()):
        shape.pop("title", None)  # it repeats the name, and is paid for on every call

    def converted(given: dict[str, Any]) -> dict[str, Any]:
        from_host = {key: given.pop(key) for key in HOST_PARAMETERS if key in given}
        try:
            values = arguments.model_validate(given)
        except ValidationError as error:
            fault = error.errors()[0]
            raise ToolError(f"Invalid argument {fault['loc'][0]}: {fault['msg']}") from None
        return {names[field]: value for field, value in vars(values).items()} | from_host

    def handler(**given: Any) -> Any:
        return function(**converted(given))

    async def async_handler(**given: Any) -> Any:
        return await function(**converted(given))

    chosen = async_handler if inspect.iscoroutinefunction(function) else handler
    return arguments, schema, functools.wraps(function)(chosen)
