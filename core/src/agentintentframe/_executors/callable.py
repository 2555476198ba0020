"""Executors that count as one model call: any function, and a script."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .._errors import ConfigError, ExecutorError
from .._models.completion import Completion
from .._models.messages import ModelSpec
from .._steps import Call, Callee
from .._tools.tool import named_parameters
from .contract import Invocation


class SingleCallExecutor:
    """The gate cannot see inside, so it reserves by estimate and books what is reported."""

    enforces = frozenset({"model_calls"})

    def __init__(self, name: str, price_key: str | None, expect_assessment: bool | None) -> None:
        self.models = (ModelSpec(name, price_key, capped=False, estimated=True),)
        self.expect_assessment = expect_assessment


class CallableExecutor(SingleCallExecutor):
    """Run a function, sync or async, that returns text or a `Completion`.

    It is given the prompt or, if its first parameter is named `invocation`, the whole
    `Invocation`. `model` names its row in `prices=`; without one it is priced by its profile.
    """

    def __init__(
        self,
        fn: Callable[[Any], Any],
        *,
        model: str | None = None,
        expect_assessment: bool | None = None,
    ) -> None:
        if not callable(fn):
            raise ConfigError(f"CallableExecutor takes a function, not a {type(fn).__name__}.")
        super().__init__(model or "callable", model, expect_assessment)
        self._callee = Callee.of(fn)
        first = next(iter(named_parameters(fn).values()), None)
        self._takes_invocation = first is not None and (
            first.name == "invocation"
            or first.annotation in (Invocation, "Invocation", "aif.Invocation")
        )

    def execute(self, invocation: Invocation) -> Completion:
        """Call the function once, and return its answer."""
        return completion_of(self._call(invocation).run())

    async def aexecute(self, invocation: Invocation) -> Completion:
        """The async form of `execute`."""
        return completion_of(await self._call(invocation).arun())

    def _call(self, invocation: Invocation) -> Call:
        if self._takes_invocation:
            return Call(self._callee, (invocation,))
        earlier = [f"{m['role']}: {m['content']}\n\n" for m in invocation.history if m["content"]]
        return Call(self._callee, ("".join(earlier) + invocation.full_prompt,))


class ScriptedExecutor(SingleCallExecutor):
    """Answers from a script, for tests.

    `script` maps each capability to its replies, one for each attempt. The last reply repeats.
    """

    def __init__(
        self,
        script: Mapping[str, Sequence[str | Completion] | str],
        *,
        expect_assessment: bool | None = None,
    ) -> None:
        super().__init__("scripted", None, expect_assessment)
        self._script = script

    def execute(self, invocation: Invocation) -> Completion:
        """Return this attempt's reply. Raises `ExecutorError` if the capability has none."""
        capability = invocation.frame.capability
        replies = self._script.get(capability)
        if not replies:
            raise ExecutorError(f"The script has no reply for {capability!r}.", billed=False)
        if isinstance(replies, str | Completion):
            return completion_of(replies)
        return completion_of(replies[min(invocation.attempt, len(replies)) - 1])

    async def aexecute(self, invocation: Invocation) -> Completion:
        """The async form of `execute`."""
        return self.execute(invocation)


def completion_of(result: object) -> Completion:
    if isinstance(result, str):
        return Completion(result)
    if isinstance(result, Completion) and isinstance(result.text, str):
        return result
    kind = type(result.text if isinstance(result, Completion) else result).__name__
    raise ExecutorError(f"The executor's answer is a {kind}. Return text or an aif.Completion.")
