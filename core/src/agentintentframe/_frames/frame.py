"""The frame: what is asked, under which limits, and what counts as an answer."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from enum import StrEnum
from functools import cache
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    FailFast,
    Field,
    JsonValue,
    ValidationError,
    WithJsonSchema,
)

from .._documents.reading import StrPath, load_document, parse_json, parse_yaml
from .._documents.size import require_bounded
from .._documents.validation import (
    Count,
    Dollars,
    Name,
    PositiveCount,
    Seconds,
    Temperature,
    explain,
    reject_unknown_keys,
    require_mapping,
    version_of,
)
from .._errors import ConfigError
from .answer_schema import schema_of
from .shorthand import describe_shorthand, expand_frame

FRAME_VERSION = "1.0"
_FIRST_FAULT = FailFast()  # an error for each item of a huge list would take gigabytes


class IntentType(StrEnum):
    """The kind of work that a frame asks for. It selects the dispatch profile."""

    REQUEST = "request"
    VERIFY = "verify"
    CRITIQUE = "critique"
    INFORM = "inform"


class _Part(BaseModel):
    # Extra members are kept for later minor versions; `from_dict` rejects them at this one.
    model_config = ConfigDict(frozen=True, extra="allow", allow_inf_nan=False, defer_build=True)


class Conversation(_Part):
    """The exchange that a frame belongs to. The model sees only the background."""

    id: Name | None = None
    background: str = ""


class ArtifactRef(_Part):
    """A document to work from: its name in the prompt, and its id in the store."""

    name: Name
    id: Name


class OutputSpec(_Part):
    """The form of the answer. The format "json", or a schema, is itself a criterion."""

    # Checkpointers keep `model_dump()`. Under the field's name, the schema would not be read back.
    model_config = ConfigDict(serialize_by_alias=True)

    format: Name = "text"
    sections: Annotated[tuple[Name, ...], _FIRST_FAULT] = ()
    json_schema: Annotated[
        Any,
        AfterValidator(lambda source: None if source is None else schema_of(source)),
        WithJsonSchema({"type": ["object", "null"]}),
    ] = Field(None, alias="schema")

    @property
    def is_json(self) -> bool:
        return self.json_schema is not None or self.format.lower() == "json"


class Criterion(_Part):
    """A check that the answer must pass. A withheld one is kept out of every prompt."""

    check: Name
    args: dict[str, JsonValue] = Field(default_factory=dict)
    advertise_to_model: bool = True


class Limits(_Part):
    """`tokens` caps the output of each model call; the rest cover the whole run."""

    tokens: PositiveCount | None = None
    cost_usd: Dollars | None = None
    model_calls: PositiveCount | None = None
    deadline_seconds: Seconds | None = None
    temperature: Temperature | None = None
    tools: Annotated[tuple[Name, ...], _FIRST_FAULT] = ()


class FailurePolicy(_Part):
    """How many repairs may follow the first attempt."""

    retry_attempts: Count = 1


class RequestFrame(_Part):
    """A contract for one piece of work, of any intent."""

    version: str = FRAME_VERSION
    intent_type: IntentType = IntentType.REQUEST
    capability: Name
    trace_id: Name = Field(default_factory=lambda: os.urandom(16).hex())
    objective: Annotated[str, Field(pattern=r"\S")]
    classification: Name | None = None
    conversation: Conversation | None = None
    artifacts: Annotated[tuple[ArtifactRef, ...], _FIRST_FAULT] = ()
    inputs: dict[str, JsonValue] = Field(default_factory=dict)
    method: Annotated[tuple[str, ...], _FIRST_FAULT] = ()
    output: OutputSpec | None = None
    criteria: Annotated[tuple[Criterion, ...], _FIRST_FAULT] = ()
    limits: Limits = Field(default_factory=cache(lambda: Limits()))
    failure_policy: FailurePolicy = Field(default_factory=cache(lambda: FailurePolicy()))

    def to_dict(self) -> dict[str, Any]:
        """Return plain JSON data, which `from_dict` turns back into an equal frame."""
        return self.model_dump(mode="json", by_alias=True)

    def to_json(self, *, indent: int | None = None) -> str:
        """Return the frame as JSON text, which `from_json` reads back."""
        return json.dumps(self.to_dict(), indent=indent, ensure_ascii=False)

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> RequestFrame:
        """Read a frame, shorthand included. Raises `ConfigError`, naming the place."""
        members = require_mapping("frame", data)
        require_bounded(members)
        members = expand_frame(members)
        version = version_of(members.get("version", FRAME_VERSION))
        is_current = version == version_of(FRAME_VERSION)
        if is_current:
            reject_unknown_keys("frame", cls, members, ["retries"])
        try:
            frame = cls.model_validate(members)
        except ValidationError as error:
            if version[0] != version_of(FRAME_VERSION)[0]:
                raise ConfigError(unsupported_version(members["version"])) from None
            raise explain("frame", error) from None
        if not is_current:
            _require_storable(frame)
        return frame

    @classmethod
    def from_json(cls, raw: str | bytes) -> RequestFrame:
        """Read a frame from JSON text. Raises `ConfigError` if it is invalid."""
        return cls.from_dict(parse_json(raw))

    @classmethod
    def from_yaml(cls, raw: str | bytes) -> RequestFrame:
        """Read a frame from YAML text. Raises `ConfigError` if it is invalid."""
        return cls.from_dict(parse_yaml(raw))

    @classmethod
    def load(cls, path: StrPath) -> RequestFrame:
        """Read a frame from a file: JSON if it is named `.json`, else YAML.

        Raises `ConfigError` if the file cannot be read, or the frame is invalid.
        """
        return load_document(path, cls.from_dict)

    @classmethod
    def json_schema(cls) -> dict[str, Any]:
        """The JSON Schema of a frame document, shorthand included."""
        schema = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
        return describe_shorthand(schema | cls.model_json_schema())


def _require_storable(frame: RequestFrame) -> None:
    """Nothing validates a later version's unknown members, yet the journal must write them."""
    try:
        frame.to_dict()
    except ValueError as error:
        raise ConfigError(
            f"Invalid frame: an unknown member is not plain JSON ({error}). Correct or remove it."
        ) from None


def unsupported_version(version: str) -> str:
    return (
        f"The frame is version {version}, and this release reads version 1.x. "
        f'Upgrade agentintentframe, or write the frame as version "{FRAME_VERSION}".'
    )
