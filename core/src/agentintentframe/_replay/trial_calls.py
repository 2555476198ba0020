"""What would become of one run's tool calls and approvals under another policy."""

from collections.abc import Iterator

from .._gate.repeats import DOUBTS
from .._journal.log import Data
from .._policy.decision import STRICTNESS
from .decisions import decide, gate_check_of, least_decision
from .timeline import Step
from .trial import Finding, Trial, cannot_tell, changed

_OF_EFFECTS_ONLY = ("repair", "repeat", "key", "lock", "unknown-effect")  # of the gate's checks
_FATES = {"allow": "be allowed", "ask": "need approval", "deny": "be denied"}


class CallTrial:
    def __init__(self, trial: Trial, parent: "CallTrial | None") -> None:
        self._trial = trial
        self._parent = parent
        # By call: its approval, and the rules that the person would be shown.
        self._shown: dict[int, tuple[str, set[str]]] = {}
        self._asked: dict[str, Step] = {}
        self._approved: set[str] = set()
        self._counted: set[int] = set()
        self._has_acted = False

    def findings(self, step: Step) -> Iterator[Finding]:
        kind, data = step.kind, step.data
        if kind == "approval_requested":
            self._asked[data["approval"]] = step
        elif kind == "approval_answered" and data["approved"]:
            self._approved.add(data["approval"])
        elif kind == "effect_settled" and data["happened"]:
            trial: CallTrial | None = self
            while trial is not None:
                trial._has_acted, trial = True, trial._parent
        elif kind == "repair":
            self._trial.effects_off |= self._has_acted
        if kind in ("effect_started", "tool_result"):
            old, new = self._has_effects(data["tool"])
            if old != new:
                how = "having side effects" if new else "read-only"
                yield changed(f"The call to {data['tool']} would count as {how}.")
        elif kind in ("tool_decided", "tool_deferred"):
            yield from self._decision(step)
        if self._asked:
            yield from self._expiry(step)

    def _has_effects(self, name: str) -> tuple[bool, bool]:
        old, new = self._trial.old.terms, self._trial.new.terms
        tool = old.registry.get(name)
        return (old.has_effects(tool), new.has_effects(tool)) if tool else (True, True)

    def _decision(self, step: Step) -> Iterator[Finding]:
        run, data, terms = step.run, step.data, self._trial.new.terms
        name, call, check = step.content["name"], data["call"], gate_check_of(step)
        recorded = data.get("action", "allow")  # a deferred call was allowed, and had to wait
        tool = terms.registry.get(name)
        had_effects, has_effects = self._has_effects(name)
        # A call that needed approval parts from the record where the question was put.
        at = self._asked[data["approval"]] if recorded == "ask" else None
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
        if has_effects and self._repeats_may_differ(name, check, data):
            yield cannot_tell(f"The call to {name} would meet another key, or rule on repeats.")
        if check not in (None, "scope"):
            return  # the gate's other checks don't depend on the policy
        if check is None:
            ids = decide(step, run.policy, run.identity).rule_ids
            if ids != list(data.get("rule_ids", ids)):
                yield cannot_tell(f"The record of the call to {name} doesn't give its decision.")
                return
        decision, unrecorded = least_decision(step, terms.policy, terms.identity)
        action, rules = decision.action, {*decision.rule_ids}
        # An approval covers only the rules that the person was shown.
        approval, shown = self._shown.get(call, ("", set()))
        if action == "ask" and approval in self._approved and rules <= shown:
            action = "allow"
            if has_effects and recorded == "allow" and step.kind == "tool_decided":
                del self._shown[call]  # it works once, even if the effect never starts
        elif action == "ask" and recorded == "ask":
            self._shown[call] = data["approval"], rules
        if unrecorded and action != "deny" and STRICTNESS[action] <= STRICTNESS[recorded]:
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

    def _repeats_may_differ(self, name: str, check: str | None, data: Data) -> bool:
        """The record lacks the tool's own key, and only an earlier call could be repeated."""
        entries = (side.terms.policy.entry_for(name) for side in self._trial.sides)
        old, new = ((e.key, e.repeatable) if e else (None, None) for e in entries)
        earlier = self._trial.run.earlier.tally.total("", {}, name, None)
        in_doubt = check in _OF_EFFECTS_ONLY or {*DOUBTS} & {*data.get("rule_ids", ())}
        return old != new and bool(earlier or in_doubt)

    def _expiry(self, step: Step) -> Iterator[Finding]:
        old, new = (side.terms.policy.approval_ttl_seconds for side in self._trial.sides)
        if old == new:
            return
        data = step.data
        used = step.kind == "review_used" or (step.kind == "tool_decided" and data["approved_by"])
        expired = gate_check_of(step) == "expired" or "REVIEW_EXPIRED" in data.get("codes", ())
        if used or expired or step.kind == "approval_answered":
            # A frame's review is the first approval of its run.
            waited = step.at - self._asked[data.get("approval") or next(iter(self._asked))].at
            if expired and waited <= new:
                yield changed("An approval would not have expired.")
            elif not expired and waited > new:
                yield changed(f"An approval would have expired, after {new:g} s.")
