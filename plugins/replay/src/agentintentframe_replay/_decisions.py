"""Put a recorded tool call to a policy."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import product
from typing import Any

from agentintentframe import Decision, Identity, OrgPolicy, records
from agentintentframe.auditing import DOUBTS, Rule, in_doubt
from agentintentframe.records import contents

from ._timeline import RecordedRun

_MOST_UNRECORDED = 8  # in one rule; each doubles the cases to try
_INCOMPARABLE = object()

Proposed = records.ToolDecided | records.ToolDeferred


def gate_check_of(record: records.Record) -> str | None:
    """The gate's own check that denied the call before any rule saw it."""
    is_denied = isinstance(record, records.ToolDecided) and record.action == "deny"
    ids = rule_ids_of(record) if is_denied else ()
    return ids[0].removeprefix("gate:") if len(ids) == 1 and ids[0].startswith("gate:") else None


def rule_ids_of(record: records.Record) -> Sequence[str]:
    return record.rule_ids if isinstance(record, records.ToolDecided) else ()


def proposal_of(record: Proposed) -> contents.Proposal:
    assert record.content is not None
    return record.content


def decide(run: RecordedRun, record: Proposed, policy: OrgPolicy, identity: Identity) -> Decision:
    call = proposal_of(record)
    decision = policy.decide(
        call.name,
        call.rule_args,
        _revived(call.facts),
        identity=identity,
        context=run.context,
        earlier=run.history.tally,
    )
    return _with_doubts(decision, record)


def _with_doubts(decision: Decision, record: Proposed) -> Decision:
    """The gate's own reasons to ask rest on other runs and on the tool, so they are as recorded."""
    ids = () if gate_check_of(record) else rule_ids_of(record)
    doubts = {name: "" for name in ids if name in DOUBTS}
    return in_doubt(decision, doubts) if doubts else decision


def least_decision(
    run: RecordedRun, record: Proposed, policy: OrgPolicy, identity: Identity
) -> tuple[Decision, list[str]]:
    """The decision without the rules that hinge on facts never recorded, and those facts.

    Rules only tighten, so whatever the facts were, the real decision is at least this strict.
    """
    decision, call = decide(run, record, policy, identity), proposal_of(record)
    name, args = decision.tool, call.rule_args
    entry = policy.entry_for(name)
    if entry is None or not entry.reads_facts or policy.bans(name):
        return decision, []
    facts = _revived(call.facts) or {}
    old = None if gate_check_of(record) else run.policy.entry_for(name)
    sought = {field for rule in (old.rules if old else ()) for field in rule.compiled[1]}
    count = partial(run.history.tally.total, name, args)
    scope = (args, facts, identity, run.context, count)
    settled, wanted = [], []
    for rule in entry.rules:
        fields = sorted({f for f in rule.compiled[1] if f not in sought and _lacks(facts, f)})
        if fields and _hinges(rule, scope, fields):
            wanted += fields
        else:
            settled.append(rule)
    if wanted:
        rest = entry.model_construct(action=entry.action, rules=tuple(settled))
        decision = _with_doubts(rest.decide(name, scope), record)
    return decision, sorted(set(wanted))


def _lacks(facts: Any, field: str) -> bool:
    root, *path = field.split(".")
    for key in path if root == "facts" else ():
        if not isinstance(facts, Mapping):
            break
        if key not in facts:
            return True
        facts = facts[key]
    return False


def _hinges(rule: Rule, scope: tuple[Any, ...], fields: list[str]) -> bool:
    """A comparison with an absent fact is unknown already, but `missing` must see both cases."""
    if len(fields) > _MOST_UNRECORDED:
        return True
    args, facts, *rest = scope
    verdicts = {rule.compiled[0]((args, case, *rest)) for case in _cases(facts, fields)}
    return verdicts not in ({True}, {False})


def _cases(facts: Any, fields: list[str]) -> Iterator[Any]:
    for chosen in product((False, True), repeat=len(fields)):
        case = facts
        for field, present in zip(fields, chosen, strict=True):
            case = _with(case, field.split(".")[1:]) if present else case
        yield case


def _with(facts: Any, path: list[str]) -> Any:
    if not path:
        return _INCOMPARABLE
    members = facts if isinstance(facts, Mapping) else {}
    return {**members, path[0]: _with(members.get(path[0]), path[1:])}


def _revived(value: Any) -> Any:
    """A stored journal keeps only a description of an object that no rule could compare."""
    if isinstance(value, dict):
        return _INCOMPARABLE if "$object" in value else {k: _revived(v) for k, v in value.items()}
    return list(map(_revived, value)) if isinstance(value, list) else value
