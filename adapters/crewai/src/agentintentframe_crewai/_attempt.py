"""One attempt at a frame: what its agents share, and how it ends.

CrewAI swallows, retries and prints exceptions, and chooses what to do by their words. So the real
one is kept here, and CrewAI gets a bare `Halted`.
"""

import contextvars
import logging
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from crewai.hooks.dispatch import HookAborted, InterceptionPoint, get_scoped_hooks, scoped_hooks

import agentintentframe as aif

from ._assignment import Assignment
from ._escapes import STRAY_CALL, OwnHook, Ungovernable
from ._vault import Vault

T = TypeVar("T")
CallTools = Callable[[Sequence[aif.ToolCall]], list[aif.ToolResult]]

_HALTED = "The frame's run has ended or is waiting. Its outcome says why."

# CrewAI logs each exception as an error, and waiting for an approval is none.
logging.getLogger("crewai.flow.runtime").addFilter(lambda entry: _HALTED not in str(entry.msg))


class Halted(Exception):
    """Unlike `HookAborted`, it lets CrewAI close its events in order."""


class _CutOff(Exception):
    def __init__(self, text: str) -> None:
        self.text = text


class Attempt:
    def __init__(self, invocation: aif.Invocation, call_tools: CallTools) -> None:
        self.invocation = invocation
        self.gate = invocation.gate
        self.vault = Vault()
        self.roles: list[str] = []
        self.tools_of_task: dict[object, frozenset[str]] = {}
        self.assignments: dict[str | None, Assignment] = {}  # under govern, by task id
        self.replies: list[aif.ModelResponse] = []
        self.call_tools = call_tools
        self._ended_by: BaseException | None = None

    def run(self, work: Callable[[], str]) -> aif.Completion:
        """`work` runs CrewAI, and returns its output."""
        hooks = {
            point: [hook for hook in get_scoped_hooks(point) if not isinstance(hook, _Tripwire)]
            for point in InterceptionPoint
        }
        hooks[InterceptionPoint.PRE_MODEL_CALL].append(_Tripwire(self))
        output = ""
        with scoped_hooks(hooks):
            self._outside = contextvars.copy_context()
            try:
                output = work()
            except Ungovernable as error:
                self.refuse(str(error))
            except Exception as error:
                self._ended_by = self._ended_by or error
        if isinstance(self._ended_by, _CutOff):
            return aif.Completion(self._ended_by.text)
        if self._ended_by is not None:
            raise self._ended_by
        if not self.vault.is_in(output):
            raise aif.ExecutorError(
                "The crew's output is not a model's reply. Look for a callback or a hook that "
                "replaces it, and change outcome.answer instead."
            )
        return aif.Completion(self.vault.reveal(output))

    def refuse(self, words: str) -> None:
        stop = self.gate.stop(aif.Reason("UNENFORCEABLE", words))
        self._ended_by = self._ended_by or stop

    def shielded(self, function: Callable[..., T], *args: Any) -> T:
        """Call `function` outside CrewAI's context, in which hooks count as already run."""
        if self._ended_by is None:
            try:
                return self._outside.copy().run(function, *args)
            except BaseException as error:  # a SystemExit would hang an asynchronous task
                self._ended_by = self._ended_by or error
        raise Halted(_HALTED)

    def call_model(
        self, request: aif.ModelRequest, send: Callable[[aif.CallSettings], aif.ModelResponse]
    ) -> aif.ModelResponse:
        reply = self.gate.call_model(request, send)
        self.replies.append(reply)
        if self.gate.truncated:
            raise _CutOff(reply.text)
        return reply

    def role_named(self, words: str) -> str | None:
        """The role that a model means, matched as loosely as CrewAI matches it."""
        return next((role for role in self.roles if _loosely(role) == _loosely(words)), None)


class _Tripwire(OwnHook):
    """Stops the run before a call by any LLM that the gate doesn't see."""

    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt

    def __call__(self, context: Any) -> None:
        seat = getattr(context.llm, "_seat", None)  # only a `GatedLLM` has one of this attempt
        if getattr(seat, "attempt", None) is not self._attempt or context.executor is None:
            self._attempt.refuse(STRAY_CALL)
            raise HookAborted(_HALTED)


def _loosely(role: str) -> str:
    return " ".join(role.replace('"', "").strip("[]").split()).casefold()
