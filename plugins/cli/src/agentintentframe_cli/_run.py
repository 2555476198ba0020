"""`aif run`."""

from typing import Any

import click

import agentintentframe as aif

from ._artifacts import artifact_option, read_artifacts
from ._compatibility import require_same
from ._context import context_option
from ._documents import load_as
from ._errors import Exit
from ._evidence import out_option
from ._journal import journal_option
from ._options import RuntimeOptions, runtime_options, single_option
from ._output import json_option
from ._runtime import build_runtime
from ._session import approve_option, open_session, show_error_option
from ._user_code import user_code


@click.command()
@click.argument("path", metavar="FRAME")
@artifact_option
@runtime_options
@context_option
@journal_option
@single_option(
    "--run-id",
    metavar="ID",
    help="Name the run. The same id and work again continues it, and repeats nothing.",
)
@approve_option
@show_error_option
@out_option
@json_option
def run(
    path: str,
    artifacts: tuple[str, ...],
    options: RuntimeOptions,
    context: dict[str, Any] | None,
    journal_url: str | None,
    run_id: str | None,
    **manner: Any,
) -> Exit:
    """Run the frame in a YAML or JSON file. The checked answer goes to stdout; attempts, checks
    and cost go to stderr. The run is kept in the journal: see aif runs.

    \b
    A small frame.yaml:
      capability: research.summarize
      objective: Summarise the report.
      artifacts: {report: doc}
      criteria: [no_pii, max_tokens: 300]

    \b
    Examples:
      aif run frame.yaml --artifact doc=report.txt
      aif run frame.yaml --artifact doc=report.txt --executor openai --model gpt-4o-mini
      aif run frame.yaml --app desk:runtime --context customer=c-17 --approve
    """
    frame = load_as("frame", path, aif.RequestFrame.from_dict)
    with user_code():
        app = build_runtime(options)
        files = read_artifacts(artifacts, frame)
    ids = dict.fromkeys(artifact.id for artifact in frame.artifacts)

    def go(runtime: aif.FrameRuntime) -> aif.Outcome:
        earlier = runtime.journal.find(run_id) if run_id else None
        if earlier is not None and earlier.records and not earlier.state.is_final:
            require_same(runtime, earlier.run_id)
        return runtime.execute(frame, context=context, run_id=run_id)

    with open_session(app, options, journal_url, create=True) as session:
        return session.run_and_report(
            go, files, [name for name in ids if name not in files], **manner
        )
