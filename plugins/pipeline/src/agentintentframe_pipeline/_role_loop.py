"""One run's loop: call whichever role the controller says is due, until none is.

The words of the roles stay here. The controller gets observations, and the journal gets the same
observations as notes. Each call of a role is yielded, so that sync and async runs share all this.
"""

from collections.abc import Generator
from typing import Any, TypeVar

import agentintentframe as aif

from ._control.controller import Controller
from ._control.observation import Observation
from ._input import AgentInput
from ._records import sha256
from ._resolve import Resolved
from ._role_runtimes import RoleCall, RoleRuntimes, said_of
from ._roles.providers import lacking
from ._roles.role import NOTHING, Critique, Judgement, RoleInput, Ruling, Support, draft_id
from ._roles.splitting import claims_of, numbered, parts_of
from ._roles.support import has_figures

_T = TypeVar("_T")
Steps = Generator[RoleCall, aif.Outcome, _T]

_MOST_ITEMS, _MOST_ITEM_CHARS = 20, 300  # of what one role passes on to another
_LOOP_ENDS = {
    "converged": "The judge's verdict settled on revise",
    "oscillation": "The drafts went back and forth",
    "max_rounds": "The rounds ran out",
}


class RoleLoop:
    def __init__(
        self,
        resolved: Resolved,
        runtimes: RoleRuntimes,
        work: AgentInput,
        parts: list[str],
        invocation: aif.Invocation,
    ) -> None:
        self._roles, self._settings = resolved.roles, resolved.settings
        self._runtimes = runtimes
        self._work = work
        self._parts = parts
        self._gate, self._trace_id = invocation.gate, invocation.frame.trace_id
        self._controller = Controller(resolved.config, len(parts))
        self._sections = {"sections": list(resolved.settings.sections)}

    def steps(self) -> Steps[aif.Completion]:
        material = yield from self._material()
        plan = yield from self._ask("planner", RoleInput(material, {}))
        self._observe("planner", plan)
        points = {"points": _brief(plan.data.points)}
        feedback: dict[str, Any] = {}
        while self._controller.state == "execute":
            written = yield from self._ask("writer", RoleInput(material, points | feedback))
            draft, claims = written.answer, claims_of(written.answer, self._settings.sections)
            self._observe("writer", written, draft=sha256(draft), claims=len(claims))
            role_input = RoleInput(
                material, points | self._sections, draft, draft_id(sha256(draft))
            )
            feedback = yield from self._judge(role_input)
        while self._controller.state == "verify":
            yield from self._verify(role_input, claims)
        return self._conclude(draft, len(claims))

    def _material(self) -> Steps[str]:
        """The source if it fits one part, else notes on its parts, read again until they do."""
        parts = self._parts
        while len(parts) > 1:
            notes = []
            for part in parts:
                read = yield from self._ask("reader", RoleInput(part, self._sections))
                self._observe("reader", read)
                if read.answer.strip(" .\n").upper() != NOTHING:
                    notes.append(read.answer.strip())
            merged = parts_of("\n\n".join(dict.fromkeys(notes)), self._settings.part_chars)
            if not 0 < len(merged) < len(parts):
                found = "notes no shorter than the source" if merged else "nothing on the goal"
                words = f"The reader found {found}. Check the goal, or use another reader."
                raise self._gate.stop(aif.Reason("EXECUTOR_ERROR", words))
            parts = merged
        return parts[0]

    def _judge(self, role_input: RoleInput) -> Steps[dict[str, Any]]:
        """Call the critics and the judges, and return what the writer is to be told."""
        critiques: list[dict[str, Any]] = []
        problems: list[str] = []
        missing: list[str] = []
        while self._controller.state == "judge":
            name, shown = str(self._controller.due), role_input
            if self._roles[name].settings.kind == "judge":
                more = {"critiques": critiques, "pass_score": self._settings.pass_score}
                shown = role_input._replace(inputs={**role_input.inputs, **more})
            outcome = yield from self._ask(name, shown)
            said: Critique | Judgement = outcome.data
            figures = said.model_dump(include={"verdict", "score", "coverage", "repetition"})
            self._observe(name, outcome, draft=sha256(role_input.draft), **figures)
            if isinstance(said, Critique):
                critiques.append({"score": said.score, "problems": _brief(said.problems)})
                problems += said.problems
                missing += said.missing
            else:
                problems.append(said.reason)
        return {
            "previous_draft": role_input.draft,
            "problems": _brief(problems),
            # What was missed goes first, and what was covered must not make way for it.
            "cover": "; ".join(_brief(missing and [*missing, *role_input.inputs["points"]])),
        }

    def _verify(self, role_input: RoleInput, claims: list[str]) -> Steps[None]:
        controller, digest = self._controller, sha256(role_input.draft)
        if (name := str(controller.due)) != "verifier":
            outcome = yield from self._ask(name, role_input)
            ruling: Ruling = outcome.data
            self._observe(
                name, outcome, draft=digest, verdict=ruling.verdict, score=ruling.confidence
            )
            return
        # Against the source itself: notes are a model's words too.
        part, asked = self._parts[controller.part], controller.unsupported
        outcome = yield from self._ask(
            name, RoleInput(part, self._sections, numbered(claims, asked), role_input.draft_id)
        )
        said: Support = outcome.data
        supported = sorted({*said.supported} & {*asked})
        if self._settings.check_figures:
            supported = [n for n in supported if has_figures(part, claims[n - 1])]
        found = {"part": controller.part + 1, "supported": supported, "score": said.confidence}
        self._observe(name, outcome, draft=digest, **found)

    def _conclude(self, draft: str, claims: int) -> aif.Completion:
        controller = self._controller
        if controller.verdict == "pass":
            return aif.Completion(draft, {"confidence": controller.confidence, "assumptions": []})
        if controller.verdict == "veto":
            words = f"The {controller.vetoed_by} vetoed the draft"
            if not claims:
                words += ", which states nothing"
            elif controller.vetoed_by == "verifier":
                words += f": {len(controller.unsupported)} of its {claims} claims are unsupported"
            raise self._gate.stop(aif.Reason("VETOED", f"{words}."))
        scores = ", ".join(f"{one.score:g}" for one in controller.rounds)
        words = (
            f"{_LOOP_ENDS[str(controller.loop_end)]} before a draft was approved: the scores were "
            f"{scores}, and pass_score is {self._settings.pass_score:g}."
        )
        raise self._gate.stop(aif.Reason("CRITERIA_FAILED", words))

    def _ask(self, name: str, role_input: RoleInput) -> Steps[aif.ResultFrame]:
        call = self._runtimes.call(
            name, self._work.goal, role_input, self._work.background, self._trace_id
        )
        outcome = yield call
        if not isinstance(outcome, aif.ResultFrame):
            assert isinstance(outcome, aif.RefusalFrame)  # with no tools, none can be pending
            words = " ".join(reason.message for reason in outcome.reasons)
            reason = aif.Reason(outcome.codes[0], words, outcome.retryable, outcome.resumable)
            raise self._gate.stop(said_of(name, reason, outcome.run_id))
        if missing := lacking(call.runtime.journal.require(outcome.run_id).calls):
            words = (
                f"The {name}'s answer does not count, since its executor did not report "
                f"{missing}. Have it give model= and sent=."
            )
            self._gate.note("provider_rejected", {"role": name})
            raise self._gate.stop(aif.Reason("EXECUTOR_UNSUITED", words))
        return outcome

    def _observe(self, role: str, outcome: aif.Outcome, **found: Any) -> None:
        seen = Observation(role=role, run_id=outcome.run_id, **found)
        self._controller.observe(seen)
        values = seen.model_dump(exclude_none=True)
        self._gate.note("observed", values | {"state": self._controller.state})


def _brief(items: list[str]) -> list[str]:
    kept = (" ".join(item.split())[:_MOST_ITEM_CHARS] for item in items)
    return [item for item in dict.fromkeys(kept) if item][:_MOST_ITEMS]
