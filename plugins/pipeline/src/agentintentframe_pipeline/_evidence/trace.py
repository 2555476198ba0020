"""A run's trace: the journal's events, which hold no content, and what the run was asked."""

import json
from collections.abc import Callable
from itertools import groupby
from typing import Annotated, Any, Literal

from pydantic import Field
from pydantic_core import to_json

import agentintentframe as aif
from agentintentframe.storage import encode_policy, to_text

from .._input import InputRecord
from .._records import Digest, Record, Score, digest_of, sha256

FORMAT = 1
# The step at index N takes a trace from format N + 1 to N + 2.
UPGRADES: list[Callable[[dict[str, Any]], dict[str, Any]]] = []


class EvidenceError(ValueError):
    """Evidence is missing, malformed, or contradicts itself."""


class TraceEvent(Record):
    at: float
    kind: str
    data: dict[str, Any]


class TraceRun(Record):
    run_id: str
    trace_id: str
    intent_type: str
    capability: str
    events: Annotated[list[TraceEvent], Field(min_length=1)]

    @property
    def observed(self) -> bool:
        """Nothing was enforced, so its answer met no check."""
        return self.events[0].data.get("mode") == "observe"

    @property
    def is_pipeline(self) -> bool:
        return bool(self.events[0].data["executor"] == "Conductor")

    def data_of(self, *kinds: str) -> list[dict[str, Any]]:
        return [event.data for event in self.events if event.kind in kinds]


class RunTrace(Record):
    """All that a result is derived from. The first of `runs` is the outermost.

    `answer` is there only if it passed. `pipeline` is the controller's table and the roles' forms;
    a single frame has none, and has its own `confidence` instead.
    """

    format: Literal[1] = 1
    kind: Literal["pipeline", "frame"]
    input: InputRecord
    identity: Digest
    config: dict[str, Any]
    config_sha256: Digest
    pipeline: dict[str, Any] | None = None
    pipeline_sha256: Digest | None = None
    answer: str | None
    confidence: Score | None = None
    runs: Annotated[list[TraceRun], Field(min_length=1)]


def read_trace(data: Any) -> RunTrace:
    """Upgrade and validate a stored trace. Raises `EvidenceError`."""
    version = data.get("format") if isinstance(data, dict) else None
    if type(version) is not int or version < 1:
        raise EvidenceError("The trace names no format.")
    if version > FORMAT:
        raise EvidenceError(f"The trace has format {version}. Upgrade agentintentframe to read it.")
    for upgrade in UPGRADES[version - 1 :]:
        data = upgrade(data)
    try:
        return aif.parse_as(RunTrace, data, "trace")
    except aif.ConfigError as error:
        raise EvidenceError(str(error)) from None


def runs_of(journal: aif.Journal, run_id: str) -> list[TraceRun]:
    """As they will be read back: through JSON, which has no tuples."""
    events = journal.events(run_id, nested=True)
    headed = groupby(events, lambda e: (e.run_id, e.trace_id, e.intent_type, e.capability))
    runs = [
        dict(zip(("run_id", "trace_id", "intent_type", "capability"), heading, strict=True))
        | {"events": [{"at": e.at, "kind": e.kind, "data": e.data} for e in own]}
        for heading, own in headed
    ]
    return list(map(_as_read_back, runs))


def _as_read_back(run: dict[str, Any]) -> TraceRun:
    try:
        return TraceRun.model_validate_json(to_json(run, inf_nan_mode="null"))
    except ValueError:  # an executor's odd value, which the journal's slower codec can write
        return TraceRun.model_validate(json.loads(to_text(run)))


def trace_of_frame(journal: aif.Journal, run_id: str) -> RunTrace:
    """A frame's artifacts are its payload. The frame and the host's data are its context."""
    contents, runs = journal.content(run_id), runs_of(journal, run_id)
    if runs[0].is_pipeline:
        raise aif.RunStateError(
            f"The run {run_id!r} is a pipeline's, and only that pipeline can write its evidence."
        )
    if outer := runs[0].events[0].data["parent"]:
        raise aif.RunStateError(
            f"The run {run_id!r} is nested in {outer!r}, so its goal or its answer may be a "
            "rejected draft. Write the evidence of the outermost run, which has its events too."
        )
    start = next((c for c in contents if c["kind"] == "run_started"), None)
    if start is None:
        raise aif.RunStateError(f"The run {run_id!r} was erased, so it can give no evidence.")
    frame: aif.RequestFrame = start["frame"]
    texts: dict[str, str] = next((c["artifacts"] for c in contents if "artifacts" in c), {})
    asked = {name: start[name] for name in ("identity", "context", "history")}
    asked["frame"] = frame.to_dict() | {"trace_id": None}
    record = InputRecord(
        goal=frame.objective,
        payload_sha256=sha256(to_text(sorted(texts.items()))),
        context_sha256=sha256(json.dumps(json.loads(to_text(asked)), sort_keys=True)),
        source=", ".join(artifact.id for artifact in frame.artifacts),
        mode="default",
    )
    policy = [c["policy"] for c in contents if "policy" in c][-1]
    config = {"policy": json.loads(encode_policy(policy), parse_int=_exact)}
    outcome = journal.outcome(run_id)
    result = outcome if isinstance(outcome, aif.ResultFrame) and not runs[0].observed else None
    return RunTrace(
        kind="frame",
        input=record,
        identity=record.identity,
        config=config,
        config_sha256=digest_of(config),
        answer=result.answer if result else None,
        confidence=result.assessment.confidence if result and result.assessment.reported else None,
        runs=runs,
    )


def _exact(digits: str) -> int | str:
    """Canonical JSON has no whole number from 2**53, and a rule may name a long id."""
    return int(digits) if abs(int(digits)) < 2**53 else digits
