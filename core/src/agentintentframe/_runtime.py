"""The runtime: what an application sets up once, and runs frames on."""

from __future__ import annotations

from collections.abc import (
    AsyncGenerator,
    AsyncIterable,
    Callable,
    Generator,
    Iterable,
    Mapping,
    Sequence,
)
from typing import TYPE_CHECKING, Any, Literal, TypedDict, TypeVar, Unpack

from ._documents.validation import nearest
from ._errors import ConfigError
from ._executors.contract import Executor
from ._frames.frame import IntentType, RequestFrame
from ._gate.approvals import answer_approval
from ._gate.effects import resolve_effect
from ._gate.services import Services
from ._journal.budget import Budget
from ._journal.journal import Journal
from ._journal.log import RunLog
from ._journal.memory import MemoryJournal
from ._journal.outcomes import ExecutionState, Outcome, outcome_of, state_of
from ._journal.summary import Approval
from ._lifecycle.artifacts import ArtifactStore, source_of
from ._lifecycle.prompt import PromptBuilder
from ._lifecycle.run import BoundExecutor, Deployment
from ._lifecycle.runner import HasRunner, Runner
from ._lifecycle.submission import Submission, require_frame
from ._lifecycle.telemetry import Telemetry
from ._models.messages import Message
from ._models.prices import Price, to_usd
from ._plugins.discovery import load_executor
from ._policy.decision import Identity
from ._policy.policy import OrgPolicy
from ._policy.profiles import DEFAULT_PROFILES, DispatchProfile
from ._policy.rule_faults import rule_faults, useless_rules
from ._steps import Call, Callee, Steps, T, drive
from ._tools.tool import Tool, ToolRegistry, named_parameters

if TYPE_CHECKING:
    from ._batch.job import Job
    from ._journal.ledger import Ledger
    from ._lifecycle.preview import Preview
    from ._lifecycle.staged import StagedRun

Work = TypeVar("Work", bound="RequestFrame | Job")


class RunOptions(TypedDict, total=False):
    identity: Identity | None
    context: Mapping[str, Any] | None
    history: Sequence[Message] | None
    run_id: str | None


