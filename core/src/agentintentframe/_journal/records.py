"""One type for each kind of event in a run's record.

A record's own fields are metadata, which is safe to log and is never erased. What a user, a model
or a tool wrote is apart, in its `content`. That is `None` if there is none, or once it is erased.

A record is not changed after it has been added to a log. Money is in whole picodollars (10^-12).
Fields have the names under which they are stored, and `entries.py` turns one form into the other.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Annotated, Any, ClassVar, Literal, NotRequired, TypeVar, dataclass_transform

from pydantic import PlainValidator
from typing_extensions import TypedDict

from .._codes import Reason, RefusedAt
from .._policy.decision import Action
from . import contents


def _require_number(value: object) -> object:
    if not isinstance(value, int | float):
        raise ValueError("it is not a number")
    return value


Count = Annotated[int, PlainValidator(_require_number)]
Seconds = Annotated[float, PlainValidator(_require_number)]
R = TypeVar("R", bound="Record")
T = TypeVar("T")

KINDS: dict[str, type[Record]] = {}


def always(default: T) -> T:
    """A default for older records. Any other field is left out of storage if it has its default."""
    return field(default=default, metadata={"always": True})


@dataclass_transform(kw_only_default=True, field_specifiers=(field, always))
def _record(cls: type[R]) -> type[R]:
    made = dataclass(slots=True, kw_only=True, eq=False, repr=False)(cls)
    if "kind" in vars(made):
        KINDS[made.kind] = made
    return made


@_record
class Record:
    """Something that happened in a run, at the Unix time `at`.

    `extra` has stored members that no field names, such as those that a journal adds.
    """

    kind: ClassVar[str]
    at: float = 0.0
    content: Any = None
    extra: tuple[dict[str, Any], dict[str, Any]] | None = None

    def __repr__(self) -> str:
        names = (member.name for member in fields(self) if member.name not in ("content", "extra"))
        return f"{type(self).__name__}({', '.join(f'{n}={getattr(self, n)!r}' for n in names)})"


@_record
class Unrecognised(Record):
    """An event of a kind that this release does not know. It is kept as it is, in `extra`."""

    stored_kind: str


# The run as a whole


class BudgetLimit(TypedDict):
    """A shared budget's name, and its limit in dollars as decimal text."""

    name: str
    usd: str


@_record
class RunStarted(Record):
    """The first record of every run. `parent` is the run that it is nested in.

    `resumed_by` says what must go on with the run, if `resume` cannot.
    """

    kind = "run_started"
    format: Count
    identity: str
    parent: str | None
    executor: str
    resumed_by: str | None = None
    budget: BudgetLimit | None = None
    mode: Literal["enforce", "observe"] = "enforce"
    content: contents.Request | None = None


@_record
class RunResumed(Record):
    """A new pass through the stages begins, perhaps under another policy."""

    kind = "run_resumed"
    parent: str | None = None
    content: contents.Policy | None = None


@_record
class NestedRun(Record):
    """A run began inside this one. Its own log is among this log's `children`."""

    kind = "nested_run"
    nested_run_id: str
    attempt: Count
    content: contents.Origin | None = None


@_record
class BudgetChanged(Record):
    """A run that waits was moved to another budget, or another limit."""

    kind = "budget_changed"
    budget: BudgetLimit | None


class ToolTraits(TypedDict):
    """Whether a tool is free of side effects, and the scope that it needs."""

    read_only: bool
    scope: str | None


@_record
class ToolsChanged(Record):
    """Requested tools were attached, or differ in this pass from those that were admitted."""

    kind = "tools_changed"
    tools: dict[str, ToolTraits]


@_record
class Note(Record):
    """A step of the executor's own."""

    kind = "note"
    name: str
    values: dict[str, Any]


@_record
class WouldBlock(Record):
    """Observe mode let through what enforce mode would have stopped."""

    kind = "would_block"
    code: str
    rule_ids: Sequence[str]
    message: str
    tool: str | None = None
    call: Count | None = None


@_record
class ContentErased(Record):
    """The content of the records before this one is gone."""

    kind = "content_erased"


# Stages


@_record
class Stage(Record):
    """A stage is over. Its `signal` chooses the next one, by the transition table."""

    attempt: Count = always(default=0)
    signal: str = always(default="")


