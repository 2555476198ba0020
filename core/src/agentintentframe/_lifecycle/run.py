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
from .._executors.prompt_view import PromptView
from .._frames.frame import RequestFrame
from .._gate.run_gate import RunGate
from .._gate.services import Services
from .._journal.log import RunLog
from .._journal.records import Stage
from .._models.messages import Message, ModelSpec
from .._policy.terms import Terms
from .._steps import Callee
from .._tools.tool import Tool
from .prompt import PromptBuilder


class BoundExecutor:
    """An executor, with its optional members looked up once."""

    def __init__(self, executor: object) -> None:
        callee = Callee.on(executor, "execute")
        if callee is None or isinstance(executor, type):
            raise ConfigError(
                f"{executor!r:.80} is not an executor: it needs execute(invocation). Wrap a "
                "function in aif.CallableExecutor, or a model in aif.AgentExecutor."
            )
        check_spelling(executor)
        self.callee = callee
        self.name = type(executor).__name__
        # Our own loop is written as steps. Run without a driver of its own, it is 5% to 10% faster.
        self.steps = executor.steps if type(executor) is AgentExecutor else None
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
        # What the executor is charged as, when the gate sees none of its own calls.
        name, key = self.name, None
        if self.models:
            name, key = self.models[0].name, self.models[0].price_key
        self.as_one_call = ModelSpec(name, key, capped=False, estimated=True)


@dataclass(slots=True, eq=False, repr=False)
class Deployment:
    """A runtime's fixed parts, as the stages use them."""

    executor: BoundExecutor
    artifacts: dict[str, Any] | Callee
    prompt_builder: PromptBuilder
    services: Services


@dataclass(slots=True, eq=False, repr=False)
class Run:
    """What the stages hand to one another."""

    deployment: Deployment
    frame: RequestFrame
    terms: Terms
    criteria: list[BoundCriterion]
    history: Sequence[Message]
    log: RunLog
    gate: RunGate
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
    turned_away: bool = False  # for `reasons` that no policy has a say in

    @property
    def wants_assessment(self) -> bool:
        if (expected := self.deployment.executor.expect_assessment) is not None:
            return expected
        return True in [criterion.check.needs_assessment for criterion in self.criteria]

    def record(self, stage: Stage, signal: str) -> str:
        """Journal a stage, and return its signal."""
        if not self.recorded or (stage.kind, self.attempt, signal) not in self.recorded:
            stage.attempt, stage.signal = self.attempt, signal
            self.log.append(stage)
        return signal
