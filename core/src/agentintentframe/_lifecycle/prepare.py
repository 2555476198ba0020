"""The stages before any spend: admit, resolve_context, dispatch and build_prompt."""

from collections.abc import Iterator

from .._bounds import MAX_INPUT_CHARS
from .._checks.assessment import ASSESSMENT_SUFFIX
from .._codes import Reason
from .._errors import RunStopped
from .._frames.frame import IntentType
from .._gate.approvals import ask_approver, request_approval
from .._journal.log import Data
from .._journal.summary import Summary
from .._policy.admission import unenforceable, violations
from .._policy.rule_faults import rule_faults, useless_rules
from .._policy.terms import Terms
from .._steps import OutOfTime, Steps
from .._tokens import encodable
from .artifacts import fetch_artifacts
from .run import Run
from .view import view_of

TEMPLATES = {
    IntentType.REQUEST: "worker",
    IntentType.VERIFY: "auditor",
    IntentType.CRITIQUE: "critic",
    IntentType.INFORM: "briefer",
}
_ASKING = ASSESSMENT_SUFFIX.strip()


def objections(run: Run) -> list[Reason]:
    frame, terms, executor = run.frame, run.terms, run.deployment.executor
    needs_cap = bool(run.gate._meter.purses) and not executor.by_estimate
    inline = run.deployment.host.approver is not None
    return [
        *violations(frame, terms, bool(run.criteria)),
        *unenforceable(frame, terms, executor.enforces, needs_cap, inline),
        *(_invalid_rules(terms) if terms.grant else ()),
    ]


def _invalid_rules(terms: Terms) -> Iterator[Reason]:
    """A tool may have been added or attached since the runtime checked its policy."""
    for tool in terms.grant.values():
        for fault in rule_faults(terms.policy, tool, terms.registry):
            yield Reason("INVALID_RULE", fault)
    for fault in useless_rules(terms.policy) if terms.observed else ():
        yield Reason("INVALID_RULE", fault)


def admit(run: Run) -> str:
    frame, gate, executor = run.frame, run.gate, run.deployment.executor
    reasons = objections(run)
    for model in executor.models if gate._meter.purses else ():
        objection = gate._models.objection_to(model)
        if objection and all(objection.code != reason.code for reason in reasons):
            reasons.append(objection)
    if executor.admit is not None:
        reasons.extend(executor.admit(frame))
    while reasons and run.terms.observed:
        gate._latch.forbid(reasons.pop(0))
    run.reasons = tuple(reasons)
    unusual = reasons or frame.limits.tools or executor.unusual
    data = _grounds(run) if unusual or run.terms.profile.strict_validation else {}
    if run.recorded and frame.limits.tools:
        _record_tool_changes(run)
    return run.record("admit", "violations" if reasons else "admitted", data)


def readmit(run: Run) -> list[Reason]:
    """Judge the frame again, now that a framework has attached its tools."""
    if run.frame.limits.tools:
        _record_tool_changes(run)
    return objections(run)


def _grounds(run: Run) -> Data:
    """What the run's decisions read besides the frame and the policy, for replay and what-if."""
    terms, executor, host = run.terms, run.deployment.executor, run.deployment.host
    return {
        "violations": list(dict.fromkeys(reason.code for reason in run.reasons)),
        "tools": _requested_tools(run),
        "tool_mode": terms.profile.tool_mode,
        "strict_validation": terms.profile.strict_validation,
        "identity_named": terms.identity is not terms.policy.default_identity,
        "enforces": sorted(executor.enforces),
        "by_estimate": executor.by_estimate,
        "counts_tokens": executor.counts_tokens,
        "has_approver": host.approver is not None,
        "has_budget": host.budget is not None,
    }


def _requested_tools(run: Run) -> Data:
    tools = filter(None, map(run.terms.registry.get, run.frame.limits.tools))
    return {tool.name: {"read_only": tool.read_only, "scope": tool.scope} for tool in tools}


def _record_tool_changes(run: Run) -> None:
    known: Data = {}
    for _, kind, data, _ in run.log.entries:
        if kind in ("admit", "tools_changed"):
            known |= data.get("tools", {})
    if changed := {k: v for k, v in _requested_tools(run).items() if known.get(k) != v}:
        run.log.add("tools_changed", {"tools": changed})


