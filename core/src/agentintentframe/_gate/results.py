"""A tool's result as the model is told it, and as it is recorded."""

from contextlib import suppress
from typing import Any

from pydantic_core import from_json

from .._bounds import MAX_REPLY_CHARS
from .._errors import ToolError, ToolFailed
from .._journal import contents
from .._models.messages import ToolResult
from .._tokens import encodable
from .sizing import json_text


def take_result(content: contents.Call, value: Any, error: BaseException | None) -> ToolResult:
    """Write a handler's value or error into `content`. Only our own errors' text is passed on."""
    content.is_error = error is not None
    if error is not None:
        is_ours = isinstance(error, ToolError | ToolFailed)
        text = str(error) if is_ours else f"The tool failed with {type(error).__name__}."
        content.text, content.error = encodable(text[:MAX_REPLY_CHARS]), repr(error)
        return ToolResult(content.text, is_error=True, ran=True)
    is_json = not isinstance(value, str)
    try:
        text = json_text(value) if is_json else encodable(value)
    except Exception:  # the call has happened, however odd its result
        text, is_json = f"Done. The result, a {type(value).__name__}, cannot be shown.", False
    if len(text) > MAX_REPLY_CHARS:
        text, is_json = text[:MAX_REPLY_CHARS] + "\n[The rest of the result was cut.]", False
    content.text, content.is_json = text, is_json
    return ToolResult(text, False, True, value)


def result_of(content: contents.Call | None, ran: bool) -> ToolResult | None:
    """The result that is on record, if one is. A repeat has the value of the call it repeats."""
    if content is None or content.text is None:
        return None
    value: Any = content.earlier["text"] if content.earlier else content.text
    if content.earlier["is_json"] if content.earlier else content.is_json:
        with suppress(ValueError):  # a result that JSON could not hold was recorded as its repr
            value = from_json(value)
    return ToolResult(content.text, bool(content.is_error), ran, value)