@_record
class Admit(Stage):
    """The frame was judged. The rest is what the run's decisions read, for replay and what-if.

    `violations` is `None` if the frame never came before the policy, or in a record of format 1.
    """

    kind = "admit"
    violations: Sequence[str] | None = None
    tools: dict[str, ToolTraits] = field(default_factory=dict, metadata={"always": True})
    tool_mode: Literal["none", "read_only", "all"] = always(default="all")
    strict_validation: bool = always(default=False)
    identity_named: bool = always(default=False)
    enforces: Sequence[str] = always(default=("model_calls", "output_cap", "resume", "tools"))
    by_estimate: bool = always(default=False)
    counts_tokens: bool = always(default=False)
    has_approver: bool = always(default=False)
    has_budget: bool = always(default=False)


@_record
class ResolveContext(Stage):
    """The artifacts were fetched. `sizes` has each one's characters, by id."""

    kind = "resolve_context"
    sizes: dict[str, Count] | None = None
    content: contents.Artifacts | None = None


@_record
class Dispatch(Stage):
    """The limits and tools that the run was given, beside those that it asked for."""

    kind = "dispatch"
    role: str
    max_tokens: Count
    max_cost_usd: int | float | None
    max_model_calls: Count
    deadline_seconds: int | float | None
    temperature: int | float
    temperature_requested: int | float | None
    tools: Sequence[str]
    tools_requested: Sequence[str]


@_record
class BuildPrompt(Stage):
    """An attempt's prompt was made, of `size` characters."""

    kind = "build_prompt"
    size: Count | None = None
    content: contents.Prompt | None = None


@_record
class Invoke(Stage):
    """The executor answered, or was stopped."""

    kind = "invoke"


class Verdict(TypedDict):
    """`revision` is that of the check's rules, if they have ever changed."""

    check: str
    passed: bool
    finding: str
    revision: NotRequired[int]


@_record
class Validate(Stage):
    """A draft was judged. An `interim` turn gave no answer, so there was nothing to judge."""

    kind = "validate"
    passed: bool
    checks: Sequence[Verdict]
    interim: bool = False
    content: contents.Draft | None = None


@_record
class Repair(Stage):
    """The draft goes back to the executor, for the `checks` that it failed."""

    kind = "repair"
    checks: Sequence[str]


# How a pass through the stages ends. `attempts` and `seconds` cover the whole run so far.


@_record
class Halt(Record):
    """The run was left between stages, with no outcome. `by` names what left it there."""

    by: str
    attempts: Count
    seconds: Seconds


@_record
class RunInterrupted(Halt):
    """A cancellation, Ctrl-C or a crash left the run to be resumed."""

    kind = "run_interrupted"


@_record
class RunQueued(Halt):
    """The run waits for a worker."""

    kind = "run_queued"


@_record
class Ending(Stage):
    """A stage that gives an outcome. `would_block` is `None` unless the run was only observed."""

    attempts: Count
    seconds: Seconds
    would_block: Sequence[str] | None = None


@_record
class Handoff(Ending):
    """The run was fulfilled."""

    kind = "handoff"
    content: contents.Answer | None = None


@_record
class Unfulfilled(Ending):
    """An ending with no answer.

    `cause` is set if it came from outside, while no stage was going, and `by` if a person sent it.
    """

    refused_at: RefusedAt | None
    codes: Sequence[str]
    reasons: Sequence[Reason]
    cause: str | None = None
    by: str | None = None
    content: contents.Detail | None = None


@_record
class Refuse(Unfulfilled):
    """The frame was refused at admission."""

    kind = "refuse"


class Shortfall(TypedDict):
    """A dollar limit that stopped a run: a shared budget by its name, or else the run's own.

    `needed_picos` is what the next call could have cost. It is `None` if a call overran instead.
    """

    budget: str | None
    needed_picos: Count | None
    input_tokens: Count | None


@_record
class Escalate(Unfulfilled):
    """The run was refused after admission.

    If it is `resumable`, a passing fault stopped it, and it can go on with its `calls_failed` and
    `seconds_lost` given back. It is then `unfinished` if it has had an effect.
    """

    kind = "escalate"
    resumable: bool = False
    unfinished: bool = False
    calls_failed: Count = 0
    seconds_lost: Seconds = 0.0
    shortfall: Shortfall | None = None


@_record
class Suspend(Unfulfilled):
    """The run waits for a person: for these `approvals`, or to resolve an effect."""

    kind = "suspend"
    approvals: Sequence[str]


# Model calls. Each try is a call of its own, and `call` numbers them within a run.


