"""The working state of one pass through the lifecycle."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .._checks.assessment import NO_ASSESSMENT, SelfAssessment
from .._checks.validator import BoundCriterion, ValidationReport
from .._codes import Reason
from .._errors import ConfigError
from .._executors.agent import AgentExecutor
from .._executors.callable import SingleCallExecutor
from .._executors.contract import CAPABILITIES
from .._executors.members import check_spelling
from .._frames.frame import RequestFrame
from .._gate.gate import Gate
from .._gate.host import Host
from .._journal.log import Data, RunLog
from .._models.messages import Message, ModelSpec
from .._policy.terms import Terms
from .._steps import Twins
from .._tools.tool import Tool
from .prompt import PromptBuilder
from .view import PromptView


class BoundExecutor:
    """An executor, with its optional members looked up once."""

    def __init__(self, executor: object) -> None:
        twins = Twins.on(executor, "execute")
        if twins is None or isinstance(executor, type):
            raise ConfigError(
                f"{executor!r:.80} is not an executor: it needs execute(invocation). Wrap a "
                "function in aif.CallableExecutor, or a model in aif.AgentExecutor."
            )
        check_spelling(executor)
        self.twins = twins
        self.name = type(executor).__name__
        # Our own loop is already written as steps, so it needs no driver of its own.
        self.steps = executor._loop if type(executor) is AgentExecutor else None
        self.enforces = frozenset(getattr(executor, "enforces", ()))
        if unknown := self.enforces - CAPABILITIES:
            raise ConfigError(
                f"An executor enforces some of {sorted(CAPABILITIES)}, not {sorted(unknown)}."
            )
        self.models: Sequence[ModelSpec] = getattr(executor, "models", ())
        self.tools: Sequence[Tool] = getattr(executor, "attached_tools", ())
        self.admit: Callable[[RequestFrame], Iterable[Reason]] | None
        self.admit = getattr(executor, "admit", None)
        self.expect_assessment: bool | None = getattr(executor, "expect_assessment", None)
        self.calls_models = getattr(executor, "calls_models", True) is not False
        self.resumed_by: str | None = getattr(executor, "resumed_by", None)
        self.by_estimate = isinstance(executor, SingleCallExecutor)
        self.single_call = self.by_estimate or "model_calls" not in self.enforces
        self.counts_tokens = any(model.count_tokens is not None for model in self.models)
        # It would meet a dollar limit in its own way, so its runs record what it can do.
        self.unusual = self.counts_tokens or not (self.by_estimate or "output_cap" in self.enforces)
        # What the executor is charged as, when the gate sees none of its own calls.
        name, key = self.name, None
        if self.models:
            name, key = self.models[0].name, self.models[0].price_key
        self.as_one_call = ModelSpec(name, key, capped=False, estimated=True)


@dataclass(slots=True, eq=False, repr=False)
class Deployment:
    """A runtime's fixed parts, as the stages use them."""

    executor: BoundExecutor
    artifacts: dict[str, Any] | Twins
    prompt_builder: PromptBuilder
    host: Host


@dataclass(slots=True, eq=False, repr=False)
class Run:
    """What the stages hand to one another."""

    deployment: Deployment
    frame: RequestFrame
    terms: Terms
    criteria: list[BoundCriterion]
    history: Sequence[Message]
    log: RunLog
    gate: Gate
    # The stages that an earlier pass recorded, which a resumed one doesn't record twice.
    recorded: frozenset[tuple[str, int, str]] = frozenset()
    attempt: int = 1
    attempts_made: int = 0
    artifacts: Mapping[str, str] = field(default_factory=dict)
    view: PromptView | None = None
    prompt: str = ""
    conversation: Sequence[Message] = ()
    scratch: dict[str, Any] = field(default_factory=dict)
    draft: str = ""
    interim: bool = False
    assessment: SelfAssessment = NO_ASSESSMENT
    data: Any = None
    report: ValidationReport | None = None
    reasons: Sequence[Reason] = ()

    @property
    def wants_assessment(self) -> bool:
        if (expected := self.deployment.executor.expect_assessment) is not None:
            return expected
        return True in [criterion.check.needs_assessment for criterion in self.criteria]

    def record(self, stage: str, signal: str, data: Data, content: Data | None = None) -> str:
        """Journal a stage, and return its signal."""
        if not self.recorded or (stage, self.attempt, signal) not in self.recorded:
            data["attempt"], data["signal"] = self.attempt, signal
            self.log.add(stage, data, content)
        return signal
