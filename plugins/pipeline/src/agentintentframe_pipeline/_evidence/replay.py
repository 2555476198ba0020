"""Check a folder of evidence against itself. No provider is called, and nothing is written."""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import agentintentframe as aif
from agentintentframe import records
from agentintentframe.storage import Heading, RunLog
from agentintentframe_replay import replay as replay_run

from .._control.transitions import ForbiddenTransition
from .._records import digest_of
from .batch import BatchManifest, listed_runs
from .folder import RESULT, TRACE, RunManifest
from .manifest import Key, read_file, read_manifest, require_key
from .result import PipelineResult, derive
from .trace import EvidenceError, RunTrace, read_trace

_MOST_DIFFERENCES = 50
_MALFORMED = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError)


@dataclass(slots=True)
class ReplayReport:
    """What `replay` found in a folder of evidence.

    `result` is the one derived from the trace, if the evidence has no `problems`. `could_differ`
    says why running the work again might give another answer; it is no fault. A batch has a report
    in `runs` for each input that was run, and lists the others in `not_run`.
    """

    folder: str
    problems: list[str] = field(default_factory=list)
    could_differ: list[str] = field(default_factory=list)
    signature_checked: bool = False
    result: PipelineResult | None = None
    runs: list["ReplayReport"] = field(default_factory=list)
    not_run: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        """Whether no problem was found, here or in any run of a batch."""
        return not self.problems and all(run.ok for run in self.runs)

    def to_dict(self) -> dict[str, Any]:
        """Return the report as plain JSON data."""
        return {
            "folder": self.folder,
            "ok": self.ok,
            "problems": self.problems,
            "could_differ": self.could_differ,
            "signature_checked": self.signature_checked,
            "result": self.result and self.result.model_dump(mode="json"),
            "runs": [run.to_dict() for run in self.runs],
            "not_run": self.not_run,
        }


def replay(folder: str | os.PathLike[str], *, signing_key: Key = None) -> ReplayReport:
    """Derive the result again, and compare every field. The folder is a run's, or a batch's."""
    require_key(signing_key)
    return _replay(Path(folder), signing_key, None)


def _replay(folder: Path, key: Key, source: str | None) -> ReplayReport:
    """`source` is what a batch says that this run of it was given."""
    report = ReplayReport(str(folder))
    try:
        members = read_manifest(folder, key)
        report.signature_checked = key is not None
        if source is None and "inputs" in members:
            _check_batch(folder, aif.parse_as(BatchManifest, members, "manifest"), key, report)
        else:
            _check_run(folder, aif.parse_as(RunManifest, members, "manifest"), source, report)
    except (EvidenceError, ForbiddenTransition, aif.ConfigError) as error:
        report.problems.append(str(error))
    except _MALFORMED as error:
        report.problems.append(f"The evidence is malformed ({type(error).__name__}).")
    return report


def _check_batch(folder: Path, manifest: BatchManifest, key: Key, report: ReplayReport) -> None:
    for entry, path in listed_runs(folder, manifest):
        if path is None:
            report.not_run.append(entry.source)
            continue
        report.runs.append(run := _replay(path, key, entry.source))
        if run.result and entry != entry.of(entry.source, str(entry.folder), run.result):
            report.problems.append(f"The manifest's entry for {entry.source} is not its run's.")


def _check_run(
    folder: Path, manifest: RunManifest, source: str | None, report: ReplayReport
) -> None:
    if manifest.files.keys() != {TRACE, RESULT}:
        raise EvidenceError(f"The manifest lists other files than {TRACE} and {RESULT}.")
    stored = {}
    for name in (TRACE, RESULT):
        stored[name], digest = read_file(folder, name)
        if digest != manifest.files[name]:
            words = f"{name} has changed since it was written, if only in its line endings."
            report.problems.append(words)
    trace = read_trace(stored[TRACE])
    report.problems += [*_wrong_hashes(trace), *_lifecycle_faults(trace)]
    result = derive(trace)
    if manifest.run_id != result.run_id:
        report.problems.append("The manifest is another run's.")
    if source not in (None, trace.input.source):
        report.problems.append(f"It is a run of {trace.input.source}, and is listed as {source}.")
    places = _differences(stored[RESULT], result.model_dump(mode="json"), "")
    for place in islice(places, _MOST_DIFFERENCES):
        report.problems.append(f"In {RESULT}, {place or 'the whole'} is not what the trace gives.")
    if not report.problems:
        report.could_differ = list(dict.fromkeys(_sources_of_change(trace, result)))
        report.result = result


def _wrong_hashes(trace: RunTrace) -> Iterator[str]:
    for name, stated, found in (
        ("input", trace.identity, trace.input.identity),
        ("config", trace.config_sha256, digest_of(trace.config)),
        ("pipeline", trace.pipeline_sha256, trace.pipeline and digest_of(trace.pipeline)),
    ):
        if stated != found:
            yield f"The trace's {name} does not have the hash that the trace states."
    if (trace.kind == "pipeline") != trace.runs[0].is_pipeline:
        yield f"The trace's events are not those of a {trace.kind}."


def _lifecycle_faults(trace: RunTrace) -> list[str]:
    """The core's own replay, on the events as a journal with its content erased would hold them."""
    journal, logs = aif.MemoryJournal(), {}
    for run in trace.runs:
        heading = Heading(run.run_id, run.trace_id, run.intent_type, run.capability)
        log = logs[run.run_id] = RunLog(heading, journal, False)
        log.entries = [(event.at, event.kind, event.data, None) for event in run.events]
    outermost = logs.pop(trace.runs[0].run_id)
    for log in (family := [outermost]):
        for record in log.records:
            if isinstance(record, records.NestedRun):
                child = log.children[record.nested_run_id] = logs.pop(record.nested_run_id)
                child.outer = log
                family.append(child)
    if len(family) != len(trace.runs):
        return ["The trace holds a run that is no part of the first."]
    journal.open(outermost)
    return replay_run(journal, outermost.run_id).problems


def _differences(stored: Any, derived: Any, place: str) -> Iterator[str]:
    if isinstance(stored, dict) and isinstance(derived, dict):
        for key in {**derived, **stored}:
            here = f"{place}.{key:.60}".lstrip(".")
            if key in stored and key in derived:
                yield from _differences(stored[key], derived[key], here)
            else:
                yield here
    elif json.dumps(stored) != json.dumps(derived):  # as text, since true would equal 1
        yield place


def _sources_of_change(trace: RunTrace, result: PipelineResult) -> Iterator[str]:
    for use in result.models:
        declared = trace.config.get("roles", {}).get(use.role, {}).get("provider")
        local = not declared["network"] if declared else use.provider == "ExtractiveExecutor"
        if use.temperature:
            yield f"{use.role} ran at temperature {use.temperature:g}."
        elif use.temperature is None and not local:
            yield f"{use.role} has no temperature on record, so its provider's default applied."
        if use.answered_by is None:
            yield f"{use.role} has no record of the model that answered."
        if declared and declared["version"] is None:
            yield f"{use.role} has a provider with no version."
    if any(run.data_of("tool_decided") for run in trace.runs):
        yield "The run called tools, whose results may have changed."
