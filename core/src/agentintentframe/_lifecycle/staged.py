"""The lifecycle for a caller that wants each stage as a step of its own."""

from collections.abc import Callable
from contextlib import suppress

from .._errors import RunStateError
from .._gate.services import Services
from .._journal.log import RunLog
from .._journal.outcomes import Outcome, outcome_of
from .._steps import Pause, Steps, drive, up_to_pause


class StagedRun:
    """A run that its caller advances stage by stage.

    Call `start`, then `step` while `stage` names one; `outcome` is then set.

    `ending` then names the last stage. `stage` may be `None` at once, as for a run id that has
    already ended. The run is owned by this object, in this process, until it ends or is closed.
    """

    def __init__(self, begin: Callable[[], Steps[RunLog]], services: Services) -> None:
        self._services = services
        self._begin = begin
        self._steps: Steps[RunLog] | None = None
        self.stage: str | None = None
        self.run_id = ""
        self.outcome: Outcome | None = None
        self.ending = ""

    def start(self) -> None:
        """Open the run, and stop before its first stage."""
        drive(self._start())

    async def astart(self) -> None:
        """The async form of `start`."""
        await self._services.adrive(self._start())

    def step(self) -> None:
        """Run the stage that `stage` names, and stop before the next."""
        drive(self._step())

    async def astep(self) -> None:
        """The async form of `step`."""
        await self._services.adrive(self._step())

    def close(self) -> None:
        """Give the run up where it stands. It is recorded as interrupted, and can be resumed."""
        drive(self._close())

    async def aclose(self) -> None:
        """The async form of `close`."""
        await self._services.adrive(self._close())

    def _close(self) -> Steps[None]:
        if self._steps is not None and self.stage is not None:
            self.stage = None
            with suppress(_GivenUp):
                yield from up_to_pause(self._steps, error=_GivenUp())

    def _start(self) -> Steps[None]:
        if self._steps is not None:
            raise RunStateError("This run has been started already.")
        self._steps = self._begin()
        yield from self._advance(self._steps)

    def _step(self) -> Steps[None]:
        if self._steps is None or self.stage is None:
            raise RunStateError(
                "There is no stage to run. Call start(), and step while .stage is set."
            )
        yield from self._advance(self._steps)

    def _advance(self, steps: Steps[RunLog]) -> Steps[None]:
        self.stage = None
        reached = yield from up_to_pause(steps)
        if isinstance(reached, Pause):
            self.stage, run = reached.note
            self.run_id = run.log.run_id
        else:
            self.outcome = outcome_of(reached)
            assert reached.state.ending is not None
            self.run_id, self.ending = reached.run_id, reached.state.ending.kind


class _GivenUp(BaseException):
    """Its caller stopped advancing the run."""
