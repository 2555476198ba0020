"""The functions with which a run was decided, for a program that derives its record again.

A live run uses the same code, so an auditor cannot drift from it. Nothing here calls a model or a
tool, or writes to a journal. Amounts are whole picodollars. Applications need none of it.
"""

from collections.abc import Sequence
from decimal import Decimal
from functools import lru_cache

from ._bounds import MAX_INPUT_CHARS
from ._checks.assessment import NO_ASSESSMENT
from ._checks.check import CheckContext, find_check
from ._checks.validator import BoundCriterion, CheckResult, bind_criteria, judge, revised_since
from ._codes import CODES
from ._frames.frame import Criterion
from ._gate.repeats import DOUBTS
from ._gate.replies import is_cut_off
from ._journal.call_history import CallHistory
from ._journal.log import RunLog
from ._journal.records import ModelCall, ResolveContext, Validate
from ._journal.tool_calls import CallsOnRecord
from ._lifecycle.transitions import FROM_OUTSIDE
from ._models.prices import Price, cost_of, dollars, to_picos, to_usd, worst_cost_of
from ._policy.admission import unenforceable, violations
from ._policy.decision import in_doubt
from ._policy.rules import Rule
from ._policy.terms import Terms, terms_for
from ._tokens import encodable
from ._tools.arguments import identity_of

__all__ = [
    "DOUBTS",
    "FROM_OUTSIDE",
    "MAX_INPUT_CHARS",
    "CallHistory",
    "Criterion",
    "Rule",
    "Terms",
    "bind_criteria",
    "cost_by_usage",
    "dollars",
    "encodable",
    "find_check",
    "identity_of",
    "in_doubt",
    "is_cut_off",
    "judge_again",
    "refused_at",
    "reservation_for",
    "revised_since",
    "terms_for",
    "to_picos",
    "to_usd",
    "unenforceable",
    "violations",
]


def refused_at(code: str) -> str | None:
    """The `refused_at` of a refusal that begins with this code. An unknown code is a `KeyError`."""
    return CODES[code].refused_at


def judge_again(criteria: Sequence[BoundCriterion], log: RunLog, step: int) -> list[CheckResult]:
    """Each criterion's verdict on a recorded draft, with the artifacts and calls of the time.

    Args:
        criteria: From `bind_criteria`, in its order, since one check parses the answer for others.
        log: The run, from a journal's `require`.
        step: The index of a `Validate` in `log.records`.

    Raises:
        ValueError: That record holds no draft, or its content was erased.
    """
    record = log.records[step]
    if not isinstance(record, Validate) or record.content is None:
        raise ValueError(f"Step {step} of the run {log.run_id!r} holds no draft.")
    fetched = [r.content for r in log.records[:step] if isinstance(r, ResolveContext)]
    resolved = fetched[-1] if fetched else None
    ctx = CheckContext(
        record.content.draft,
        record.content.assessment or NO_ASSESSMENT,
        dict(resolved.artifacts) if resolved else {},
        calls=CallsOnRecord(log, record.attempt, step),
    )
    return [judge(criterion, ctx) for criterion in criteria]


def cost_by_usage(call: ModelCall) -> int:
    """What a call's recorded tokens cost at its recorded rates. With no rates, it is free."""
    price, size = _price(*call.picos_per_token or ()), (call.input_tokens, call.output_tokens)
    return cost_of(price, *size, call.cached_tokens, call.cache_write_tokens)


def reservation_for(like: ModelCall | None, input_tokens: int, output_tokens: int) -> int:
    """The most that a call of this size can cost at the rates of `like`. With none, it is free."""
    rates = like.picos_per_token if like else None
    return worst_cost_of(_price(*rates or ()), input_tokens, output_tokens)


@lru_cache(maxsize=256)
def _price(*picos_per_token: int) -> Price:
    fresh, output, cached, written = (Decimal(f"{n}e-6") for n in picos_per_token or (0, 0, 0, 0))
    return Price(fresh, output, cached, written)
