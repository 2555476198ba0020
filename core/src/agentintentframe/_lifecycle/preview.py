"""What a frame would meet, found by the real stages and with nothing spent."""

from dataclasses import dataclass, field

from .._checks.assessment import ASSESSMENT_SUFFIX
from .._codes import Reason
from .._gate.sizing import input_bound
from .._models.messages import ModelRequest
from .._models.prices import to_usd, worst_cost_of
from .._steps import Steps
from . import prepare
from .run import Run


@dataclass(slots=True)
class Preview:
    """What a frame would do, found without spending.

    `prompt` is the first attempt's, and `None` if an artifact could not be had.

    `first_call_usd` is the most that the first call could cost, and `None` without a price or a
    prompt. `limit_usd` is the most that the whole run may spend.
    """

    admitted: bool
    reasons: list[Reason]
    needs_review: bool
    criteria: dict[str, str]
    withheld: list[str]
    tools: list[str]
    max_tokens: int
    max_model_calls: int
    max_attempts: int
    prompt: str | None = field(repr=False)
    first_call_usd: float | None
    limit_usd: float | None


def preview(run: Run) -> Steps[Preview]:
    terms, gate, executor = run.terms, run.gate, run.deployment.executor
    prepare.admit(run)
    prompt, first_call = None, None
    is_resolved = (yield from prepare.resolve_context(run)) == "resolved"
    if is_resolved and prepare.build_prompt(run) == "built":
        prompt = run.prompt + (ASSESSMENT_SUFFIX if run.wants_assessment else "")
        own = executor.models and not executor.single_call
        model = executor.models[0] if own else executor.as_one_call
        if (price := gate.price_of(model)) is not None:
            messages = [{"role": "user", "content": prompt}]
            tokens = input_bound(ModelRequest(model, messages, "", gate.tool_schemas()), None, 0)
            first_call = worst_cost_of(price, tokens, terms.max_tokens)
    reasons = [*run.reasons, *filter(None, [gate.stopped])]
    left = gate.picodollars_left()
    criteria: dict[str, str] = {}
    for criterion in run.criteria:
        prose = criterion.requirement.prose
        earlier = criteria.get(criterion.name)
        criteria[criterion.name] = f"{earlier}, and {prose}" if earlier else prose
    return Preview(
        admitted=not reasons,
        reasons=reasons,
        needs_review=terms.policy.wants_review_of(run.frame.classification),
        criteria=criteria,
        withheld=[criterion.name for criterion in run.criteria if not criterion.advertised],
        tools=list(terms.grant),
        max_tokens=terms.max_tokens,
        max_model_calls=terms.model_calls,
        max_attempts=run.frame.failure_policy.retry_attempts + 1,
        prompt=prompt,
        first_call_usd=None if first_call is None else to_usd(first_call),
        limit_usd=None if left is None else to_usd(left),
    )
