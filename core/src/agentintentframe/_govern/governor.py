"""What every adapter's `govern` shares: each call of the user's object is one run of one frame."""

from __future__ import annotations

import copy
import hashlib
import os
from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from types import CoroutineType
from typing import Any, Generic, NoReturn, Protocol, TypeVar, Unpack

from .._checks.check import CheckContext
from .._checks.validator import judge
from .._codes import Reason
from .._documents.validation import nearest
from .._errors import ConfigError, RunStateError
from .._executors.callable import ScriptedExecutor
from .._executors.prompt_view import PromptView
from .._frames.frame import RequestFrame
from .._journal.codec import to_text
from .._journal.outcomes import Outcome, PendingFrame, RefusalFrame, ResultFrame
from .._lifecycle.prompt import PromptBuilder
from .._lifecycle.runner import runner_of
from .._lifecycle.submission import require_frame
from .._runtime import FrameRuntime, RunOptions
from .._steps import Call, Callee
from .._tools.tool import Tool, ToolRegistry
from .watch import Watch

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)

_FOR_A_RUN = tuple(RunOptions.__annotations__)
_NOT_OPTIONS = ("executor", "prompt_builder", "history")


class Work(Protocol[T_co]):
    """An executor of one call of the user's object. `result` is what that call returns.

    It may be a coroutine, for work that has to save what has passed.
    """

    def result(self, outcome: ResultFrame) -> T_co: ...


class NotFulfilled(Exception, Generic[T]):
    """Raised by a governed call that was refused, or that waits for a person.

    `outcome` is the `RefusalFrame` or the `PendingFrame`. It holds no rejected draft.
    """

    def __init__(
        self, outcome: RefusalFrame | PendingFrame, again: _Again[T] | None = None
    ) -> None:
        super().__init__(f"{', '.join(outcome.codes)}: {outcome.message}")
        self.outcome = outcome
        self._again = again

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.outcome,)

    def resume(self) -> T:
        """Go on with the call, once it is approved or the outage is over, and return its result.

        Raises:
            NotFulfilled: The call is refused, or must wait again.
            RunStateError: The refusal is final, or this error came from another process.
        """
        governor, make, asked = self._pending()
        return governor.call(make, asked)

    def aresume(self) -> Awaitable[T]:
        """The async form of `resume`."""
        governor, make, asked = self._pending()
        return governor.acall(make, asked)

    def _pending(self) -> _Again[T]:
        if self._again is None:
            raise RunStateError(
                f"The run {self.outcome.run_id!r} does not wait in this process. If it is pending, "
                "make the same call on governed.using(run_id=...)."
            )
        return self._again


class _CorrectionsOnly(PromptBuilder):
    """The user's own prompt stands. A repair adds this to it."""

    def build(self, view: PromptView) -> str:
        return "\n\n".join(filter(None, (self.draft(view), self.corrections(view))))


