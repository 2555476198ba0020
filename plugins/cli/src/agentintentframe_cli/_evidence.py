"""`--out DIR`: a run's evidence, written by the class that a plugin offers for it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

import agentintentframe as aif

from ._errors import Misuse
from ._journal import signing_key
from ._options import single_option
from ._output import note_row
from ._suggestions import to_install

out_option = single_option(
    "--out",
    metavar="DIR",
    help="A new folder for the run's evidence, which aif replay and aif accept can check.",
)


@contextmanager
def evidence_in(out: str | None, journal: aif.Journal) -> Iterator[Callable[[str], None]]:
    """Claim the folder before anything is spent, and give what writes a run into it."""
    if out is None:
        yield lambda run_id: None
        return
    from importlib.metadata import entry_points

    offered = entry_points(group="agentintentframe_cli_evidence")
    if "folder" not in offered.names:
        raise Misuse(f"--out needs the pipeline plugin. {to_install('pipeline')}")
    with offered["folder"].load()(out, signing_key()) as folder:

        def write(run_id: str) -> None:
            try:
                folder.write_run(journal, run_id)
            except aif.RunStateError as error:
                raise Misuse(f"{error} Drop --out.") from None
            except OSError as error:
                words = (
                    f"The evidence of run {run_id} cannot be written: {error.strerror or error}."
                )
                raise click.ClickException(words) from None
            note_row("evidence", out)

        yield write
