"""What the API gives, as its OpenAPI document describes it. The console shows the same."""

from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict  # before Python 3.12, pydantic reads no other

Status = Literal["queued", "running", "interrupted", "pending", "fulfilled", "refused", "observed"]


class Run(TypedDict):
    """Times are Unix time. The calls and the cost leave out those of nested runs."""

    run_id: str
    trace_id: str
    intent_type: str
    capability: str
    identity: str
    parent: str | None
    status: Status
    codes: list[str]
    started_at: float
    updated_at: float
    model_calls: int
    cost_usd: float


class Approval(TypedDict):
    """With no `tool`, it is about the whole frame, which is in `args`. Hidden `args` are null."""

    kind: Literal["approval"]
    id: str
    run_id: str
    tool: str | None
    args: Any
    facts: Any
    rule_ids: list[str]
    reasons: list[str]
    expires_at: float


class UnknownEffect(TypedDict):
    """`tries` is how often the call has been made. Send it back with the answer."""

    kind: Literal["effect"]
    id: str
    run_id: str
    tool: str
    args: Any
    tries: int


class Event(TypedDict):
    step: int
    at: float
    kind: str
    data: dict[str, Any]
    content: NotRequired[dict[str, Any] | None]


class RunState(Run):
    """`working`: this server is going on with it. `left_because`: why it did not, when last asked.

    `outcome` is as `aif run --json` prints it, less the approvals, which are in `waiting`.
    `hidden`: why some of their members are null or empty, if this token may not see them.
    """

    working: bool
    left_because: str | None
    hidden: str | None
    waiting: list[Approval | UnknownEffect]
    outcome: dict[str, Any] | None


class RunRecord(RunState):
    events: list[Event]


class Runs(TypedDict):
    """Pass `next` as `before` for the next page."""

    runs: list[Run]
    next: str | None


class Inbox(TypedDict):
    """A page of the runs that wait. `stalled` ones want resuming, and have no open question."""

    waiting: list[Approval | UnknownEffect]
    stalled: list[Run]
    tampered: list[str]
    next: str | None


class Budget(TypedDict):
    name: str
    limit_usd: float | None
    spent_usd: float
    held_usd: float


class Day(TypedDict):
    """What the runs that started on a day have cost, by the server's calendar."""

    date: str
    cost_usd: float


class Spend(TypedDict):
    budgets: list[Budget]
    days: list[Day]
