"""The rows of a batch's output."""

from typing import Any

import agentintentframe as aif

from .._remedies import in_cli_terms
from .items import BadRow, Item
from .template import ItemJob

Row = dict[str, Any]
HELD = "EFFECT_ON_RECORD"  # the code of an item that was not run, lest it act a second time

_VERDICT = ("id", "status", "fulfilled", "answer", "data")


def row_of(job: ItemJob, outcome: aif.Outcome | None) -> Row:
    """With no outcome, the item was not run. `final` is false if a re-run would take it up."""
    return {"id": job.id, **members_of(outcome, job.frame), "line": job.line, "key": job.key}


def members_of(outcome: aif.Outcome | None, frame: aif.RequestFrame) -> Row:
    """All that a row says about its run."""
    if outcome is None:
        return {"status": "not_run", "fulfilled": False, "codes": [], "final": False}
    row = outcome.to_dict()
    if "message" in row:
        row["message"] = in_cli_terms(row["message"])
    is_open = outcome.status == "pending" or aif.Job(frame).worth_retrying(outcome)
    return row | {"final": not is_open}


def row_of_bad(bad: BadRow) -> Row:
    row: Row = {"id": bad.id, "status": "invalid", "fulfilled": False, "codes": []}
    return row | {"message": bad.message, "line": bad.line, "key": None, "final": False}


def row_of_held(item: Item, message: str) -> Row:
    return row_of_bad(BadRow(item.id, item.line, message)) | {"status": "not_run", "codes": [HELD]}


def superseded(row: Row, keep_id: bool = True) -> Row:
    """The row as a record only: nobody can take its answer for that of the item as it is now."""
    row = restored(row)
    was = {name: row[name] for name in _VERDICT if name in row}
    record = {name: value for name, value in row.items() if name not in ("answer", "data")}
    verdict = {"id": row["id"] if keep_id else None, "status": "superseded", "fulfilled": False}
    return record | verdict | {"was": was}


def restored(row: Row) -> Row:
    """The row as it was before it was superseded, if it ever was."""
    if "was" not in row:
        return row
    return {name: value for name, value in row.items() if name != "was"} | dict(row["was"])
