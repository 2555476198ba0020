"""What an executor is given, and what it must do."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from .._checks.assessment import ASSESSMENT_SUFFIX
from .._frames.frame import RequestFrame
from .._gate.gate import Gate
from .._models.completion import Completion
from .._models.messages import Message
from .._policy.profiles import DispatchProfile
from .prompt_view import PromptView

CAPABILITIES = frozenset({"output_cap", "model_calls", "tools", "resume"})


@dataclass(slots=True, eq=False, repr=False)
class Invocation:
    """One attempt at a frame. `attempt` counts from 1.

    `prompt` never asks for a self-assessment; `full_prompt` does when `wants_assessment`. `view`
    is what the prompt was made from, and `history` the conversation before it. `scratch` is the
    executor's own, and lasts for the run.
    """

    prompt: str
    max_tokens: int
    temperature: float
    attempt: int
    wants_assessment: bool
    profile: DispatchProfile
    frame: RequestFrame
    view: PromptView
    history: Sequence[Message]
    run_id: str
    gate: Gate
    scratch: dict[str, Any]

    @property
    def full_prompt(self) -> str:
        """The prompt, with the request for a self-assessment if `wants_assessment`."""
        return self.prompt + ASSESSMENT_SUFFIX if self.wants_assessment else self.prompt

    def __repr__(self) -> str:
        return f"Invocation(run_id={self.run_id!r}, attempt={self.attempt})"


class Executor(Protocol):
    """Does a frame's work. It may have `aexecute` as well as, or instead of, `execute`.

    `enforces` is a subset of `output_cap`, `model_calls`, `tools` and `resume`. One that doesn't
    declare `model_calls` is counted as a single call. It may also have `models`, the `ModelSpec`s
    that admission should price; `attached_tools`, its framework's own; `admit(frame)`, which yields
    a `Reason` for each thing that it cannot do; `expect_assessment`, true or false to always or
    never ask for one; and `calls_models = False`, if an answer with no model call is to be free.
    """

    @property
    def enforces(self) -> Collection[str]:
        """What it can guarantee, of "output_cap", "model_calls", "tools" and "resume"."""

    def execute(self, invocation: Invocation) -> Completion:
        """Make one attempt at a frame, calling models and tools through `invocation.gate`.

        Returns:
            The draft answer, which the runtime then checks.

        Raises:
            ExecutorError: The attempt failed.
            RunStopped: The gate stopped the run. Let it propagate.
        """
