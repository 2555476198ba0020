"""The pipeline: set up once, and run on any number of inputs."""

import copy
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from typing import Any

import agentintentframe as aif
from agentintentframe_extractive.text import reading_once

from ._conductor import Conductor
from ._evidence.folder import EvidenceFolder
from ._evidence.manifest import require_key
from ._evidence.result import PipelineResult, derive
from ._evidence.trace import RunTrace, runs_of
from ._input import AgentInput
from ._resolve import resolve
from ._role_runtimes import RoleRuntimes
from ._settings import Config

Out = str | os.PathLike[str] | None


class Pipeline:
    """Plan, write, judge and verify, under one budget and one deadline. Threads may share it.

    `config` is a YAML or JSON file, or a mapping. Any setting may also be a keyword, which beats
    the config; there an `executor` may be an object, and `policy` an `OrgPolicy`. `signing_key`
    signs the evidence. The other keywords are `FrameRuntime`'s. Raises `ConfigError`.
    """

    def __init__(
        self,
        config: Config = None,
        /,
        *,
        prices: Mapping[str, aif.Price] | None = None,
        budget: aif.Budget | None = None,
        journal: aif.Journal | None = None,
        telemetry: aif.Telemetry | None = None,
        signing_key: str | bytes | None = None,
        **settings: Any,
    ) -> None:
        self._resolved = resolved = resolve(config, settings)
        require_key(signing_key)
        self._key = signing_key
        self.journal = aif.MemoryJournal() if journal is None else journal
        self._shared: dict[str, Any] = {"journal": self.journal, "telemetry": telemetry}
        self._shared |= {"prices": prices, "budget": budget}
        self._runtimes = RoleRuntimes(resolved, self._shared)
        # A misspelt criterion raises now, and not at each input.
        self._runtimes.objections("writer", "Any.")

    @property
    def config(self) -> dict[str, Any]:
        """Every setting as it was resolved, and as evidence archives it."""
        return copy.deepcopy(self._resolved.config)

    @property
    def config_sha256(self) -> str:
        """The hash of the resolved settings, which evidence records."""
        return self._resolved.config_sha256

    def run(self, work: AgentInput, out: Out = None) -> PipelineResult:
        """Run the pipeline on one input.

        Args:
            work: The goal and the source text.
            out: A folder for the evidence. An interruption is recorded there too, and then raised.

        Returns:
            The result. A veto or an abort is a result too, and is not raised.

        Raises:
            ConfigError: `out` already holds evidence. Nothing was spent.
        """
        with self._running(work, out) as (runtime, frame, conclude):
            return conclude(runtime.execute(frame, run_id=work.id))

    async def arun(self, work: AgentInput, out: Out = None) -> PipelineResult:
        """The async form of `run`."""
        import asyncio

        with self._running(work, out) as (runtime, frame, conclude):
            return await asyncio.to_thread(conclude, await runtime.aexecute(frame, run_id=work.id))

    def preview(self, work: AgentInput) -> dict[str, Any]:
        """Would it be admitted, and how much work is it? No role is called."""
        conductor, runtime, frame = self._prepare(work)
        reasons = runtime.preview(frame).reasons
        return {
            "identity": work.identity,
            "admitted": not reasons,
            "reasons": [{"code": reason.code, "message": reason.message} for reason in reasons],
            "parts": len(conductor.parts),
            "least_calls": conductor.least_calls,
        }

    def _prepare(self, work: AgentInput) -> tuple[Conductor, aif.FrameRuntime, aif.RequestFrame]:
        if not isinstance(work, AgentInput):
            kind = type(work).__name__
            raise aif.ConfigError(f"A pipeline takes an AgentInput(goal, payload), not a {kind}.")
        settings, roles = self._resolved.settings, self._resolved.roles.values()
        policy = self._resolved.policy
        conductor = Conductor(self._resolved, self._runtimes, work)
        # The hashes are in the frame, so that the core refuses an id that is reused for other work.
        builder = aif.request("pipeline").objective(work.goal).input(**conductor.identities)
        tokens = max(role.settings.tokens or 0 for role in roles)
        builder.limits(tokens=tokens, **settings.limits.model_dump())
        builder.max_tokens(settings.answer_tokens).retries(0)
        if policy.required_criteria:  # they may check the answer against the source
            builder.artifact("source", "source")
        runtime = aif.FrameRuntime(conductor, policy, {"source": work.text}, **self._shared)
        return conductor, runtime, builder.build()

    @contextmanager
    def _running(
        self, work: AgentInput, out: Out
    ) -> Iterator[tuple[aif.FrameRuntime, aif.RequestFrame, Callable[[Any], PipelineResult]]]:
        conductor, runtime, frame = self._prepare(work)
        claimed = nullcontext() if out is None else EvidenceFolder(out, self._key)
        with claimed as folder, reading_once():

            def conclude(outcome: aif.Outcome | None) -> PipelineResult:
                run_id = str(outcome.run_id if outcome else conductor.run_id)
                conductor.run_id = None  # whatever happens now, it is not concluded twice
                answer = outcome.answer if isinstance(outcome, aif.ResultFrame) else None
                trace = self._trace_of(work, run_id, answer)
                return folder.write(trace) if folder else derive(trace)

            try:
                yield runtime, frame, conclude
            except BaseException as error:
                if folder and conductor.run_id and not isinstance(error, Exception):
                    conclude(None)
                raise

    def _trace_of(self, work: AgentInput, run_id: str, answer: str | None) -> RunTrace:
        resolved = self._resolved
        return RunTrace(
            kind="pipeline",
            input=work.record,
            identity=work.identity,
            config=resolved.config,
            config_sha256=resolved.config_sha256,
            pipeline=resolved.definition,
            pipeline_sha256=resolved.pipeline_sha256,
            answer=answer,
            runs=runs_of(self.journal, run_id),
        )
