"""Every reason that a run can end without an answer."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from ._errors import JournalError

RefusedAt = Literal["admission", "validation", "budget", "executor"]


class Code(NamedTuple):
    refused_at: RefusedAt | None  # None: the run is pending
    retryable: bool
    meaning: str


CODES: dict[str, Code] = {
    "TOOL_ESCALATION": Code(
        "admission", False, "An unprivileged capability asked for a tool with side effects."
    ),
    "TOOL_BANNED": Code("admission", False, "The policy bans a requested tool."),
    "TOKENS_OVER_CEILING": Code("admission", False, "`tokens` is above the policy's ceiling."),
    "COST_OVER_CEILING": Code("admission", False, "`cost_usd` is above the policy's ceiling."),
    "DEADLINE_OVER_CEILING": Code(
        "admission", False, "`deadline_seconds` is above the policy's ceiling."
    ),
    "MODEL_CALLS_OVER_CEILING": Code(
        "admission", False, "`model_calls` is above the policy's ceiling."
    ),
    "NO_CRITERIA": Code("admission", False, "The policy wants a criterion and the frame has none."),
    "UNSUPPORTED_VERSION": Code("admission", False, "The frame is of another major version."),
    "UNKNOWN_CONSTRAINT": Code("admission", False, "The frame has a limit that is unknown here."),
    "INVALID_RULE": Code("admission", False, "A rule of the policy cannot work on a granted tool."),
    "UNENFORCEABLE": Code("admission", False, "The executor cannot enforce what the frame needs."),
    "EXECUTOR_UNSUITED": Code("admission", False, "The executor cannot do this kind of work."),
    "UNPRICED_MODEL": Code("admission", False, "A dollar limit applies and a model has no price."),
    "ARTIFACT_NOT_FOUND": Code("admission", False, "The store has no artifact with that id."),
    "ARTIFACT_UNREADABLE": Code("admission", False, "An artifact is not text."),
    "ARTIFACT_STORE_ERROR": Code("admission", True, "The artifact store raised."),
    "INPUT_TOO_LARGE": Code("admission", False, "The artifacts or the prompt pass the size limit."),
    "RUN_ID_CONFLICT": Code("admission", False, "The run id belongs to other work."),
    "REVIEW_REJECTED": Code("admission", False, "A reviewer rejected the frame."),
    "REVIEW_EXPIRED": Code("admission", True, "The frame's review expired before it was used."),
    "CRITERIA_FAILED": Code("validation", True, "The last attempt failed a criterion."),
    "OUTPUT_TRUNCATED": Code("validation", False, "The last attempt was cut off at the cap."),
    "VETOED": Code("validation", False, "A pipeline's verifier vetoed the answer."),
    "BUDGET_EXHAUSTED": Code("budget", False, "The next call doesn't fit a dollar limit."),
    "MODEL_CALLS_EXHAUSTED": Code("budget", False, "The run has made all its model calls."),
    "DEADLINE_EXCEEDED": Code("budget", True, "The run ran out of time."),
    "EXECUTOR_ERROR": Code("executor", False, "The executor or the provider failed."),
    "PROVIDER_AUTH": Code("executor", False, "The provider rejected the key."),
    "PROVIDER_RATE_LIMIT": Code("executor", True, "The provider's rate limit or quota was hit."),
    "PROVIDER_TIMEOUT": Code("executor", True, "The provider did not answer in time."),
    "MODEL_REFUSED": Code("executor", False, "The model or a content filter declined."),
    "REPLY_TOO_LARGE": Code("executor", False, "A reply passes the size limit."),
    "CANCELLED": Code("executor", False, "A person ended the run with `cancel`."),
    "RUN_LAPSED": Code("executor", False, "Its approvals expired before its caller came back."),
    "REPLAY_DIVERGED": Code("executor", False, "A resumed run departed from its record."),
    "JOURNAL_ERROR": Code("executor", True, "The journal failed, so nothing more was started."),
    "APPROVAL_REQUIRED": Code(None, False, "A person must approve a call, or the whole frame."),
    "EFFECT_UNKNOWN": Code(None, False, "A side effect may or may not have happened."),
}


# Faults that lie outside the work, and that time or an operator can mend.
_PASSING = frozenset(
    {"ARTIFACT_STORE_ERROR", "JOURNAL_ERROR"}
    | {"PROVIDER_AUTH", "PROVIDER_RATE_LIMIT", "PROVIDER_TIMEOUT"}
)


@dataclass(frozen=True, slots=True)
class Reason:
    """One cause of a refusal. `message` holds no draft.

    `retryable` says that the same request may succeed another time. `resumable` says that the cause
    is a passing fault, so the run can go on once it is over. Both default to the code's.
    """

    code: str
    message: str
    retryable: bool | None = None
    resumable: bool | None = None

    def __post_init__(self) -> None:
        if self.code not in CODES:
            raise ValueError(f"Unknown code {self.code!r}. Use one of: {', '.join(CODES)}.")
        if self.retryable is None:
            object.__setattr__(self, "retryable", CODES[self.code].retryable)
        if self.resumable is None:
            is_outage = self.code == "EXECUTOR_ERROR" and self.retryable
            object.__setattr__(self, "resumable", is_outage or self.code in _PASSING)


def cancelled_by(by: str) -> Reason:
    return Reason("CANCELLED", f"The run was cancelled by {by}.")


def journal_failed(error: BaseException) -> Reason:
    words = str(error) if isinstance(error, JournalError) else raised("The journal", error)
    return Reason("JOURNAL_ERROR", f"{words} Nothing more was started; the run can be resumed.")


def raised(who: str, error: BaseException) -> str:
    """Describe an exception without its text, which may hold content or a key."""
    return (
        f"{who} raised {type(error).__name__}. Its text is kept with the run's content: "
        "see runtime.run(frame).error or runtime.journal.content(run_id)."
    )
