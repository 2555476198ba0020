"""Build a frame in Python. Each method returns the builder; `build` validates once."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, Self

from pydantic import BaseModel, ValidationError

from .._documents.validation import explain
from .frame import Criterion, IntentType, OutputSpec, RequestFrame
from .read_only import ReadOnlyDict, ReadOnlyList
from .shorthand import criterion_of


# Programs build the same few parts for every frame, so each is validated once, and then shared.
@lru_cache(maxsize=1024, typed=True)
def _shared_criterion(check: str, advertise: bool | None, /, **args: Any) -> Criterion:
    """Raises `TypeError` for a tuple of more than text, since (1,) and (True,) are one key."""
    lists = {name: list(value) for name, value in args.items() if type(value) is tuple}
    if any(type(item) is not str for items in lists.values() for item in items):
        raise TypeError
    criterion = Criterion.model_validate(criterion_of(check, args | lists, advertise))
    kept = {k: ReadOnlyList(v) if type(v) is list else v for k, v in criterion.args.items()}
    return criterion.model_copy(update={"args": ReadOnlyDict(kept)})


@lru_cache(maxsize=256, typed=True)
def _shared_output(format: str, schema: object, /, *sections: str) -> OutputSpec:
    return OutputSpec.model_validate({"format": format, "sections": sections, "schema": schema})


def _as_list(value: Any) -> Any:
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    return list(value) if isinstance(value, tuple) else value


class FrameBuilder:
    """Builds a frame by chained calls.

    Start one with `request`, `verify`, `critique` or `inform`. Each method returns the builder, and
    mistakes are reported by `build`.
    """

    __slots__ = ("_members",)

    def __init__(self, intent_type: IntentType, capability: str) -> None:
        self._members: dict[str, Any] = {"intent_type": intent_type, "capability": capability}

    def objective(self, text: str) -> Self:
        """Say what the model is to do. Every frame needs an objective."""
        self._members["objective"] = text
        return self

    def conversation(self, id: str | None = None, background: str = "") -> Self:
        """Name the exchange that the frame belongs to. The model sees only the `background`."""
        self._members["conversation"] = {"id": id, "background": background}
        return self

    def artifact(self, name: str, id: str) -> Self:
        """Add the document that the runtime's store has under `id`, as `name` in the prompt."""
        self._members.setdefault("artifacts", []).append({"name": name, "id": id})
        return self

    def input(self, /, **values: Any) -> Self:
        """Add named JSON values to the prompt."""
        self._members.setdefault("inputs", {}).update(values)
        return self

    def method(self, *steps: str) -> Self:
        """Add steps that the model is told to follow."""
        self._members.setdefault("method", []).extend(steps)
        return self

    def output(
        self,
        format: str,
        sections: Iterable[str] = (),
        schema: Mapping[str, Any] | type[BaseModel] | None = None,
    ) -> Self:
        """Describe the answer. With "json" or a schema, the parsed value is `outcome.data`.

        Args:
            format: The form to ask for, such as "text" or "json".
            sections: The headings that the answer should have. See also `require_sections`.
            schema: A JSON Schema or a pydantic class that the answer must fit.
        """
        output: object = {"format": format, "sections": sections, "schema": schema}
        if type(sections) in (list, tuple) and (schema is None or isinstance(schema, type)):
            try:  # noqa: SIM105 - `suppress` would cost what the sharing saves
                output = _shared_output(format, schema, *sections)
            except (TypeError, ValidationError):  # `build` has a fault to report
                pass
        self._members["output"] = output
        return self

    def classification(self, label: str) -> Self:
        """Label the work, as "confidential" say. A policy may require a review for a label."""
        self._members["classification"] = label
        return self

    def trace(self, trace_id: str) -> Self:
        """Use the caller's trace id instead of a generated one."""
        self._members["trace_id"] = trace_id
        return self

    def criterion(
        self, check: str, /, *, advertise_to_model: bool | None = None, **args: Any
    ) -> Self:
        """Require the answer to pass a check.

        Args:
            check: The check's name, such as "must_include".
            advertise_to_model: Whether the prompt states the requirement. By default it does,
                except for `no_pii` and `min_confidence`.
            **args: The check's own arguments.
        """
        for name, value in args.items():
            if type(value) is list:
                args[name] = tuple(value)
        try:
            entry: object = _shared_criterion(check, advertise_to_model, **args)
        except (
            TypeError,
            ValidationError,
        ):  # it cannot be shared, or `build` has a fault to report
            listed = {name: _as_list(value) for name, value in args.items()}
            entry = criterion_of(check, listed, advertise_to_model)
        self._members.setdefault("criteria", []).append(entry)
        return self

    def require_sections(self, *sections: str, advertise_to_model: bool = True) -> Self:
        """Require these sections, or by default those named in `output`."""
        args = {"sections": list(sections)} if sections else {}
        return self.criterion("require_sections", advertise_to_model=advertise_to_model, **args)

    def max_tokens(self, limit: int, *, advertise_to_model: bool = True) -> Self:
        """Reject an answer over `limit` tokens. To cap what a model generates, use `limits`."""
        return self.criterion("max_tokens", advertise_to_model=advertise_to_model, limit=limit)

    def no_pii(self, *, advertise_to_model: bool = False) -> Self:
        """Reject email addresses, phone numbers, US social security numbers and card numbers."""
        return self.criterion("no_pii", advertise_to_model=advertise_to_model)

    def min_confidence(self, threshold: float, *, advertise_to_model: bool = False) -> Self:
        """Reject an answer whose confidence, by the model's own rating, is below `threshold`."""
        return self.criterion(
            "min_confidence", advertise_to_model=advertise_to_model, threshold=threshold
        )

    def limits(
        self,
        *,
        tokens: int | None = None,
        cost_usd: float | None = None,
        tools: Iterable[str] | None = None,
        model_calls: int | None = None,
        deadline_seconds: float | None = None,
        temperature: float | None = None,
    ) -> Self:
        """Limit the run. What is left out takes the policy's ceiling, and no tool is granted.

        Args:
            tokens: The most output tokens of each model call.
            cost_usd: The most dollars for the whole run.
            tools: The names of the tools that the run may call.
            model_calls: The most model calls in the whole run, retries included.
            deadline_seconds: The most time for the whole run.
            temperature: The highest temperature that a call may use.
        """
        limits = self._members.setdefault("limits", {})
        for name, value in (
            ("tokens", tokens),
            ("cost_usd", cost_usd),
            ("tools", _as_list(tools)),
            ("model_calls", model_calls),
            ("deadline_seconds", deadline_seconds),
            ("temperature", temperature),
        ):
            if value is not None:
                limits[name] = value
        return self

    def retries(self, count: int) -> Self:
        """Allow `count` more attempts after an answer fails its checks. The default is one."""
        self._members["failure_policy"] = {"retry_attempts": count}
        return self

    def build(self) -> RequestFrame:
        """Validate and return a new frame. Raises `ConfigError`, which names what is wrong."""
        try:
            return RequestFrame.model_validate(self._members)
        except ValidationError as error:
            raise explain("frame", error) from None


def request(capability: str) -> FrameBuilder:
    """Start a frame that asks for work to be done.

    Args:
        capability: Your name for this kind of work, such as "support.refund". A policy grants
            privileges by it, and costs can be grouped by it.
    """
    return FrameBuilder(IntentType.REQUEST, capability)


def verify(capability: str) -> FrameBuilder:
    """Start a frame that asks whether something holds. `capability` is as for `request`."""
    return FrameBuilder(IntentType.VERIFY, capability)


def critique(capability: str) -> FrameBuilder:
    """Start a frame that asks for faults and improvements. `capability` is as for `request`."""
    return FrameBuilder(IntentType.CRITIQUE, capability)


def inform(capability: str) -> FrameBuilder:
    """Start a frame that passes information on. `capability` is as for `request`."""
    return FrameBuilder(IntentType.INFORM, capability)