class FrameRuntime(HasRunner):
    """Runs frames on one executor under one policy.

    Set one up once. Threads and tasks may share it.

    Args:
        executor: What does the work: an `Executor`, or the name of a plugin that provides one.
        policy: The operator's ceilings and tool rules. The default is `OrgPolicy()`.
        artifacts: Where frames' documents come from: a store, or a mapping of id to text.
        profiles: Settings for each intent, which replace those in `DEFAULT_PROFILES`.
        telemetry: What is given each event as it happens.
        prompt_builder: What words the prompt.
        tools: The tools that frames may request.
        facts: A function `(tool_name, args)` that gives the policy's rules what the model must not
            be trusted to say, such as an order's real total.
        approver: A function that is given an `Approval` and answers at once. Only `True` approves.
            Without one, a run that needs approval is left pending.
        prices: Each model's `Price`, by its price key.
        budget: A dollar limit that all runs share.
        journal: Where runs are recorded. The default is a new `MemoryJournal`.
        mode: "observe" enforces nothing, and records what would have been blocked.

    Raises:
        ConfigError: A setting cannot work.
    """

    def __init__(
        self,
        executor: Executor | Any,
        policy: OrgPolicy | None = None,
        artifacts: ArtifactStore | Mapping[str, str | bytes] | None = None,
        *,
        profiles: Mapping[IntentType, DispatchProfile] | None = None,
        telemetry: Telemetry | None = None,
        prompt_builder: PromptBuilder | None = None,
        tools: Iterable[Tool] = (),
        facts: Callable[..., Any] | None = None,
        approver: Callable[[Approval], Any] | None = None,
        prices: Mapping[str, Price] | None = None,
        budget: Budget | None = None,
        journal: Journal | None = None,
        mode: Literal["enforce", "observe"] = "enforce",
    ) -> None:
        if mode not in ("enforce", "observe"):
            raise ConfigError(f"mode is 'enforce' or 'observe', not {mode!r}.")
        options: dict[str, Any] = {
            "executor": load_executor(executor) if isinstance(executor, str) else executor,
            "policy": OrgPolicy.model_construct() if policy is None else policy,
            "artifacts": {} if artifacts is None else artifacts,
            "profiles": {**DEFAULT_PROFILES, **(profiles or {})},
            "telemetry": telemetry,
            "prompt_builder": prompt_builder or PromptBuilder(),
            "tools": tools if isinstance(tools, ToolRegistry) else ToolRegistry(tools or ()),
            "facts": facts,
            "approver": approver,
            "prices": dict(prices) if isinstance(prices, Mapping) else prices or {},
            "budget": budget,
            "journal": MemoryJournal() if journal is None else journal,
            "mode": mode,
        }
        _check(options)
        self._options = options
        executor, source = BoundExecutor(self.executor), source_of(options["artifacts"])
        self._services = services = Services(
            self.journal,
            options["prices"],
            budget,
            self.journal.account(budget) if budget else None,
            self.tools.with_attached(executor.tools) if executor.tools else self.tools,
            Callee.of(facts) if facts else None,
            facts is not None and "context" in named_parameters(facts),
            Callee.of(approver) if approver else None,
        )
        if mode == "enforce" and options["policy"].tools:
            _require_working_rules(options["policy"], services.tools)
        self._runner = Runner(
            Deployment(executor, source, options["prompt_builder"], services),
            options["policy"],
            options["profiles"],
            telemetry.emit if telemetry is not None else None,
            mode == "observe",
        )

    @property
    def executor(self) -> Any:
        """The executor that does the work."""
        return self._options["executor"]

    @property
    def policy(self) -> OrgPolicy:
        """The policy that every run is held to."""
        return self._runner.policy

    @property
    def tools(self) -> ToolRegistry:
        """The tools that were given as `tools=`."""
        return self._options["tools"]  # type: ignore[no-any-return]

    @property
    def journal(self) -> Journal:
        """The journal in which runs are recorded."""
        return self._options["journal"]  # type: ignore[no-any-return]

    @property
    def telemetry(self) -> Telemetry | None:
        """What is given each event, if anything."""
        return self._options["telemetry"]  # type: ignore[no-any-return]

    @property
    def options(self) -> Mapping[str, Any]:
        """Every constructor argument by name, with the defaults filled in."""
        return dict(self._options)

    def replace(self, **options: Any) -> FrameRuntime:
        """Return a runtime like this one, with some constructor arguments changed.

        It has the same journal, unless `journal=` is among them.
        """
        return FrameRuntime(**(self._options | options))

    def execute(self, frame: RequestFrame, **options: Unpack[RunOptions]) -> Outcome:
        """Run a frame, and return its outcome.

        Args:
            frame: The work to do, with its limits and criteria.
            identity: Who the run acts as. The default is the policy's identity.
            context: JSON data for facts, tool handlers and rules. The model cannot see or set it.
            history: The conversation so far, such as an earlier result's `history`.
            run_id: An id of your own. If it was used before for the same work, that run is resumed.
                If it was used for other work, the outcome is a `RUN_ID_CONFLICT` refusal.

        Returns:
            A `ResultFrame` with the checked answer, a `RefusalFrame` that says why there is none,
            or a `PendingFrame` if the run waits for a person. A refusal is never raised.

        Raises:
            ConfigError: An argument is wrong, or a criterion names no check. Nothing was spent.
            RunStateError: `run_id` names a run that this runtime cannot go on with.
            JournalError: A durable journal could not open the run, or record its end.
        """
        return outcome_of(drive(self._runner.start(frame, **options)))

    async def aexecute(self, frame: RequestFrame, **options: Unpack[RunOptions]) -> Outcome:
        """The async form of `execute`."""
        return outcome_of(await self._services.adrive(self._runner.start(frame, **options)))

    def run(self, frame: RequestFrame, **options: Unpack[RunOptions]) -> ExecutionState:
        """Run a frame as `execute` does, and return the prompt, drafts and check report as well."""
        return state_of(drive(self._runner.start(frame, **options)))

    async def arun(self, frame: RequestFrame, **options: Unpack[RunOptions]) -> ExecutionState:
        """The async form of `run`."""
        return state_of(await self._services.adrive(self._runner.start(frame, **options)))

    def resume(self, run_id: str) -> Outcome:
        """Go on with a run that is pending, was interrupted, or has a resumable refusal.

        Calls that are on record are not made again. A run that cannot move is left as it is.

        Returns:
            The run's outcome, as from `execute`.

        Raises:
            RunStateError: The run is unknown, nested in another, erased or only observed, or it
                must be resumed by whatever started it, such as a pipeline.
        """
        return outcome_of(drive(self._runner.resume(run_id)))

    async def aresume(self, run_id: str) -> Outcome:
        """The async form of `resume`."""
        return outcome_of(await self._services.adrive(self._runner.resume(run_id)))

    def map(
        self, items: Iterable[Work], *, concurrency: int = 8
    ) -> Generator[tuple[Work, Outcome]]:
        """Run many frames on threads, reading `items` only as there is room for more.

        Closing the generator, or Ctrl-C, starts no more runs and waits for those under way.

        Args:
            items: Frames, or `Job`s.
            concurrency: The most runs at once.

        Yields:
            Each item with its outcome, in the order in which they end.

        Raises:
            ConfigError: `concurrency` is out of range, or `items` is not an iterable.
        """
        from ._batch.pool import Schedule, on_threads

        schedule = Schedule(self._runner, items, concurrency)
        if not isinstance(items, Iterable):
            raise ConfigError("map cannot read an async source. Use amap.")
        return on_threads(schedule, iter(items))

    def amap(
        self, items: Iterable[Work] | AsyncIterable[Work], *, concurrency: int = 8
    ) -> AsyncGenerator[tuple[Work, Outcome]]:
        """The async form of `map`, which also takes an async iterable.

        Closing or cancelling it cancels the runs under way, which can be resumed.
        """
        from ._batch.pool import Schedule, on_tasks

        return on_tasks(Schedule(self._runner, items, concurrency), items)

    def stages(self, frame: RequestFrame, **options: Unpack[RunOptions]) -> StagedRun:
        """Return a run that you advance one stage at a time. The arguments are `execute`'s."""
        from ._lifecycle.staged import StagedRun

        return StagedRun(lambda: self._runner.paced().start(frame, **options), self._services)

    def resume_stages(self, run_id: str) -> StagedRun:
        """Like `resume`, but one stage at a time.

        The run starts again from `admit`, and what it has done is served from the record.
        """
        from ._lifecycle.staged import StagedRun

        return StagedRun(lambda: self._runner.paced().resume(run_id), self._services)

    def preview(self, frame: RequestFrame) -> Preview:
        """Say whether a frame would be admitted, what it could cost and what would be sent.

        Nothing is spent. Raises `ConfigError` if a criterion names no check.
        """
        return drive(self._preview(frame))

    async def apreview(self, frame: RequestFrame) -> Preview:
        """The async form of `preview`."""
        return await self._services.adrive(self._preview(frame))

    def approve(self, approval_id: str, *, by: str) -> None:
        """Approve a pending call or frame, once. It goes ahead when the run is resumed.

        Args:
            approval_id: The id of one of a `PendingFrame`'s `approvals`.
            by: The name of the person who decided, for the record.

        Raises:
            RunStateError: The approval is unknown, answered or expired, or its run has ended.
            ConfigError: `by` is empty.
        """
        answer_approval(self._run_of(approval_id, by), approval_id, True, by, "")

    async def aapprove(self, approval_id: str, *, by: str) -> None:
        """The async form of `approve`."""
        await self._apart(lambda: self.approve(approval_id, by=by))

    def reject(self, approval_id: str, *, by: str, reason: str = "") -> None:
        """Deny a pending call or frame. The other arguments and the errors are `approve`'s.

        The model is told the `reason` for a denied call when the run is resumed.
        """
        answer_approval(self._run_of(approval_id, by), approval_id, False, by, reason)

    async def areject(self, approval_id: str, *, by: str, reason: str = "") -> None:
        """The async form of `reject`."""
        await self._apart(lambda: self.reject(approval_id, by=by, reason=reason))

    def resolve(self, effect_id: str, *, happened: bool, by: str, result: Any = None) -> None:
        """Record whether a side effect happened, when a crash or an error has left that unknown.

        Args:
            effect_id: The id of an `Effect` whose status is "unknown".
            happened: If false, the call is decided again when the run is resumed.
            by: The name of the person who found out, for the record.
            result: What the model is told that the tool returned. The default is "Done."

        Raises:
            RunStateError: There is no such unknown effect.
            ConfigError: `by` is empty, or `happened` is not a bool.
        """
        if not isinstance(happened, bool):
            raise ConfigError(f"happened= is True or False, not {happened!r}.")
        resolve_effect(self._run_of(effect_id, by), effect_id, happened, by, result)

    async def aresolve(
        self, effect_id: str, *, happened: bool, by: str, result: Any = None
    ) -> None:
        """The async form of `resolve`."""
        await self._apart(lambda: self.resolve(effect_id, happened=happened, by=by, result=result))

    def cancel(self, run_id: str, *, by: str, reason: str = "") -> Outcome:
        """End an unfinished run for good, recording who did so (`by`) and why (`reason`).

        A run that is under way starts no further call, and is waited for.

        Returns:
            The run's refusal, which lists its side effects.

        Raises:
            RunStateError: The run is unknown or nested, has ended in another way, or is still
                inside a call after 30 seconds.
        """
        return drive(self._cancel(run_id, by, reason))

    async def acancel(self, run_id: str, *, by: str, reason: str = "") -> Outcome:
        """The async form of `cancel`."""
        return await self._services.adrive(self._cancel(run_id, by, reason))

    def write_off(self, run_id: str, *, by: str, reason: str = "") -> float:
        """Take a run's unanswered model calls off the ledger and its budget.

        Such a call was charged its whole reservation, in case the provider billed it. The person
        (`by`) and the `reason` go on record.

        Returns:
            The dollars written off, which are zero if there were no such calls.

        Raises:
            RunStateError: The run is unknown, or another process is running it.
        """
        from ._lifecycle.operator import write_off

        return to_usd(write_off(self.journal.require(run_id), _named(by), reason))

    async def awrite_off(self, run_id: str, *, by: str, reason: str = "") -> float:
        """The async form of `write_off`."""
        return await self._apart(lambda: self.write_off(run_id, by=by, reason=reason))

    def ledger(self) -> Ledger:
        """Return a `Ledger` of what the runs in this runtime's journal have cost."""
        from ._journal.ledger import Ledger

        return Ledger(self.journal.charges)

    async def _apart(self, write: Callable[[], T]) -> T:
        return await Call(Callee(write, None)).arun()  # type: ignore[no-any-return]

    def _run_of(self, item_id: str, by: str) -> RunLog:
        _named(by)
        return self.journal.require(str(item_id).rpartition(".")[0] or str(item_id))

    def _cancel(self, run_id: str, by: str, reason: str) -> Steps[Outcome]:
        from ._lifecycle.operator import cancel

        log = self.journal.require(run_id)
        log.listener = log.listener or self._runner.listener
        yield from cancel(log, _named(by), reason)
        return outcome_of(log)

    def _preview(self, frame: RequestFrame) -> Steps[Preview]:
        from ._lifecycle.preview import preview

        runner = self._runner
        work = Submission(require_frame(frame), self.policy.default_identity, {}, ())
        return preview(runner.new_run(work, runner.new_log(work, None), None, runner.bind(frame)))


