"""Ask a person, and record the answer. An approval has one answer, and the first stands."""

import time
from collections.abc import Sequence

from .._errors import RunStateError, RunStopped
from .._journal import contents, records
from .._journal.log import RunLog
from .._journal.summary import approval_of
from .._steps import Call, Callee, OutOfTime, Steps


def request_approval(
    log: RunLog, tool: str | None, rules: Sequence[str], shown: contents.Question, seconds: float
) -> str:
    """Put a question on record, and return its id."""
    with log.lock:
        question = records.ApprovalRequested(
            approval=f"{log.run_id}.a{len(log.records)}",
            tool=tool,
            rule_ids=list(rules),
            expires_at=time.time() + seconds,
            content=shown,
        )
        log.append(question)
    return question.approval


def answer_approval(log: RunLog, approval_id: str, approved: bool, by: str, reason: str) -> None:
    """Raises `RunStateError` if the approval is not open."""
    with log.journal.amending(log), log.lock:
        approval = log.state.approvals.get(approval_id)
        if approval is None:
            raise RunStateError(f"There is no approval {approval_id!r}. Use an id from .approvals.")
        if approval.answer is not None:
            raise RunStateError(
                f"The approval {approval_id!r} was already answered by {approval.answer.by}. "
                "Resume the run."
            )
        if approval.has_expired:
            raise RunStateError(
                f"The approval {approval_id!r} has expired. Resume the run to end it."
            )
        if log.state.has_ended:
            raise RunStateError(f"The run that asked for {approval_id!r} is over. Start a new one.")
        _record(log, approval_id, approved, by, contents.Detail(reason=reason))


def ask_approver(
    log: RunLog, approval_id: str, approver: Callee, timeout: float | None = None
) -> Steps[None]:
    """Only `True` approves: an approver that raises, or answers "no" in words, has not."""
    shown, said = approval_of(log, log.state.approvals[approval_id]), contents.Detail(reason="")
    try:
        approved = (yield Call(approver, (shown,), timeout=timeout)) is True
    except (OutOfTime, RunStopped):
        raise
    except Exception as error:
        approved = False
        said.reason, said.error = f"the approver raised {type(error).__name__}", repr(error)
    with log.lock:
        if log.state.approvals[approval_id].answer is None:
            _record(log, approval_id, approved, "approver", said)


def _record(log: RunLog, approval: str, approved: bool, by: str, said: contents.Detail) -> None:
    log.append(records.ApprovalAnswered(approval=approval, approved=approved, by=by, content=said))
