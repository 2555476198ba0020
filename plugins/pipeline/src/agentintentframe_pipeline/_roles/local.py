"""A role that is a Python function."""

import inspect
import json
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import agentintentframe as aif


class Assignment(NamedTuple):
    """What a role is given. The verifier's `draft` is numbered claims, one to a line."""

    goal: str
    source: str
    draft: str
    inputs: Mapping[str, Any]
    frame: aif.RequestFrame


class LocalExecutor:
    """Run a role as a function from an `Assignment` to text, or to the mapping that it must give.

    Using it declares that the function is deterministic, costs nothing and uses no network. Without
    a `version`, replay reports that running again could differ.
    """

    enforces = frozenset({"output_cap", "model_calls", "tools", "resume"})

    def __init__(
        self,
        function: Callable[[Assignment], str | Mapping[str, Any]],
        *,
        name: str | None = None,
        version: str | None = None,
    ) -> None:
        if not callable(function):
            raise aif.ConfigError(f"LocalExecutor takes a function, not {function!r:.60}.")
        if inspect.iscoroutinefunction(function):
            raise aif.ConfigError("LocalExecutor takes a plain function. Remove its async.")
        self._function = function
        self.version = version
        name = name or str(getattr(function, "__name__", "local"))
        self.models = (aif.ModelSpec(name, name, list_price=_free),)

    def execute(self, invocation: aif.Invocation) -> aif.Completion:
        """Call the function, recorded as a model call that costs nothing, and return its answer."""
        frame, model = invocation.frame, self.models[0]
        source, *draft = (artifact.text for artifact in invocation.view.artifacts)
        goal = str(frame.inputs.get("goal", frame.objective))

        def send(settings: aif.CallSettings) -> aif.ModelResponse:
            answer = self._function(Assignment(goal, source, "".join(draft), frame.inputs, frame))
            if not isinstance(answer, str | Mapping):
                words = f"Its function returned {type(answer).__name__}. Return text or a mapping."
                raise aif.ExecutorError(words, billed=False)
            text = answer if isinstance(answer, str) else json.dumps(dict(answer))
            return aif.ModelResponse(
                text,
                input_tokens=aif.count_tokens(invocation.prompt),
                output_tokens=aif.count_tokens(text),
                finish_reason="stop",
                model=model.name,
                sent={"max_tokens": settings.max_tokens},
            )

        request = aif.ModelRequest(model, [{"role": "user", "content": invocation.prompt}])
        # A function that is sure of nothing raises; what it returns is what it worked out.
        rating = {"confidence": 1.0, "assumptions": []} if invocation.wants_assessment else None
        return aif.Completion(invocation.gate.call_model(request, send).text, rating)


def _free() -> aif.Price:
    return aif.Price(0, 0, source="runs locally")
