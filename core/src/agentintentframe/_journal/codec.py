"""An event's content as JSON text, and back. Nothing is pickled, and decoding imports nothing."""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import fields
from decimal import Decimal
from typing import Any

from pydantic import BaseModel

from .._checks.assessment import SelfAssessment, assessment_of
from .._checks.json_finder import extract_json
from .._checks.validator import CheckResult, ValidationReport
from .._frames.answer_schema import Schema, schema_of
from .._frames.frame import RequestFrame
from .._models.completion import Completion
from .._models.messages import ModelResponse, ToolCall
from .._policy.decision import Identity
from .._policy.policy import OrgPolicy
from .entries import Data
from .log import RunLog

_RECORDS = (CheckResult, Completion, Identity, ModelResponse, SelfAssessment, ToolCall)


def _plain(value: Any) -> Any:
    if isinstance(value, _RECORDS):
        return {member.name: getattr(value, member.name) for member in fields(value)}
    if isinstance(value, Decimal):
        return float(value)
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    if isinstance(value, Mapping):
        return dict(value)
    # Not as text: a rule must find a date as incomparable when it is read back as it did then.
    return {"$object": type(value).__name__, "text": str(value)}


_encode = json.JSONEncoder(default=_plain, separators=(",", ":")).encode


def to_text(value: Any, depth: int = 6) -> str:
    """Return a value as ASCII JSON, which every database can hold.

    A part that cannot be encoded is replaced, and the rest is kept.
    """
    try:
        return _encode(value)
    except Exception:
        value = _plain(value) if isinstance(value, _RECORDS) else value
        if depth and isinstance(value, list | tuple):
            return "[" + ",".join(to_text(inner, depth - 1) for inner in value) + "]"
        if depth and isinstance(value, dict):
            members = (f"{_encode(str(k))}:{to_text(v, depth - 1)}" for k, v in value.items())
            return "{" + ",".join(members) + "}"
        return _encode({"$object": type(value).__name__})


def encode_policy(policy: OrgPolicy) -> str:
    """Return a policy as the JSON text that a journal stores."""
    return to_text(policy.model_dump())


def encode_content(content: Data) -> str:
    """Return an event's content as text to store, less any policy, which is stored apart."""
    members = {key: value for key, value in content.items() if key != "policy"}
    if frame := members.get("frame"):
        schema = frame.output and frame.output.json_schema
        members |= {"frame": frame.to_dict(), "answer_type": schema and schema.model_name}
    if response := members.get("response"):
        members["whole_executor"] = isinstance(response.native, Completion)
    if report := members.get("report"):
        members["report"] = report.results
    if artifacts := members.get("artifacts"):
        members["sha256"] = {
            name: hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()
            for name, text in artifacts.items()
        }
    if isinstance(members.get("data"), BaseModel):
        members["data"] = extract_json(members["answer"])[1]
    return to_text(members)


def decode_content(text: str, log: RunLog) -> Data:
    """Read an event's content from its stored text. `log` holds the events before that one."""
    members: Data = json.loads(text)
    for key, decode in _DECODERS.items():
        if members.get(key) is not None:
            members[key] = decode(members, log)
    return members


def _frame(members: Data, log: RunLog) -> RequestFrame:
    """Not as a document is read: a class's schema may hold what a document's may not."""
    frame = members["frame"]
    if (name := members["answer_type"]) is not None:
        schema = Schema(frame["output"]["schema"])
        schema.model_name = name
        for model in _subclasses(BaseModel):  # only among those that this process has defined
            if f"{model.__module__}.{model.__qualname__}" == name and schema_of(model) == schema:
                schema = schema_of(model)
        frame["output"]["schema"] = schema
    return RequestFrame.model_validate(frame)


def _subclasses(base: type[BaseModel]) -> Iterator[type[BaseModel]]:
    for model in base.__subclasses__():
        yield model
        yield from _subclasses(model)


def _response(members: Data, log: RunLog) -> ModelResponse:
    response = ModelResponse(**members["response"])
    response.tool_calls = [ToolCall(**call) for call in members["response"]["tool_calls"]]
    if members["whole_executor"]:
        response.native = answer = Completion(**response.native)
        if isinstance(answer.assessment, dict):
            answer.assessment = _rating(answer.assessment)
    return response


def _rating(members: Data) -> SelfAssessment:
    return assessment_of(members if members.get("reported", True) else None)


def _data(members: Data, log: RunLog) -> Any:
    output = log.state.request and log.state.request.frame.output
    if (schema := output and output.json_schema) and schema.model is not None:
        with suppress(Exception):  # the class's validators may have changed their minds since
            return schema.model.model_validate_json(extract_json(members["answer"])[0])
    return members["data"]


_DECODERS: dict[str, Callable[[Data, RunLog], Any]] = {
    "frame": _frame,
    "identity": lambda members, log: Identity(**members["identity"]),
    "response": _response,
    "assessment": lambda members, log: _rating(members["assessment"]),
    "report": lambda members, log: ValidationReport([CheckResult(**r) for r in members["report"]]),
    "data": _data,
}