def _require_working_rules(policy: OrgPolicy, tools: ToolRegistry) -> None:
    faults = [fault for tool in tools for fault in rule_faults(policy, tool, tools)]
    if faults := [*useless_rules(policy), *faults]:
        raise ConfigError(f"The policy cannot work as it is written. {' '.join(faults[:10])}")


def _named(by: str) -> str:
    if not (isinstance(by, str) and by.strip()):
        raise ConfigError("by= must name the person, since it goes on record.")
    return by


def _check(options: dict[str, Any]) -> None:
    for name, kind, example in (
        ("policy", OrgPolicy, "aif.OrgPolicy.load(path)"),
        ("prompt_builder", PromptBuilder, "an instance of your subclass"),
        ("budget", Budget | None, 'aif.Budget("name", usd=10)'),
        ("prices", dict, "aif.load_prices(path)"),
        ("journal", Journal, "aif.MemoryJournal()"),
    ):
        if not isinstance(options[name], kind):
            raise ConfigError(f"{name}= cannot be a {type(options[name]).__name__}. Use {example}.")
    if options["telemetry"] is not None and not hasattr(options["telemetry"], "emit"):
        raise ConfigError("telemetry= needs emit(event). Wrap a function in aif.CallableTelemetry.")
    for name in ("facts", "approver"):
        if options[name] is not None and not callable(options[name]):
            raise ConfigError(f"{name}= must be a function.")
    for name, price in options["prices"].items():
        if not isinstance(price, Price):
            raise ConfigError(f"prices[{name!r}] must be an aif.Price(input=..., output=...).")
    templates = options["prompt_builder"].templates
    for intent, profile in options["profiles"].items():
        if intent not in DEFAULT_PROFILES or not isinstance(profile, DispatchProfile):
            raise ConfigError(f"profiles[{intent!r}]: map an IntentType to an aif.DispatchProfile.")
        if (template := profile.prompt_template) and template not in templates:
            raise ConfigError(
                f"Unknown prompt_template {template!r}. {nearest(template, templates)}"
            )
