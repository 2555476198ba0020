"""What would become of one run's tool calls and approvals under another policy."""

from collections.abc import Iterator

from agentintentframe import records
from agentintentframe.auditing import DOUBTS

from ._decisions import Proposed, decide, gate_check_of, least_decision, proposal_of, rule_ids_of
from ._timeline import Step
from ._trial import Finding, Trial, cannot_tell, changed

_OF_EFFECTS_ONLY = ("repair", "repeat", "key", "lock", "unknown-effect")  # of the gate's checks
_FATES = {"allow": "be allowed", "ask": "need approval", "deny": "be denied"}


class CallTrial:
    def __init__(self, trial: Trial, parent: "CallTrial | None") -> None:
        self._trial = trial
        self._parent = parent
        # By call: its approval, and the rules that the person would be shown.
        self._shown: dict[int, tuple[str, set[str]]] = {}
        self._asked: dict[str, Step] = {}
        self._counted: set[int] = set()
        self._has_acted = False

    def findings(self, step: Step) -> Iterator[Finding]:
        match record := step.record:
            case records.ApprovalRequested():
                self._asked[record.approval] = step
            case records.EffectSettled(happened=True):
                trial: CallTrial | None = self
                while trial is not None:
                    trial._has_acted, trial = True, trial._parent
            case records.Repair():
                self._trial.effects_off |= self._has_acted
            case records.EffectStarted() | records.ToolReturned():
                old, new = self._has_effects(record.tool)
                if old != new:
                    how = "having side effects" if new else "read-only"
                    yield changed(f"The call to {record.tool} would count as {how}.")
            case records.ToolDecided() | records.ToolDeferred():
                yield from self._decision(record)
        if self._asked:
            yield from self._expiry(record)

    def _has_effects(self, name: str) -> tuple[bool, bool]:
        old, new = self._trial.old.terms, self._trial.new.terms
        tool = old.registry.get(name)
        return (old.has_effects(tool), new.has_effects(tool)) if tool else (True, True)

    def _decision(self, record: Proposed) -> Iterator[Finding]:
        run, terms = self._trial.run, self._trial.new.terms
        name, call, check = proposal_of(record).name, record.call, gate_check_of(record)
        decided = record if isinstance(record, records.ToolDecided) else None
        recorded = decided.action if decided else "allow"  # a deferred call only had to wait
        question = (decided and decided.approval) or ""
        tool = terms.registry.get(name)
        had_effects, has_effects = self._has_effects(name)
        # A call that needed approval parts from the record where the question was put.
        at = self._asked[question] if recorded == "ask" else None
        barred = None
        if name not in terms.grant:
            barred = "the run would not be granted it"
        elif tool and tool.scope and tool.scope not in terms.identity.scopes:
            barred = f"{terms.identity.name} lacks the scope {tool.scope}"
        elif self._trial.effects_off and has_effects and not had_effects:
            barred = "a repair may have no side effects"
        if barred:
            if recorded != "deny":
                yield changed(f"The call to {name} would be denied: {barred}.", at=at)
            return
        if check == "grant" and name not in self._trial.old.terms.grant:
            yield changed(f"The run would be granted {name}.")  # it was resumed with less
        if check in _OF_EFFECTS_ONLY and had_effects and not has_effects:
            yield cannot_tell(f"The call to {name} would be read-only, and no rule has seen it.")
        if has_effects and self._repeats_may_differ(name, check, record):
            yield cannot_tell(f"The call to {name} would meet another key, or rule on repeats.")
        if check not in (None, "scope"):
            return  # the gate's other checks don't depend on the policy
        if check is None:
            ids = decide(run, record, run.policy, run.identity).rule_ids
            if decided and ids != list(decided.rule_ids):
                yield cannot_tell(f"The record of the call to {name} doesn't give its decision.")
                return
        decision, unrecorded = least_decision(run, record, terms.policy, terms.identity)
        action, rules = decision.action, {*decision.rule_ids}
        # An approval covers only the rules that the person was shown.
        approval, shown = self._shown.get(call, ("", set()))
        answer = run.state.approvals[approval].answer if approval else None
        if action == "ask" and answer and answer.approved and rules <= shown:
            action = "allow"
            if has_effects and recorded == "allow" and decided:
                del self._shown[call]  # it works once, even if the effect never starts
        elif action == "ask" and recorded == "ask":
            self._shown[call] = question, rules
        is_stricter = action == "deny" or (action, recorded) == ("ask", "allow")
        if unrecorded and not is_stricter:
            words = f"hinges on {' and '.join(unrecorded)}, which was not recorded"
            yield cannot_tell(f"The decision on {name} {words}.", at=at)
        elif action != recorded:
            asks = action == "ask" and call not in self._counted
            if asks:
                self._counted.add(call)
            why = f" ({', '.join(decision.rule_ids)})" if action != "allow" else ""
            was = {"allow": "was allowed", "ask": "needed approval", "deny": "was denied"}[recorded]
            words = f"The call to {name} {was}, and would {_FATES[action]}{why}."
            yield changed(words, asks=asks, at=at)

    def _repeats_may_differ(self, name: str, check: str | None, record: Proposed) -> bool:
        """The record lacks the tool's own key, and only an earlier call could be repeated."""
        entries = (side.terms.policy.entry_for(name) for side in self._trial.sides)
        old, new = ((e.key, e.repeatable) if e else (None, None) for e in entries)
        earlier = self._trial.run.history.tally.total("", {}, name, None)
        in_doubt = check in _OF_EFFECTS_ONLY or {*DOUBTS} & {*rule_ids_of(record)}
        return old != new and bool(earlier or in_doubt)

    def _expiry(self, record: records.Record) -> Iterator[Finding]:
        old, new = (side.terms.policy.approval_ttl_seconds for side in self._trial.sides)
        if old == new:
            return
        is_use = isinstance(record, records.ToolDecided) and record.approved_by is not None
        codes = record.codes if isinstance(record, records.Unfulfilled) else ()
        expired = gate_check_of(record) == "expired" or "REVIEW_EXPIRED" in codes
        if is_use or expired or isinstance(record, records.ReviewUsed | records.ApprovalAnswered):
            # A frame's review is the first approval of its run.
            asked = self._asked[getattr(record, "approval", None) or next(iter(self._asked))]
            waited = record.at - asked.record.at
            if expired and waited <= new:
                yield changed("An approval would not have expired.")
            elif not expired and waited > new:
                yield changed(f"An approval would have expired, after {new:g} s.")
