"""Would this runtime go on with a run as the one that began it would?

The core resumes under whatever policy it is given, and ends a run for good if the executor departs
from the record. A forgotten flag must do neither, so this is asked before the run is touched.
"""

import json
from collections.abc import Iterator

import agentintentframe as aif
from agentintentframe import records
from agentintentframe.storage import RunLog, encode_policy, has_lapsed

from ._dry_run import dry_run_resume
from ._errors import Misuse
from ._remedies import in_cli_terms

_GIVEN_PRICES = ("--price", "price file", "")  # the sources of those that come in `prices=`


def require_same(
    runtime: aif.FrameRuntime, run_id: str, new_policy: bool = False, force: bool = False
) -> None:
    """Raises `Misuse`, naming what the run had. Call it inside `user_code()`."""
    others, policy = _differences(runtime, runtime.journal.require(run_id), new_policy, force)
    if policy or others:
        flags = ["--new-policy"] * bool(policy) + ["--force"] * bool(others)
        raise Misuse(
            f"The run {run_id!r} is left as it was, since it needs:\n"
            + "".join(f"  - {words}\n" for words in (*others, *policy))
            + "Give the --app, --policy, --executor, --model and price flags that it was run with. "
            f"If the change is meant, use aif resume with {' '.join(flags)}."
        )


def unmet_needs(runtime: aif.FrameRuntime, run_id: str) -> list[str]:
    """What an outermost run needs and this runtime lacks, in words. With none, it may resume it.

    The run is not touched, though the executor's own code may run on a copy of it.
    """
    log = runtime.journal.require(run_id)
    if (resumed_by := log.start.resumed_by) and not has_lapsed(log):
        return [resumed_by]
    others, policy = _differences(runtime, log, False, False)
    return [*others, *policy]


def _differences(
    runtime: aif.FrameRuntime, log: RunLog, new_policy: bool, force: bool
) -> tuple[list[str], list[str]]:
    if _is_anothers(runtime, log) and has_lapsed(log):  # it will only be ended
        return [], []
    policy = [] if new_policy else list(_policy_changes(runtime, log))
    others = [] if force else [*_executor_changes(runtime, log), *_host_changes(runtime, log)]
    if not (policy or others or force):
        others = list(_dry_run_faults(runtime, log))
    return others, policy


def _is_anothers(runtime: aif.FrameRuntime, log: RunLog) -> bool:
    ours = getattr(runtime.executor, "resumed_by", None)
    return log.start.resumed_by not in (None, ours)


def _policy_changes(runtime: aif.FrameRuntime, log: RunLog) -> Iterator[str]:
    if (recorded := log.state.policy) is None:  # it was erased, and the core will say so
        return
    then, now = (json.loads(encode_policy(policy)) for policy in (recorded, runtime.policy))
    if keys := [key for key in then | now if then.get(key) != now.get(key)]:
        yield f"its policy, which differs from this one in {', '.join(keys)}"


def _executor_changes(runtime: aif.FrameRuntime, log: RunLog) -> Iterator[str]:
    then, now = log.start.executor, type(runtime.executor).__name__
    if then != now:
        yield f"its executor, {then}, and this one is {now}"
    models = {model.name: model for model in getattr(runtime.executor, "models", ())}
    sources = {call.model: call.price_source for call in log.state.booked_calls}
    if models and sources and not models.keys() & sources.keys():
        yield f"its model, {', '.join(sources)}, and this one is {', '.join(models)}"
    for name, source in sources.items():
        model = models.get(name)
        if source not in _GIVEN_PRICES or (not source and model and model.list_price):
            continue
        if ((model and model.price_key) or name) not in runtime.options["prices"]:
            yield f"a price for {name} (it came from: {source or 'the app'})"


def _host_changes(runtime: aif.FrameRuntime, log: RunLog) -> Iterator[str]:
    admission = log.state.admission or records.Admit()
    tools = {t.name: t for t in (*getattr(runtime.executor, "attached_tools", ()), *runtime.tools)}
    for name, traits in admission.tools.items():
        if name not in tools:
            yield f"the tool {name}"
        elif (tools[name].scope, tools[name].read_only) != (traits["scope"], traits["read_only"]):
            yield f"the tool {name} with the scope and read_only that it had"
    decided = (r.content for r in log.records if isinstance(r, records.ToolDecided))
    if runtime.options["facts"] is None and any(call and call.facts for call in decided):
        yield "its app's facts"
    if runtime.options["budget"] is None and admission.has_budget:
        yield "its app's budget"


def _dry_run_faults(runtime: aif.FrameRuntime, log: RunLog) -> Iterator[str]:
    """What no event names, such as a system prompt or a tool's description."""
    for reason in dry_run_resume(runtime, log):
        if reason.code == "REPLAY_DIVERGED":
            yield "the prompts and tools on record, and this executor asks for something else"
        else:
            yield f"what would prevent {reason.code}: {in_cli_terms(reason.message)}"