@_record
class ModelReserved(Record):
    """The worst cost of a model call is held, and the call is about to leave."""

    kind = "model_reserved"
    call: Count
    attempt: Count
    model: str
    input_tokens: Count
    output_tokens: Count
    reserved_picos: Count


@_record
class ModelUnsent(Record):
    """A call that was reserved for never left, and costs nothing."""

    kind = "model_unsent"
    call: Count


@_record
class Billed(Record):
    """What a model call is booked at. `input_tokens` includes the cached and written ones."""

    call: Count
    model: str
    input_tokens: Count
    output_tokens: Count
    cached_tokens: Count
    cache_write_tokens: Count
    cost_picos: Count


BILLED = tuple(Billed.__annotations__)


@_record
class ModelCall(Billed):
    """A model call is over. With no reply, `failure` is a code, "ABANDONED", or "LOST" in a crash.

    `picos_per_token` has the rates for input, output, cached and cache-written tokens.
    """

    kind = "model_call"
    attempt: Count
    answered_by: Any
    sent: dict[str, Any] | None
    finish_reason: Any
    failure: str | None
    cost_usd: float
    estimated: bool
    price_source: str | None
    picos_per_token: Sequence[Count] | None
    content: contents.Exchange | None = None


@_record
class ChargeWrittenOff(Billed):
    """An operator took an unanswered call off the books, and off these `budgets`."""

    kind = "charge_written_off"
    by: str
    budgets: Sequence[str]
    content: contents.Detail | None = None


# Tool calls. `call` numbers them within a run, and `within` is the call whose handler made it.


@_record
class ToolDecided(Record):
    """A tool call was allowed, denied or put to a person. A resume may decide it again.

    `tool` is "(unknown)" for a name that the model made up, since that name is the model's text.
    """

    kind = "tool_decided"
    call: Count
    attempt: Count
    within: Count
    tool: str
    action: Action
    rule_ids: Sequence[str]
    approval: str | None
    approved_by: str | None
    content: contents.Proposal | None = None


@_record
class ToolDeferred(Record):
    """A call could run, but waits behind an earlier one of the same reply."""

    kind = "tool_deferred"
    call: Count
    attempt: Count
    within: Count
    content: contents.Proposal | None = None


@_record
class ToolReturned(Record):
    """A call with no side effect is over."""

    kind = "tool_result"
    call: Count
    attempt: Count
    tool: str
    error: bool
    content: contents.Call | None = None


@_record
class EffectStarted(Record):
    """A side-effecting call is about to run. Until it is settled, its effect is unknown.

    One that is `handed_over` is run by the executor, which tells the gate its result later.
    """

    kind = "effect_started"
    effect: str
    call: Count
    attempt: Count
    tool: str
    handed_over: bool = False
    content: contents.Call | None = None


@_record
class EffectResult(Record):
    """What came of an effect. One that `failed` reported an error, and may have happened.

    `call` is `None` for the late result of a call that was meanwhile run again.
    """

    effect: str
    call: Count | None
    attempt: Count
    tool: str
    happened: bool
    failed: bool = False
    content: contents.Call | None = None


@_record
class EffectSettled(EffectResult):
    """An effect is known, by its own result or on the word of the person named in `by`."""

    kind = "effect_settled"
    by: str | None


@_record
class EffectReported(EffectResult):
    """A result came after a person had resolved the effect. It changes nothing."""

    kind = "effect_reported"


@_record
class EffectUnknown(Record):
    """The handler did not finish, or raised the exception that `error` names."""

    kind = "effect_unknown"
    effect: str
    tool: str
    error: str | None
    content: contents.Detail | None = None


@_record
class CallsRecalled(Record):
    """A conversation showed this many `calls` as made before the run."""

    kind = "calls_recalled"
    calls: Count
    content: contents.Recalled | None = None


# Approvals


@_record
class ApprovalRequested(Record):
    """A person is asked about a call or, if `tool` is `None`, about the whole frame."""

    kind = "approval_requested"
    approval: str
    tool: str | None
    rule_ids: Sequence[str]
    expires_at: Seconds
    content: contents.Question | None = None


@_record
class ApprovalAnswered(Record):
    """The one answer that an approval can have."""

    kind = "approval_answered"
    approval: str
    approved: bool
    by: str
    content: contents.Detail | None = None


@_record
class ReviewUsed(Record):
    """The frame went ahead on its approval."""

    kind = "review_used"
    approval: str
