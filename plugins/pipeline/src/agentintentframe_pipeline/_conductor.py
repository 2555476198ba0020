"""The executor of a pipeline's own frame.

Each role is a run nested in that frame's, so all draw on one budget and one deadline.
"""

from collections.abc import Callable, Iterator
from functools import partial

import agentintentframe as aif

from ._input import AgentInput
from ._resolve import Resolved
from ._role_loop import RoleLoop, Steps
from ._role_runtimes import RoleCall, RoleRuntimes
from ._roles.splitting import parts_of


class Conductor:
    """The executor of one pipeline run.

    Journals and evidence store this class's name, and evidence is recognised by it. Keep the name.
    """

    enforces = frozenset({"output_cap", "model_calls", "tools", "resume"})
    resumed_by = "its pipeline, given the same input and id"

    def __init__(self, resolved: Resolved, runtimes: RoleRuntimes, work: AgentInput) -> None:
        self._resolved = resolved
        self._runtimes = runtimes
        self._work = work
        self.parts = parts_of(work.text, resolved.settings.part_chars)
        self.run_id: str | None = None
        self.identities = {
            "identity": work.identity,
            "config_sha256": resolved.config_sha256,
            "pipeline_sha256": resolved.pipeline_sha256,
        }

    @property
    def least_calls(self) -> int:
        """For a pass: each part is read, if there are several, and every other role is called."""
        return (len(self.parts) if self.parts[1:] else 0) + len(self._resolved.roles) - 1

    def admit(self, frame: aif.RequestFrame) -> Iterator[aif.Reason]:
        """What would refuse the last role is found before the first is paid."""
        most = frame.limits.model_calls or self._resolved.policy.max_model_calls
        if self.least_calls > most:
            yield aif.Reason(
                "MODEL_CALLS_EXHAUSTED",
                f"A source in {len(self.parts)} part(s) needs at least {self.least_calls} calls, "
                f"and {most} are allowed. Raise limits.model_calls, the policy's max_model_calls, "
                "or part_chars.",
            )
        for name, role in self._resolved.roles.items():
            if name == "reader" and not self.parts[1:]:
                continue
            if self._work.mode == "offline" and role.provider.network:
                words = f"The input's mode is offline, and the {name} uses the network."
                yield aif.Reason("EXECUTOR_UNSUITED", words)
            for reason in self._runtimes.objections(name, self._work.goal):
                if not reason.code.endswith("_OVER_CEILING"):  # the run's own frame is told so
                    yield reason

    def execute(self, invocation: aif.Invocation) -> aif.Completion:
        steps = self._begin(invocation)
        step = _advanced(partial(next, steps))
        while isinstance(step, RoleCall):
            step = _advanced(partial(steps.send, step.runtime.execute(step.frame)))
        return step

    async def aexecute(self, invocation: aif.Invocation) -> aif.Completion:
        import asyncio

        # In a thread, since between two roles it uses the journal and scans the source.
        steps = self._begin(invocation)
        step = await asyncio.to_thread(_advanced, partial(next, steps))
        while isinstance(step, RoleCall):
            outcome = await step.runtime.aexecute(step.frame)
            step = await asyncio.to_thread(_advanced, partial(steps.send, outcome))
        return step

    def _begin(self, invocation: aif.Invocation) -> Steps[aif.Completion]:
        self.run_id = invocation.run_id
        invocation.gate.note("started", self.identities | {"parts": len(self.parts)})
        loop = RoleLoop(self._resolved, self._runtimes, self._work, self.parts, invocation)
        return (yield from loop.steps())


def _advanced(resume: Callable[[], RoleCall]) -> RoleCall | aif.Completion:
    try:
        return resume()
    except StopIteration as finished:
        answer: aif.Completion = finished.value
        return answer
