"""Read what a model call gave back: a reply, or a failure."""

from .._codes import CODES, Reason, journal_failed, raised
from .._errors import ExecutorError, JournalError
from .._models.messages import FINISHED, TRUNCATED, ModelResponse
from .._steps import OutOfTime


def is_cut_off(response: ModelResponse, cap: int) -> bool:
    """Whether a reply ended because it reached the output `cap`, in tokens."""
    if (reason := str(response.finish_reason).lower()) in FINISHED:
        return False
    own = usable_count((response.sent or {}).get("max_tokens"))  # a model's may be lower
    return reason in TRUNCATED or usable_count(response.output_tokens) >= min(cap, own or cap)


def reason_for(error: BaseException, who: str) -> tuple[Reason, str]:
    """A failure's safe reason, and its text, which is content."""
    if isinstance(error, JournalError):  # from a nested run
        return journal_failed(error), ""
    if isinstance(error, ExecutorError):
        known = error.code in CODES and CODES[error.code].refused_at is not None
        code = error.code if known else "EXECUTOR_ERROR"
        return Reason(code, error.reason, error.transient), error.detail or error.reason
    is_outage = isinstance(error, ConnectionError | TimeoutError)
    reason = Reason("EXECUTOR_ERROR", raised(who, error), resumable=is_outage)
    return reason, f"{type(error).__name__}: {error}"


def is_billed_outage(error: BaseException) -> bool:
    """Whether the provider is away, in such a way that the call is charged all the same."""
    if isinstance(error, ExecutorError):
        return error.transient and error.billed
    return isinstance(error, OutOfTime | ConnectionError | TimeoutError)


def usable_count(value: object) -> int:
    """A provider's figure, or zero if it is not a usable count."""
    if type(value) is int:
        return value if value > 0 else 0
    return int(value) if isinstance(value, float) and 0 < value < 1e15 else 0


def well_formed(response: object) -> ModelResponse:
    if not isinstance(response, ModelResponse):
        kind = type(response).__name__
        raise ExecutorError(f"The model returned a {kind}. Return an aif.ModelResponse.")
    response.text = response.text or ""
    if not isinstance(response.text, str):
        raise ExecutorError(f"A reply's text must be a str, not {type(response.text).__name__}.")
    return response
