"""What a valid policy says, with its defaults filled in."""

from collections.abc import Iterable
from typing import Any

import agentintentframe as aif

from ._output import say_row
from ._wording import counted, dollars

Summary = dict[str, Any]
_LISTS = {
    "required_criteria": "requires",
    "privileged_capabilities": "privileged",
    "banned_tools": "banned",
    "review_required_at": "review at",
}


def require_workable(path: str, policy: aif.OrgPolicy, app: aif.FrameRuntime) -> None:
    """Rules are checked when they meet the tools, and criteria when they meet a frame."""
    frame = aif.RequestFrame.from_dict({"capability": "check", "objective": "Check the policy."})
    tools = app.tools.with_attached(getattr(app.executor, "attached_tools", ()))
    try:
        runtime = aif.FrameRuntime(aif.ScriptedExecutor({}), policy, tools=tools)
    except aif.ConfigError as error:
        raise aif.ConfigError(f"{path}: {error}") from None
    try:
        runtime.preview(frame)
    except aif.ConfigError as error:
        raise aif.ConfigError(f"{path}: required_criteria: {error}") from None


def summary_of(policy: aif.OrgPolicy, app_tools: Iterable[aif.Tool]) -> Summary:
    table = policy.tools
    tools = {
        name: {"action": entry.action, "rules": [rule.id for rule in entry.rules]}
        for name, entry in (table or {}).items()
    }
    return {
        "max_tokens_ceiling": policy.max_tokens_ceiling,
        "max_model_calls": policy.max_model_calls,
        "max_cost_usd": policy.max_cost_usd,
        "max_deadline_seconds": policy.max_deadline_seconds,
        "required_criteria": [criterion.check for criterion in policy.required_criteria],
        "privileged_capabilities": sorted(policy.privileged_capabilities),
        "banned_tools": sorted(policy.banned_tools),
        "review_required_at": sorted(policy.review_required_at),
        "tools": None if table is None else tools,
        "unlisted_tools": [t.name for t in app_tools if table is not None and t.name not in table],
    }


def show_policy(path: str, summary: Summary) -> None:
    cost, seconds = summary["max_cost_usd"], summary["max_deadline_seconds"]
    ceilings = [
        f"{counted(summary['max_tokens_ceiling'], 'output token')} a call",
        counted(summary["max_model_calls"], "model call"),
        "no dollar limit" if cost is None else f"{dollars(cost)} a run",
        "no deadline" if seconds is None else f"{seconds:,g} seconds",
    ]
    say_row("valid", f"{path} is a policy", "green")
    say_row("ceilings", ", ".join(ceilings))
    for key, label in _LISTS.items():
        if summary[key]:
            say_row(label, ", ".join(summary[key]))
    if summary["tools"] is None:
        say_row("tools", "no table, so any tool that a run is granted is allowed")
        return
    lines = [
        f"{name}: {entry['action']}"
        + (f", tightened by {', '.join(entry['rules'])}" if entry["rules"] else "")
        for name, entry in summary["tools"].items()
    ]
    for index, line in enumerate([*lines, "any other tool: deny"]):
        say_row("" if index else "tools", line)
    if unlisted := summary["unlisted_tools"]:
        say_row("unlisted", f"the app has {', '.join(unlisted)}, which would be denied", "yellow")
