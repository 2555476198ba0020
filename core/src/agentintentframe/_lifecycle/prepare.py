"""The stages before any spend: admit, resolve_context, dispatch and build_prompt."""

from collections.abc import Iterator

from .._bounds import MAX_INPUT_CHARS
from .._checks.assessment import ASSESSMENT_SUFFIX
from .._codes import Reason
from .._errors import RunStopped
from .._executors.prompt_view import view_of
from .._frames.frame import IntentType
from .._gate.approvals import ask_approver, request_approval
from .._journal import contents, records
from .._policy.admission import unenforceable, violations
from .._policy.rule_faults import rule_faults, useless_rules
from .._policy.terms import Terms
from .._steps import OutOfTime, Steps
from .._tokens import encodable
from .artifacts import fetch_artifacts
from .run import Run

TEMPLATES = {
    IntentType.REQUEST: "worker",
    IntentType.VERIFY: "auditor",
    IntentType.CRITIQUE: "critic",
    IntentType.INFORM: "briefer",
}
_ASKING = ASSESSMENT_SUFFIX.strip()


def objections(run: Run) -> list[Reason]:
    frame, terms, executor = run.frame, run.terms, run.deployment.executor
    needs_cap = run.gate.has_dollar_limit and not executor.by_estimate
    inline = run.deployment.services.approver is not None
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
    if run.turned_away:
        return run.record(records.Admit(), "violations")
    reasons = objections(run)
    for model in executor.models if gate.has_dollar_limit else ():
        objection = gate.objection_to(model)
        if objection and all(objection.code != reason.code for reason in reasons):
            reasons.append(objection)
    if executor.admit is not None:
        reasons.extend(executor.admit(frame))
    while reasons and run.terms.observed:
        gate.latch.forbid(reasons.pop(0))
    run.reasons = tuple(reasons)
    if run.recorded and frame.limits.tools:
        _record_tool_changes(run)
    return run.record(_admission_of(run), "violations" if reasons else "admitted")


def readmit(run: Run) -> list[Reason]:
    """Judge the frame again, now that a framework has attached its tools."""
    if run.frame.limits.tools:
        _record_tool_changes(run)
    return objections(run)


def _admission_of(run: Run) -> records.Admit:
    terms, executor, services = run.terms, run.deployment.executor, run.deployment.services
    return records.Admit(
        violations=list({reason.code: None for reason in run.reasons}),
        tools=_requested_tools(run),
        tool_mode=terms.profile.tool_mode,
        strict_validation=terms.profile.strict_validation,
        identity_named=terms.identity is not terms.policy.default_identity,
        enforces=sorted(executor.enforces),
        by_estimate=executor.by_estimate,
        counts_tokens=executor.counts_tokens,
        has_approver=services.approver is not None,
        has_budget=services.budget is not None,
    )


def _requested_tools(run: Run) -> dict[str, records.ToolTraits]:
    tools = filter(None, map(run.terms.registry.get, run.frame.limits.tools))
    return {tool.name: {"read_only": tool.read_only, "scope": tool.scope} for tool in tools}


def _record_tool_changes(run: Run) -> None:
    known = run.log.state.tools
    if changed := {k: v for k, v in _requested_tools(run).items() if known.get(k) != v}:
        run.log.append(records.ToolsChanged(tools=changed))


def resolve_context(run: Run) -> Steps[str]:
    try:
        if recorded := run.log.state.artifacts:
            run.artifacts = recorded.artifacts
        elif run.frame.artifacts:
            source, latch = run.deployment.artifacts, run.gate.latch
            run.artifacts = yield from fetch_artifacts(run.frame, source, latch)
    except RunStopped:
        return run.record(records.ResolveContext(), "stopped")
    sizes = {name: len(text) for name, text in run.artifacts.items()}
    run.log.size += sum(sizes.values())
    content = contents.Artifacts(artifacts=run.artifacts)
    return run.record(records.ResolveContext(sizes=sizes, content=content), "resolved")


def dispatch(run: Run) -> Steps[str]:
    terms, limits, label = run.terms, run.frame.limits, run.frame.classification
    signal = "dispatched"
    if label is not None and terms.policy.wants_review_of(label):
        if terms.observed:
            reason = Reason("APPROVAL_REQUIRED", f"The policy wants a review of {label} frames.")
            run.gate.latch.forbid(reason, rule_ids=["review_required_at"])
        else:
            signal = yield from _review(run)
    given = records.Dispatch(
        role=terms.profile.model,
        max_tokens=terms.max_tokens,
        max_cost_usd=terms.cost_usd,
        max_model_calls=terms.model_calls,
        deadline_seconds=terms.deadline_seconds,
        temperature=terms.temperature,
        temperature_requested=limits.temperature,
        tools=tuple(terms.grant),
        tools_requested=limits.tools,
    )
    return run.record(given, signal)


def _review(run: Run) -> Steps[str]:
    """The whole frame waits for a person. Its artifacts are on record, so they cannot change."""
    log, latch, approver = run.log, run.gate.latch, run.deployment.services.approver
    words = f"The policy wants a review of {run.frame.classification} frames."
    asked = next((k for k, a in log.state.approvals.items() if a.question.tool is None), None)
    if asked is None:
        shown = contents.Question(args=run.frame.to_dict(), reasons=[words])
        seconds = run.terms.policy.approval_ttl_seconds
        asked = request_approval(log, None, ["review_required_at"], shown, seconds)
    if log.state.approvals[asked].status == "open" and approver is not None:
        try:
            yield from ask_approver(log, asked, approver, latch.remaining())
        except OutOfTime:
            latch.out_of_time()
            return "stopped"
    review = log.state.approvals[asked]
    if review.has_expired:
        latch.stop(Reason("REVIEW_EXPIRED", "The review expired before it was used. Ask again."))
        return "stopped"
    if review.answer is None:
        run.gate.awaited.append(asked)
        latch.stop(Reason("APPROVAL_REQUIRED", f"{words} Approve or reject, then resume the run."))
        return "pending"
    if review.status == "rejected":
        latch.stop(Reason("REVIEW_REJECTED", f"The frame was rejected by {review.answer.by}."))
        return "stopped"
    if review.status == "approved":
        log.append(records.ReviewUsed(approval=asked))
    return "dispatched"


def build_prompt(run: Run) -> str:
    if run.view is None:
        template = run.terms.profile.prompt_template or TEMPLATES[run.frame.intent_type]
        run.view = view_of(run.frame, template, run.criteria, run.artifacts)
    prompt = _recorded_repair(run) or run.deployment.prompt_builder.build(run.view)
    if len(prompt) > 2 * MAX_INPUT_CHARS:
        words = f"The prompt passes {2 * MAX_INPUT_CHARS // 2**20} MiB. Shorten the frame's inputs."
        run.gate.latch.stop(Reason("INPUT_TOO_LARGE", words))
        return run.record(records.BuildPrompt(), "stopped")
    # A model may have echoed it into its draft. One character is found far sooner than a phrase.
    if "`" in prompt and _ASKING in prompt:
        prompt = prompt.replace(_ASKING, "[a request for a self-assessment]")
    run.prompt = prompt = encodable(prompt)
    run.log.size += len(prompt)
    built = records.BuildPrompt(size=len(prompt), content=contents.Prompt(prompt=prompt))
    return run.record(built, "built")


def _recorded_repair(run: Run) -> str | None:
    """A resumed repair asks what it asked before, though a check's wording may have changed."""
    built = run.log.state.prompts.get(run.attempt) if run.attempt > 1 else None
    return built.content.prompt if built and built.content else None
