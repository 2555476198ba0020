"""Check that one run's decisions follow from its policy, and that nothing ran without one."""

from collections.abc import Iterator, Sequence

from agentintentframe import records
from agentintentframe.auditing import identity_of
from agentintentframe.records import contents

from ._decisions import decide, gate_check_of
from ._timeline import RecordedRun, Step

_RECORDING_SECONDS = 1.0  # an approval is tested a moment before its use is recorded


class CallAudit:
    def __init__(self, run: RecordedRun) -> None:
        self._run = run
        self._allowed: dict[int, records.ToolDecided] = {}  # by call, until it is run
        self._started: dict[str, records.EffectStarted] = {}
        self._spent: set[str | None] = set()  # approvals
        self._reviewed = False

    def problems(self, step: Step) -> Iterator[str]:
        run = self._run
        match record := step.record:
            case records.ApprovalAnswered():
                if (asked := run.state.approvals.get(record.approval)) and asked.answer:
                    yield "an approval was answered twice"
            case records.ReviewUsed():
                self._reviewed = True
                yield from self._approval(record)
            case records.Dispatch(signal="dispatched") if not run.erased:
                if run.policy.wants_review_of(run.frame.classification) and not self._reviewed:
                    yield "the frame was dispatched without the review that its policy wants"
            case records.ToolDecided():
                yield from self._decision(record)
            case records.EffectStarted() | records.ToolReturned():
                yield from self._call(record)
            case records.Handoff() | records.Refuse() | records.Escalate():
                for effect in run.state.effects.values():
                    if effect.status == "running":
                        yield f"the run ended with no word on an effect of {effect.record.tool}"
            case records.EffectSettled():
                # A late second result, of a call that was run again, has an id of its own.
                name = record.effect if record.call else record.effect.rpartition("-")[0]
                if (start := self._started.get(name)) is None:
                    yield f"an effect of {record.tool} was settled, and never started"
                elif start.tool != record.tool or not _same_args(start.content, record.content):
                    yield f"an effect of {record.tool} was settled as another than was started"

    def _decision(self, record: records.ToolDecided) -> Iterator[str]:
        run, tool, action = self._run, record.tool, record.action
        approved = action == "allow" and record.approved_by is not None
        if action == "allow":
            self._allowed[record.call] = record
        if approved:
            yield from self._approval(record)
        if gate_check_of(record):
            self._allowed.pop(record.call, None)
            return
        entry = None if run.erased else run.policy.entry_for(tool)
        if run.erased or (entry and entry.counts and run.lineage[-1].has_passed_erased):
            return
        derived = decide(run, record, run.policy, run.identity)
        recorded = ("ask" if approved else action, list(record.rule_ids))
        if (derived.action, derived.rule_ids) != recorded:
            yield (
                f"the decision on {tool} is recorded as {_words(*recorded)}, and the policy "
                f"gives {_words(derived.action, derived.rule_ids)}"
            )
        if action != "deny":
            if tool not in run.frame.limits.tools:
                yield f"{tool} was not denied, though the frame never requested it"
            scope = run.tools[tool]["scope"] if tool in run.tools else None
            if scope and scope not in run.identity.scopes:
                yield f"{tool} was not denied, though the identity lacks the scope {scope}"

    def _approval(self, use: records.ToolDecided | records.ReviewUsed) -> Iterator[str]:
        call = use if isinstance(use, records.ToolDecided) else None
        what = call.tool if call else "the frame"
        approval = self._run.state.approvals.get(use.approval or "")
        if approval is None or approval.answer is None or not approval.answer.approved:
            yield f"{what} went ahead on an approval that nobody gave"
        elif use.at > (asked := approval.question).expires_at + _RECORDING_SECONDS:
            yield f"{what} went ahead on an approval that had expired"
        elif not (_covers(asked, approval.answer, call) if call else asked.tool is None):
            yield f"{what} went ahead on an approval of something else"

    def _call(self, record: records.EffectStarted | records.ToolReturned) -> Iterator[str]:
        tool, decision = record.tool, self._allowed.get(record.call)
        if isinstance(record, records.EffectStarted):
            self._started[record.effect] = record
            self._allowed.pop(record.call, None)
        if decision is None or decision.tool != tool:
            yield f"{tool} ran without a decision that allowed it"
        elif not _same_args(decision.content, record.content):
            yield f"{tool} ran with other arguments than were allowed"
        elif isinstance(record, records.EffectStarted) and decision.approved_by is not None:
            if decision.approval in self._spent:
                yield f"{tool} ran twice on one approval"
            self._spent.add(decision.approval)


def _covers(
    asked: records.ApprovalRequested, answer: records.ApprovalAnswered, use: records.ToolDecided
) -> bool:
    """A default, such as today's date, may have moved while the call waited, hence the spelling."""
    return (
        asked.tool == use.tool
        and {*use.rule_ids} <= {*asked.rule_ids}
        and use.approved_by == answer.by
        and (
            _same_args(asked.content, use.content)
            or _spelling(asked.content) == _spelling(use.content)
        )
    )


def _same_args(one: contents.Call | None, other: contents.Call | None) -> bool:
    return identity_of(one and one.args) == identity_of(other and other.args)


def _spelling(call: contents.Call | None) -> str:
    return identity_of(call and (call.args if call.given is None else call.given))


def _words(action: str, rule_ids: Sequence[str]) -> str:
    return f"{action} ({', '.join(rule_ids)})" if rule_ids else action
