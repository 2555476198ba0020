"""From a run's outcome to what the client is told. An outcome holds no exception's text."""

import json
from typing import Any

import agentintentframe as aif

from ._results import RemoteResult, Status, reply


def reply_to(outcome: aif.Outcome, result: aif.ToolResult | None, checked: bool) -> dict[str, Any]:
    """`checked`: criteria have read the result's text, so no other part of it may get out."""
    run_id = outcome.run_id
    if unknown := [effect for effect in outcome.effects if effect.status == "unknown"]:
        words = (
            "This call did not finish, so it may or may not have happened. Do not try it another "
            f"way. A person must resolve {unknown[0].id}; then make exactly the same call again."
        )
        return reply("unknown", words, run_id=run_id, effect_id=unknown[0].id)
    if isinstance(outcome, aif.PendingFrame):
        return _pending(outcome)
    if isinstance(outcome, aif.RefusalFrame):
        codes = ", ".join(outcome.codes)
        if outcome.refused_at == "validation" and result and not result.is_error:
            words = f"The call was made, but the policy withholds its result ({codes})."
            return reply("withheld", words, run_id=run_id)
        words = "The call was made, and then" if outcome.effects else "The call has no result:"
        return reply("stopped", f"{words} its run ended with {codes}.", run_id=run_id)
    status: Status = "done"
    if result is not None and result.is_error:
        status = "failed" if result.ran else "denied"
    answer = reply(status, outcome.answer, run_id=run_id)
    if status == "failed" and outcome.effects:  # it may have acted first
        return reply(status, outcome.answer, run_id=run_id, effect_id=outcome.effects[0].id)
    return answer | _other_parts(result) if result and status == "done" and not checked else answer


def _pending(outcome: aif.PendingFrame) -> dict[str, Any]:
    if not outcome.approvals:  # it was settled or answered a moment ago
        words = "This call has no result yet. Make exactly the same call again."
        return reply("stopped", words, run_id=outcome.run_id)
    approval = outcome.approvals[0]
    words = (
        f"Pending, and not run: a person must approve {approval.id}. {' '.join(approval.reasons)} "
        "Once they have, make exactly the same call again."
    )
    return reply("pending", words, run_id=outcome.run_id, approval_id=approval.id)


def _other_parts(result: aif.ToolResult) -> dict[str, Any]:
    if isinstance(result.value, RemoteResult):
        return result.value.parts
    if isinstance(result.value, str):
        return {}
    try:
        value = json.loads(result.text)
    except ValueError:  # it was too long, or too odd, to be recorded as JSON
        return {}
    return {"structuredContent": value} if isinstance(value, dict) else {}
