"""One recorded run beside what it would be under other rules."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Literal, NamedTuple

from agentintentframe import ConfigError, Identity, OrgPolicy, Reason, RequestFrame, records
from agentintentframe.auditing import Criterion, Terms, unenforceable, violations

from ._criteria import Criteria
from ._timeline import RecordedRun, Step


class Finding(NamedTuple):
    """`asks`: a person would be asked, who was not. `ends`: nothing later on record would happen.

    `at` is the step that would differ, if it is earlier than the one that shows it.
    """

    verdict: Literal["changed", "cannot tell"]
    reason: str
    asks: bool = False
    ends: bool = False
    at: Step | None = None


changed = partial(Finding, "changed")
cannot_tell = partial(Finding, "cannot tell")


class Side(NamedTuple):
    """What governs a run. `limited`: it, or a run around it, has a dollar limit."""

    terms: Terms
    criteria: Criteria
    limited: bool


class Trial:
    """`old` is as recorded, and `new` as supposed. With no `policy`, each pass keeps its own."""

    old: Side
    new: Side

    def __init__(
        self,
        run: RecordedRun,
        parent: Trial | None,
        policy: OrgPolicy | None,
        criteria: Sequence[Criterion] | None,
    ) -> None:
        self.run = run
        self.parent = parent
        self.policy = policy
        self.effects_off: bool = parent.effects_off if parent else False  # a repair may only reword
        self.ended = False  # the supposed run; the record may go on
        self._frame = run.frame
        if criteria is not None:
            self._frame = run.frame.model_copy(update={"criteria": criteria})
        self._identity = run.identity
        if not run.admission.identity_named:
            self._identity = policy.default_identity if policy else run.identity
        elif parent is not None and run.identity == parent.run.identity:
            self._identity = parent._identity
        self._review_asked = False

    @property
    def sides(self) -> tuple[Side, Side]:
        return self.old, self.new

    @property
    def goes_on(self) -> bool:
        return not self.ended and (self.parent is None or self.parent.goes_on)

    def take_sides(self) -> Finding | None:
        """At the start of each pass, and when tools change. A finding ends the trial."""
        run = self.run
        outer_old, outer_new = self.parent.sides if self.parent else (None, None)
        try:
            self.old = self._side(run.frame, run.policy, run.identity, outer_old)
        except ConfigError as error:
            return cannot_tell(f"The run's own criteria cannot be checked here. {error}")
        try:
            policy = self.policy or run.policy
            self.new = self._side(self._frame, policy, self._identity, outer_new)
        except ConfigError as error:
            return changed(f"The run would not start. {error}")
        return None

    def _side(
        self, frame: RequestFrame, policy: OrgPolicy, identity: Identity, outer: Side | None
    ) -> Side:
        admission = self.run.admission
        terms = self.run.terms_under(policy, identity, outer.terms if outer else None)
        limited = terms.cost_usd is not None or admission.has_budget
        criteria = Criteria(frame, policy.required_criteria, admission.strict_validation)
        return Side(terms, criteria, limited or bool(outer and outer.limited))

    def findings(self, step: Step) -> Iterator[Finding]:
        """Those of admission, review, the grant and validation."""
        match record := step.record:
            # With neither, its id was another run's, and it never came before a policy.
            case records.Admit() if record.signal == "admitted" or record.violations is not None:
                yield from self._admission(record.violations or ())
            case records.ToolsChanged():
                yield from self._admission([reason.code for reason in self._objections(self.old)])
                yield from self._grant()
            case records.ApprovalRequested(tool=None):
                self._review_asked = True
                if not self._wants_review():
                    yield changed("The frame would need no review.")
            case records.Dispatch():
                yield from self._review()
                yield from self._grant()
            case records.Validate(interim=False) if record.signal != "stopped":
                yield from self._validation(step, record)

    def _objections(self, side: Side) -> list[Reason]:
        frame, admission = self.run.frame, self.run.admission
        needs_cap = side.limited and not admission.by_estimate
        enforces, inline = admission.enforces, admission.has_approver
        return [
            *violations(frame, side.terms, bool(side.criteria.arguments)),
            *unenforceable(frame, side.terms, enforces, needs_cap, inline),
        ]

    def _admission(self, recorded: Sequence[str]) -> Iterator[Finding]:
        # What the executor objected to by itself stands under any policy.
        standing = {*recorded} - {reason.code for reason in self._objections(self.old)}
        if not self.new.limited:
            standing.discard("UNPRICED_MODEL")
        reasons, calls = self._objections(self.new), self.run.log.state.booked_calls
        newly_limited = self.new.limited and not self.old.limited
        if newly_limited and any(not c.picos_per_token and c.failure != "LOST" for c in calls):
            reasons.append(Reason("UNPRICED_MODEL", "A dollar limit applies, and no price does."))
        codes = standing | {reason.code for reason in reasons}
        if codes == {*recorded}:
            if newly_limited and not codes and not calls:
                yield cannot_tell("A dollar limit would apply, and no price was recorded.")
        elif not codes:
            yield changed("The frame would be admitted.")
            yield from self._review()
        else:
            causes = (reason.message for reason in reasons if reason.code not in recorded)
            words = f"The frame would be refused with {', '.join(sorted(codes))}."
            yield changed(" ".join([words, *causes]), ends=True)

    def _wants_review(self) -> bool:
        return self.new.terms.policy.wants_review_of(self.run.frame.classification)

    def _review(self) -> Iterator[Finding]:
        if self._wants_review() and not self._review_asked:
            self._review_asked = True
            yield changed("The frame would wait for a review.", asks=True)

    def _grant(self) -> Iterator[Finding]:
        old, new = self.old.terms.grant, self.new.terms.grant
        for name in sorted(old.keys() ^ new.keys()):
            yield changed(f"The run would {'not ' * (name in old)}be granted {name}.")

    def _validation(self, step: Step, record: records.Validate) -> Iterator[Finding]:
        """A criterion that is as it was keeps its recorded verdict, installed here or not."""
        old, new, attempt = self.old.criteria, self.new.criteria, record.attempt
        failed = {check["check"] for check in record.checks if not check["passed"]}
        altered = [name for name, uses in new.arguments.items() if old.arguments.get(name) != uses]
        unknown = {name: new.absent[name] for name in altered if name in new.absent}
        rating = record.content and record.content.assessment
        if not (old.rated or (rating and rating.reported)):
            for name in sorted(new.rated.intersection(altered)):
                unknown[name] = f"{name} needs a self-assessment, and none was asked for"
        dropped = failed & (old.arguments.keys() - new.arguments.keys())
        changes = [f"failed {name}, which would not be checked" for name in sorted(dropped)]
        failing = failed - dropped
        for name, report in new.judge(step, [n for n in altered if n not in unknown]).items():
            failure = next(iter(report.failures), None)
            if failure and name not in failed:
                failing.add(name)
                changes.insert(0, f"would fail {name}: {failure.finding}")
            elif name in failed and not failure:
                failing.remove(name)
                changes.append(f"would pass {name}")
        if changes:
            yield changed(f"Attempt {attempt} {changes[0]}.", ends=not (failing or unknown))
        for why in unknown.values():
            yield cannot_tell(f"Attempt {attempt} cannot be judged: {why}.")
