"""`aif check`."""

from contextlib import ExitStack, suppress
from typing import Any

import click

import agentintentframe as aif

from ._artifacts import artifact_option, read_artifacts
from ._cases import cases_of
from ._check_frame import forecast_of, show_forecast
from ._check_policy import require_workable, show_policy, summary_of
from ._context import context_option
from ._documents import kind_of
from ._errors import Exit, Misuse
from ._journal import NoJournal, journal_option, open_journal
from ._options import RuntimeOptions, runtime_options
from ._output import json_option, print_json, say_row
from ._runtime import build_runtime, describe_executor, stand_in_keys
from ._user_code import user_code
from ._wording import counted


@click.command()
@click.argument("path", metavar="FILE")
@artifact_option
@runtime_options
@context_option
@journal_option
# Accepted so that "run" can be changed to "check" in any command line.
@click.option("--approve", is_flag=True, hidden=True)
@click.option("--show-error", is_flag=True, hidden=True, expose_value=False)
@click.option("--run-id", hidden=True, expose_value=False)
@click.option("--out", hidden=True, expose_value=False)
@json_option
def check(
    path: str,
    artifacts: tuple[str, ...],
    options: RuntimeOptions,
    context: dict[str, Any] | None,
    journal_url: str | None,
    approve: bool,
    as_json: bool,
) -> Exit:
    """Is this frame or policy valid? For a frame: would it be admitted, what could it cost, and
    what prompt would be sent? Nothing is spent, and no API key is needed.

    The exit status is 2 if the file is invalid, and 1 if the frame would be refused.
    """
    kind, document = aif.load_document(path, _interpret)
    if kind != "frame" and (artifacts or context or options != RuntimeOptions(app=options.app)):
        raise Misuse(f"{path} is a {kind}, and these flags are for a frame. Leave them out.")
    with user_code(), stand_in_keys(), ExitStack() as stack:
        runtime = build_runtime(options)
        if kind == "frame":
            runtime = runtime.replace(approver=None) if approve else runtime
            if runtime.options["budget"] is not None:  # the journal knows what is left of it
                with suppress(NoJournal):
                    journal = stack.enter_context(open_journal(journal_url, runtime))
                    runtime = runtime.replace(journal=journal)
            facts = forecast_of(runtime, document, read_artifacts(artifacts, document))
            facts["executor"] = describe_executor(runtime.executor, options.executor)
        elif kind == "policy":
            require_workable(path, document, runtime)
            facts = summary_of(document, runtime.tools)
        else:
            document = aif.load_prices(path) if kind == "price file" else document
            facts = {"entries": len(document)}
    if as_json:
        print_json({"kind": kind, "valid": True, **facts})
    elif kind == "frame":
        show_forecast(path, facts)
    elif kind == "policy":
        show_policy(path, facts)
    else:
        say_row("valid", f"{path} is a {kind}, with {counted(facts['entries'], 'row')}", "green")
    return Exit.REFUSED if facts.get("reasons") else Exit.OK


def _interpret(data: Any) -> tuple[str, Any]:
    kind = kind_of(data)
    if kind == "frame":
        return kind, aif.RequestFrame.from_dict(data)
    if kind == "policy" or (isinstance(data, dict) and list(data) == ["version"]):
        return "policy", aif.OrgPolicy.from_dict(data)
    if kind is not None:
        return kind, cases_of(data) if kind == "table of cases" else None
    raise aif.ConfigError(
        f"It is {'empty' if data is None else 'not clearly a frame or a policy'}. A frame has "
        "the keys capability and objective; a policy has keys such as tools or max_cost_usd. "
        "For a pipeline's config, use aif pipeline --dry-run."
    )