def resolve_context(run: Run) -> Steps[str]:
    recorded = run.recorded and run.log.content_of("resolve_context")
    try:
        if recorded:
            run.artifacts = recorded["artifacts"]
        elif run.frame.artifacts:
            source, latch = run.deployment.artifacts, run.gate._latch
            run.artifacts = yield from fetch_artifacts(run.frame, source, latch)
    except RunStopped:
        return run.record("resolve_context", "stopped", {})
    sizes = {name: len(text) for name, text in run.artifacts.items()}
    run.log.size += sum(sizes.values())
    return run.record("resolve_context", "resolved", {"sizes": sizes}, {"artifacts": run.artifacts})


def dispatch(run: Run) -> Steps[str]:
    terms, limits, label = run.terms, run.frame.limits, run.frame.classification
    signal = "dispatched"
    if label is not None and terms.policy.wants_review_of(label):
        if terms.observed:
            reason = Reason("APPROVAL_REQUIRED", f"The policy wants a review of {label} frames.")
            run.gate._latch.forbid(reason, rule_ids=["review_required_at"])
        else:
            signal = yield from _review(run)
    data = {
        "role": terms.profile.model,
        "max_tokens": terms.max_tokens,
        "max_cost_usd": terms.cost_usd,
        "max_model_calls": terms.model_calls,
        "deadline_seconds": terms.deadline_seconds,
        "temperature": terms.temperature,
        "temperature_requested": limits.temperature,
        "tools": tuple(terms.grant),
        "tools_requested": limits.tools,
    }
    return run.record("dispatch", signal, data)


def _review(run: Run) -> Steps[str]:
    """The whole frame waits for a person. Its artifacts are on record, so they cannot change."""
    log, latch, frame = run.log, run.gate._latch, run.frame
    approvals = Summary(log).approvals.values()
    review = next((a for a in approvals if a.tool is None and a.run_id == log.run_id), None)
    words = f"The policy wants a review of {frame.classification} frames."
    if review is None:
        content = {"args": frame.to_dict(), "reasons": [words]}
        seconds = run.terms.policy.approval_ttl_seconds
        review = request_approval(log, None, ["review_required_at"], content, seconds)
    if review.state == "open" and (approver := run.deployment.host.approver) is not None:
        try:
            yield from ask_approver(log, review, approver, latch.remaining())
        except OutOfTime:
            latch.out_of_time()
            return "stopped"
    if review.expired:
        latch.stop(Reason("REVIEW_EXPIRED", "The review expired before it was used. Ask again."))
        return "stopped"
    if review.state == "rejected":
        latch.stop(Reason("REVIEW_REJECTED", f"The frame was rejected by {review.by}."))
        return "stopped"
    if review.state == "open":
        run.gate._family_deeds().awaited.append(review.id)
        latch.stop(Reason("APPROVAL_REQUIRED", f"{words} Approve or reject, then resume the run."))
        return "pending"
    if review.state == "approved":
        log.add("review_used", {"approval": review.id})
    return "dispatched"


def build_prompt(run: Run) -> str:
    if run.view is None:
        template = run.terms.profile.prompt_template or TEMPLATES[run.frame.intent_type]
        run.view = view_of(run.frame, template, run.criteria, run.artifacts)
    prompt = _recorded_repair(run) or run.deployment.prompt_builder.build(run.view)
    if len(prompt) > 2 * MAX_INPUT_CHARS:
        words = f"The prompt passes {2 * MAX_INPUT_CHARS // 2**20} MiB. Shorten the frame's inputs."
        run.gate._latch.stop(Reason("INPUT_TOO_LARGE", words))
        return run.record("build_prompt", "stopped", {})
    # A model may have echoed it into its draft. One character is found far sooner than a phrase.
    if "`" in prompt and _ASKING in prompt:
        prompt = prompt.replace(_ASKING, "[a request for a self-assessment]")
    run.prompt = prompt = encodable(prompt)
    run.log.size += len(prompt)
    return run.record("build_prompt", "built", {"size": len(prompt)}, {"prompt": prompt})


def _recorded_repair(run: Run) -> str | None:
    """A resumed repair asks what it asked before, though a check's wording may have changed."""
    for _, kind, data, content in run.log.entries if run.recorded and run.attempt > 1 else ():
        if kind == "build_prompt" and data["attempt"] == run.attempt and content:
            return str(content["prompt"])
    return None
