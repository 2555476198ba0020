"""`aif resume`."""

from typing import Any

import click

import agentintentframe as aif

from ._artifacts import artifact_option, read_artifacts
from ._compatibility import require_same
from ._errors import Exit, Misuse
from ._evidence import out_option
from ._journal import journal_option
from ._next import resumed_elsewhere
from ._options import RuntimeOptions, runtime_options
from ._output import json_option, note_row
from ._runs import standing_of
from ._runtime import build_runtime
from ._selection import full_id, outermost, require_run
from ._session import approve_option, open_session, show_error_option
from ._user_code import user_code


@click.command()
@click.argument("run", metavar="RUN")
@runtime_options
@artifact_option
@journal_option
@approve_option
@click.option("--new-policy", is_flag=True, help="Go on under a policy that is not the run's.")
@click.option(
    "--force",
    is_flag=True,
    help="Go on with another executor, model, tool or price, though the run may be lost.",
)
@show_error_option
@out_option
@json_option
def resume(
    run: str,
    options: RuntimeOptions,
    artifacts: tuple[str, ...],
    journal_url: str | None,
    new_policy: bool,
    force: bool,
    **manner: Any,
) -> Exit:
    """Go on with a run that is pending, interrupted or stopped by a passing fault, or print the
    outcome of one that has ended. Nothing on record is paid for or done again.

    Give the --app, --policy, --executor, --model and price flags that the run had: with others, it
    is left untouched. Its frame, context and artifacts come from the journal.
    """
    with user_code():
        app = build_runtime(options)
    with open_session(app, options, journal_url, create=False) as session:
        journal = session.base.journal
        log = require_run(journal, full_id(journal, run))
        if (outer := outermost(journal, log.run_id)) != log.run_id:
            raise Misuse(f"That run is nested in another. Use: {session.commands.resume(outer)}")
        if (elsewhere := resumed_elsewhere(log)) and not log.state.is_final:
            raise Misuse(f"{elsewhere} Here it is left as it was.")
        if artifacts and (log.state.artifacts or log.state.is_final):
            raise Misuse("The run's artifacts are on record, and cannot change. Drop --artifact.")
        request = log.state.request
        files = read_artifacts(artifacts, request.frame) if artifacts and request else {}

        def go(runtime: aif.FrameRuntime) -> aif.Outcome:
            if log.state.is_final and (ended := journal.outcome(log.run_id)) is not None:
                return ended
            require_same(runtime, log.run_id, new_policy, force)
            if standing_of(journal, journal.require(log.run_id)).status == "running":
                note_row("waiting", "for the process that has this run to finish, or to expire")
            return runtime.resume(log.run_id)

        return session.run_and_report(go, files, [], **manner)
