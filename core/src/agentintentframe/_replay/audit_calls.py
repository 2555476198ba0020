"""Check that one run's decisions follow from its policy, and that nothing ran without one."""

from collections.abc import Iterator

from .._journal.outcomes import ENDINGS
from .._tools.arguments import identity_of
from .decisions import decide, gate_check_of
from .timeline import RecordedRun, Step

_RECORDING_SECONDS = 1.0  # an approval is tested a moment before its use is recorded


class CallAudit:
    def __init__(self, run: RecordedRun) -> None:
        self._run = run
        self._allowed: dict[int, Step] = {}  # by call, until it is run
        self._asked: dict[str, Step] = {}
        self._answers: dict[str, Step] = {}
        self._spent: set[str] = set()
        self._started: dict[str, Step] = {}
        self._open: dict[str, str] = {}  # the tool of each effect that has no result yet
        self._reviewed = False

    def problems(self, step: Step) -> Iterator[str]:
        run, _, _, kind, data, _ = step
        if kind == "approval_requested":
            self._asked[data["approval"]] = step
        elif kind == "approval_answered":
            if self._answers.setdefault(data["approval"], step) is not step:
                yield "an approval was answered twice"
        elif kind == "review_used":
            self._reviewed = True
            yield from self._approval(step, None)
        elif kind == "dispatch" and data["signal"] == "dispatched" and not run.erased:
            if run.policy.wants_review_of(run.frame.classification) and not self._reviewed:
                yield "the frame was dispatched without the review that its policy wants"
        elif kind == "tool_decided":
            yield from self._decision(step)
        elif kind in ("effect_started", "tool_result"):
            yield from self._call(step)
        elif kind == "effect_unknown":
            self._open.pop(data["effect"], None)
        elif kind in ENDINGS:
            for tool in self._open.values():
                yield f"the run ended with no word on an effect of {tool}"
        elif kind == "effect_settled":
            self._open.pop(data["effect"], None)
            # A late second result, of a call that was run again, has an id of its own.
            effect = data["effect"] if data["call"] else data["effect"].rpartition("-")[0]
            if (start := self._started.get(effect)) is None:
                yield f"an effect of {data['tool']} was settled, and never started"
            elif start.data["tool"] != data["tool"] or not _same_arguments(start, step):
                yield f"an effect of {data['tool']} was settled as another than was started"

    def _decision(self, step: Step) -> Iterator[str]:
        run, data = self._run, step.data
        tool, action = data["tool"], data["action"]
        approved = action == "allow" and data["approved_by"] is not None
        if action == "allow":
            self._allowed[data["call"]] = step
        if approved:
            yield from self._approval(step, tool)
        if gate_check_of(step) and action == "deny":
            self._allowed.pop(data["call"], None)
            return
        entry = None if run.erased else run.policy.entry_for(tool)
        if run.erased or (entry and entry.counts and not run.earlier.whole):
            return
        derived = decide(step, run.policy, run.identity)
        recorded = ("ask" if approved else action, list(data["rule_ids"]))
        if (derived.action, derived.rule_ids) != recorded:
            yield (
                f"the decision on {tool} is recorded as {_words(*recorded)}, and the policy "
                f"gives {_words(derived.action, derived.rule_ids)}"
            )
        if action != "deny":
            if tool not in run.frame.limits.tools:
                yield f"{tool} was not denied, though the frame never requested it"
            scope = run.tools.get(tool, {}).get("scope")
            if scope and scope not in run.identity.scopes:
                yield f"{tool} was not denied, though the identity lacks the scope {scope}"

    def _approval(self, use: Step, tool: str | None) -> Iterator[str]:
        what = tool or "the frame"
        asked, answer = (seen.get(use.data["approval"]) for seen in (self._asked, self._answers))
        if asked is None or answer is None or not answer.data["approved"]:
            yield f"{what} went ahead on an approval that nobody gave"
        elif use.at > asked.data["expires_at"] + _RECORDING_SECONDS:
            yield f"{what} went ahead on an approval that had expired"
        elif asked.data["tool"] != tool or (tool and not _covers(asked, answer, use)):
            yield f"{what} went ahead on an approval of something else"

    def _call(self, step: Step) -> Iterator[str]:
        tool, is_effect = step.data["tool"], step.kind == "effect_started"
        decision = self._allowed.get(step.data["call"])
        if is_effect:
            self._started[step.data["effect"]], self._open[step.data["effect"]] = step, tool
            self._allowed.pop(step.data["call"], None)
        if decision is None or decision.data["tool"] != tool:
            yield f"{tool} ran without a decision that allowed it"
        elif not _same_arguments(decision, step):
            yield f"{tool} ran with other arguments than were allowed"
        elif is_effect and decision.data["approved_by"] is not None:
            if decision.data["approval"] in self._spent:
                yield f"{tool} ran twice on one approval"
            self._spent.add(decision.data["approval"])


def _covers(asked: Step, answer: Step, use: Step) -> bool:
    return (
        {*use.data["rule_ids"]} <= {*asked.data["rule_ids"]}
        and use.data["approved_by"] == answer.data["by"]
        and (_same_arguments(asked, use) or _same_spelling(asked, use))
    )


def _same_arguments(one: Step, other: Step) -> bool:
    return identity_of(one.content.get("args")) == identity_of(other.content.get("args"))


def _same_spelling(one: Step, other: Step) -> bool:
    """A default, such as today's date, may have moved while the call waited."""
    first, second = (s.content.get("given", s.content.get("args")) for s in (one, other))
    return identity_of(first) == identity_of(second)


def _words(action: str, rule_ids: list[str]) -> str:
    return f"{action} ({', '.join(rule_ids)})" if rule_ids else action
