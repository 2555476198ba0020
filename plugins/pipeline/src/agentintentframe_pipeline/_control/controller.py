"""The one thing that moves a pipeline's run.

It does no I/O and reads no text, so a live run and a replay drive it alike. A role cannot choose
what comes next: an observation counts only from the role that is due, about the current draft.
"""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from .convergence import LoopEnd, Round, end_of
from .observation import Observation
from .transitions import FIRST_STATE, TRANSITIONS, ForbiddenTransition

_SPEAKERS = {
    "plan": ("planner",),
    "execute": ("writer",),
    "judge": ("critic", "judge"),
    "verify": ("verifier",),
}


class Move(NamedTuple):
    origin: str
    signal: str
    target: str


class Controller:
    """`config` is the archived one. `parts` is how many pieces the source was split into."""

    def __init__(self, config: Mapping[str, Any], parts: int) -> None:
        self._config = config
        self._kinds: dict[str, str] = {name: r["kind"] for name, r in config["roles"].items()}
        self._parts = parts
        self.state = FIRST_STATE
        self.moves: list[Move] = []
        self.rounds: list[Round] = []
        self.loop_end: LoopEnd | None = None
        self.draft: str | None = None
        self.unsupported: list[int] = []
        self.part = 0  # how many parts the verifier has seen
        self.verdict: Literal["pass", "veto"] | None = None
        self.vetoed_by: str | None = None
        self.confidence: float | None = None
        self._observations: list[Observation] = []
        self._waiting = self._speakers()

    @property
    def due(self) -> str | None:
        """The role that must be called next."""
        return self._waiting[0] if self._waiting else None

    def observe(self, seen: Observation) -> None:
        """Raises `ForbiddenTransition` for what is out of turn, or about another draft."""
        if self.state == "plan" and seen.role == "reader":
            return
        if seen.role != self.due:
            due = f"the {self.due}" if self.due else "no role"
            raise ForbiddenTransition(
                f"The {seen.role} spoke in {self.state}, where {due} was due."
            )
        if self.state in ("judge", "verify") and seen.draft != self.draft:
            raise ForbiddenTransition(f"The {seen.role} looked at another draft than the run's.")
        if self.state == "plan":
            self.move("planned")
        elif self.state == "execute":
            self._take_draft(seen)
        elif self.state == "judge":
            self._take_judgement(seen)
        else:
            self._take_ruling(seen)

    def move(self, signal: str) -> None:
        target = TRANSITIONS[self.state].get(signal)
        if target is None:
            raise ForbiddenTransition(f"A run in {self.state} cannot be {signal}.")
        self.moves.append(Move(self.state, signal, target))
        self.state, self._observations = target, []
        self._waiting = self._speakers()

    def _speakers(self) -> list[str]:
        """The built-in role of each kind goes first, and the added ones follow by name."""
        return [
            name
            for kind in _SPEAKERS.get(self.state, ())
            for name in (kind, *sorted(n for n, k in self._kinds.items() if k == kind != n))
        ]

    def _take_draft(self, seen: Observation) -> None:
        if seen.draft is None or seen.claims is None:
            raise ForbiddenTransition("The writer's observation names no draft.")
        self.draft, self.unsupported = seen.draft, list(range(1, seen.claims + 1))
        self.move("drafted")

    def _take_judgement(self, seen: Observation) -> None:
        if self._kinds[self._waiting.pop(0)] == "judge":
            self._observations.append(seen)
        if self._waiting:
            return
        config, score = self._config, min(one.score or 0.0 for one in self._observations)
        passed = (
            all(one.verdict == "pass" for one in self._observations)
            and score >= config["pass_score"]
        )
        self.rounds.append(Round(str(self.draft), passed, score))
        self.loop_end = end_of(
            self.rounds, config["max_rounds"], config["stable_rounds"], config["tolerance"]
        )
        if self.loop_end is None:
            self.move("revise")
        else:
            self.move("approved" if passed and self.loop_end == "converged" else "stopped")

    def _take_ruling(self, seen: Observation) -> None:
        if seen.role == "verifier":
            if seen.part != self.part + 1:
                raise ForbiddenTransition(f"The verifier skipped part {self.part + 1}.")
            self.part += 1
            supported = set(seen.supported or ()) & set(self.unsupported)
            self.unsupported = [claim for claim in self.unsupported if claim not in supported]
            if supported:
                self._observations.append(seen)
            if self.unsupported and self.part < self._parts:
                return
            # A draft that states nothing has nothing to be borne out.
            vetoes = bool(self.unsupported) or not self._observations
        else:
            self._observations.append(seen)
            vetoes = seen.verdict != "pass"
        self._waiting.pop(0)
        if vetoes:
            self.verdict, self.vetoed_by, self.confidence = "veto", seen.role, seen.score
            self.move("vetoed")
        elif not self._waiting:
            scores = [self.rounds[-1].score, *(one.score or 0.0 for one in self._observations)]
            self.verdict, self.confidence = "pass", min(scores)
            self.move("passed")