class Governor:
    """Runs each call of a governed object as one run of a frame. Adapters build `govern` on it.

    The user's own prompt stands, so `invocation.prompt` is empty but for a repair's corrections.

    Args:
        frame: The limits and criteria of every call.
        **options: `FrameRuntime`'s arguments, except `executor` and `prompt_builder`; and
            `identity`, `context` and `run_id`, as for `execute`.

    Raises:
        ConfigError: An option or a check is unknown, or a criterion needs a self-assessment.
    """

    def __init__(self, frame: RequestFrame, /, **options: Any) -> None:
        self.frame = require_frame(frame)
        self.runtime = FrameRuntime(ScriptedExecutor({}), prompt_builder=_CorrectionsOnly())
        _require_known(options, [*self.runtime.options, *_FOR_A_RUN])
        self._for_a_run = {name: options.pop(name) for name in _FOR_A_RUN if name in options}
        self.runtime = self.runtime.replace(**options)
        self._lent: dict[str, ToolRegistry] = {}
        self.observing: bool = self.runtime.options["mode"] == "observe"
        # A misspelt check is found now, and not in the middle of the user's program.
        criteria = runner_of(self.runtime).bind(frame)
        if any(each.check.needs_assessment for each in criteria) and not self.observing:
            raise ConfigError(
                "A criterion needs the model to assess itself, and govern keeps your prompts as "
                "they are. Remove it, or run the frame on an executor."
            )

    def using(self, **options: Unpack[RunOptions]) -> Governor:
        """Return a copy with another `identity`, `context` or `run_id`."""
        _require_known(options, _FOR_A_RUN)
        other: Governor = copy.copy(self)
        other._for_a_run = {**self._for_a_run, **options}
        return other

    def narrowed(self, tools: ToolRegistry | None, tokens: int | None) -> Governor:
        """Return a copy for one call, with these `tools`, and the cap `tokens` if that is lower.

        A frame that asks for more than the policy gives is left as it is, to be refused.
        """
        other: Governor = copy.copy(self)
        limits = self.frame.limits
        other._lent = {} if tools is None else {"tools": tools}
        ceiling = self.runtime.policy.max_tokens_ceiling
        if tokens and tokens < (limits.tokens or ceiling) <= ceiling and not self.observing:
            limits = limits.model_copy(update={"tokens": tokens})
            other.frame = self.frame.model_copy(update={"limits": limits})
        return other

    def call(self, make: Callable[[], Work[T]], asked: Any) -> T:
        """Run the executor that `make` gives. Raises `NotFulfilled`.

        `asked` is the call's arguments, as JSON where they can be, or as bytes. Under a `run_id`
        that was used before, they must be the same.
        """
        runtime, work = self._prepare(make)
        outcome = runtime.execute(self._frame(asked), **self._for_a_run)
        result = self._result(outcome, work, make, asked)
        if isinstance(result, CoroutineType):  # an async call, resumed from sync code
            return Call(Callee(lambda: result, None)).run()  # type: ignore[no-any-return]
        return result

    async def acall(self, make: Callable[[], Work[T]], asked: Any) -> T:
        """The async form of `call`."""
        runtime, work = self._prepare(make)
        outcome = await runtime.aexecute(self._frame(asked), **self._for_a_run)
        result = self._result(outcome, work, make, asked)
        return await result if isinstance(result, CoroutineType) else result

    def watch(self, tools: Iterable[Tool] = ()) -> Watch:
        """In observe mode: enter this around the user's own call, and tell it what happens."""
        if not self.observing:
            raise ConfigError('Only mode="observe" may watch a call instead of governing it.')
        options = {name: v for name, v in self._for_a_run.items() if name != "run_id"}
        runtime = partial(self.runtime.replace, **self._lent)
        return Watch(runtime, self._frame(None), options, tools)

    def refuse(self, words: str) -> NoReturn:
        """Record and raise an `UNENFORCEABLE` refusal, for a method that would pass the gate by."""
        options = {name: v for name, v in self._for_a_run.items() if name != "run_id"}
        runtime = self.runtime.replace(executor=_Unenforceable(words), mode="enforce")
        outcome = runtime.execute(self._frame(None), **options)
        assert isinstance(outcome, RefusalFrame)
        raise NotFulfilled(outcome)

    def forbidding(self, text: str) -> list[str]:
        """Return the names of the checks that forbid handing out `text` beside the answer."""
        criteria = runner_of(self.runtime).bind(self.frame)
        guards = (each for each in criteria if not each.check.answer_only)
        return [each.name for each in guards if not judge(each, CheckContext(text)).passed]

    def _prepare(self, make: Callable[[], Work[T]]) -> tuple[FrameRuntime, Work[T]]:
        work = make()
        runtime = self.runtime.replace(executor=work, **self._lent)
        executor = runner_of(runtime).deployment.executor
        executor.resumed_by = "the same governed call, under its run_id"
        return runtime, work

    def _frame(self, asked: Any) -> RequestFrame:
        update: dict[str, Any] = {}
        if "trace_id" not in self.frame.model_fields_set:
            update["trace_id"] = os.urandom(16).hex()
        if asked is not None:
            encoded = asked if isinstance(asked, bytes) else to_text(asked).encode()
            digest = hashlib.sha256(encoded).hexdigest()
            update["inputs"] = self.frame.inputs | {"governed_call": digest}
        return self.frame.model_copy(update=update)

    def _result(
        self, outcome: Outcome, work: Work[T], make: Callable[[], Work[T]], asked: Any
    ) -> T:
        if isinstance(outcome, ResultFrame):
            return work.result(outcome)
        can_go_on = isinstance(outcome, PendingFrame) or outcome.resumable
        again = (self.using(run_id=outcome.run_id), make, asked) if can_go_on else None
        raise NotFulfilled(outcome, again)


_Again = tuple[Governor, Callable[[], Work[T]], Any]


class _Unenforceable:
    enforces = frozenset({"output_cap", "model_calls", "tools", "resume"})

    def __init__(self, words: str) -> None:
        self._reason = Reason("UNENFORCEABLE", words)

    def admit(self, frame: RequestFrame) -> list[Reason]:
        return [self._reason]

    def execute(self, invocation: Any) -> NoReturn:
        raise invocation.gate.stop(self._reason)


def _require_known(options: Iterable[str], known: Iterable[str]) -> None:
    names = [name for name in known if name not in _NOT_OPTIONS]
    for name in options:
        if name not in names:
            raise ConfigError(f"govern takes no {name}=. {nearest(name, names)}")
