"""Write the parts of the docs that come from the code. Run it with `nox -s docs`."""

import inspect
import json
import re
from pathlib import Path

import agentintentframe as aif
from agentintentframe._codes import CODES
from agentintentframe._journal.records import KINDS
from agentintentframe_pipeline import TRANSITIONS as PIPELINE_TRANSITIONS
from agentintentframe_pipeline import PipelineResult, RunTrace

DOCS = Path(__file__).parent
README = DOCS.parent / "README.md"
# Each heading of the API page, and the packages whose public names go under it.
API_GROUPS = {
    "[Frames](frames.md)": "_frames _documents",
    "[The runtime](runtime.md)": "_runtime _lifecycle _executors _batch _codes",
    "[Checks](checks.md)": "_checks _tokens agentintentframe_checks",
    "[Tools](tools.md) and [policy](policy.md)": "_tools _policy",
    "[Records](journal.md), [budgets](budgets.md) and [replay](replay.md)": (
        "_journal agentintentframe_replay"
    ),
    "Reports on [events](runtime.md) and [prompts](frames.md)": "agentintentframe_reports",
    "[Models and plugins](plugins.md)": "_models _gate _plugins agentintentframe_sdk",
    "[Governing existing code](govern.md)": "_govern",
    "Errors": "_errors",
}
# What has no docstring of its own.
VALUES = {
    "ASSESSMENT_SUFFIX": ("_checks", "The words that ask a model to rate its answer."),
    "DEFAULT_PROFILES": ("_policy", "The dispatch profile of each intent."),
    "METRICS": (
        "agentintentframe_reports",
        "The names of the totals that `InMemoryTelemetry` keeps.",
    ),
    "Outcome": ("_journal", "A `ResultFrame`, a `RefusalFrame` or a `PendingFrame`."),
    "TRANSITIONS": ("_lifecycle", "For each stage, the stage that follows each signal."),
    "hookimpl": ("_plugins", "Marks a plugin's implementation of a hook."),
}
STACKS = {
    "CrewAI": "crewai",
    "LangGraph": "langgraph",
    "AutoGen": "autogen-agentchat",
    "OpenAI": "openai",
    "Anthropic": "anthropic",
}


def codes():
    rows = [
        f"| `{name}` | {f'`{stage}`' if stage else 'pending'} | {meaning} |"
        for name, (stage, _, meaning) in CODES.items()
    ]
    return "\n".join(["| Code | `refused_at` | Meaning |", "|---|---|---|", *rows])


def home_of(value):
    """Its part of the core, or the package of the plugin that provides it."""
    return value.__module__.removeprefix("agentintentframe.").partition(".")[0]


def api():
    group_of = {module: title for title, names in API_GROUPS.items() for module in names.split()}
    rows = {title: [f"## {title}", "", "| Name | Purpose |", "|---|---|"] for title in API_GROUPS}
    for name in sorted(aif.__all__, key=str.lower):
        value = getattr(aif, name)
        module, about = VALUES.get(name) or (home_of(value), value.__doc__)
        if inspect.isfunction(value):
            name += f"({', '.join(inspect.signature(value).parameters)})"
        rows[group_of[module]].append(f"| `{name}` | {first_sentence(about)} |")
    return "\n\n".join("\n".join(lines) for lines in rows.values())


def stacks():
    """The matrix, with each stack's forms added up."""
    matrix = json.loads((DOCS / "matrix.json").read_text("utf-8"))["rows"]
    lines = ["| Stack | Versions | Forms | Cases passed |", "|---|---|---|---|"]
    for stack, package in STACKS.items():
        rows = [row for row in matrix if row["environment"].startswith(stack.lower())]
        versions = " and ".join(dict.fromkeys(row["versions"][package] for row in rows))
        passed, cases = (sum(row[count] for row in rows) for count in ("passed", "cases"))
        forms = len({row["form"] for row in rows})
        lines.append(f"| {stack} | {versions} | {forms} | {passed:,} of {cases:,} |")
    return "\n".join(lines)


def events():
    rows = [
        f"| `{kind}` | `{record.__name__}` | {first_sentence(record.__doc__)} |"
        for kind, record in KINDS.items()
    ]
    return "\n".join(["| `kind` | Type | Meaning |", "|---|---|---|", *rows])


def first_sentence(text):
    return re.split(r"(?<=[.?]) ", " ".join(text.split()))[0]


def diagram(transitions):
    edges = [
        f"    {stage} -- {signal} --> {following}"
        for stage, exits in transitions.items()
        for signal, following in exits.items()
    ]
    return "\n".join(["```mermaid", "flowchart TD", *edges, "```"])


def schema_of(model):
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return json.dumps(dialect | model.model_json_schema(mode="serialization"), indent=2) + "\n"


def with_part(page, name, text):
    marked = re.compile(rf"(<!-- generated: {name} -->\n).*?(<!-- end -->)", re.DOTALL)
    return marked.sub(lambda found: f"{found[1]}{text}\n{found[2]}", page.read_text("utf-8"))


def generated():
    """What each file should hold."""
    lifecycle, states = diagram(aif.TRANSITIONS), diagram(PIPELINE_TRANSITIONS)
    return {
        DOCS / "frame.schema.json": json.dumps(aif.RequestFrame.json_schema(), indent=2) + "\n",
        DOCS / "specification.md": with_part(DOCS / "specification.md", "codes", codes()),
        DOCS / "api.md": with_part(DOCS / "api.md", "api", api()),
        README: with_part(README, "stacks", stacks()),
        DOCS / "architecture.md": with_part(DOCS / "architecture.md", "lifecycle", lifecycle),
        DOCS / "events.md": with_part(DOCS / "events.md", "events", events()),
        DOCS / "pipeline.md": with_part(DOCS / "pipeline.md", "states", states),
        DOCS / "run_trace.schema.json": schema_of(RunTrace),
        DOCS / "final_result.schema.json": schema_of(PipelineResult),
    }


if __name__ == "__main__":
    for path, content in generated().items():
        path.write_text(content, "utf-8")
