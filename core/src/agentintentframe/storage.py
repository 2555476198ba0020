"""What a journal that stores runs elsewhere is written against. Applications need none of it."""

from ._batch.deferred import adefer, defer, take_up
from ._batch.job import MOST_RUNS_WHILE_LIMITED, was_turned_away
from ._errors import TamperedError
from ._gate.pace import Pace
from ._gate.repeats import compared_as
from ._journal.account import Account, Balance, Fit
from ._journal.codec import decode_content, encode_content, encode_policy, to_text
from ._journal.entries import Entry, entry_of, record_of
from ._journal.log import FAILED, JOURNAL_FORMAT, Heading, RunLog
from ._journal.outcomes import outcome_of
from ._journal.records import BudgetLimit
from ._journal.recovery import recover
from ._journal.spending import Charge, reversal_of
from ._journal.state import ENDED, STATUSES
from ._journal.status import info_after, info_after_records, info_of
from ._journal.summary import awaited_in, effects_in, has_lapsed
from ._lifecycle.runner import budget_entry
from ._private_files import make_private_folder, open_private_file

__all__ = [
    "ENDED",
    "FAILED",
    "JOURNAL_FORMAT",
    "MOST_RUNS_WHILE_LIMITED",
    "STATUSES",
    "Account",
    "Balance",
    "Charge",
    "Entry",
    "Fit",
    "Heading",
    "Pace",
    "RunLog",
    "TamperedError",
    "adefer",
    "awaited_in",
    "budget_entry",
    "compared_as",
    "decode_content",
    "defer",
    "effects_in",
    "encode_content",
    "encode_policy",
    "entry_of",
    "has_ended",
    "has_lapsed",
    "info_after",
    "info_after_records",
    "info_of",
    "make_private_folder",
    "open_private_file",
    "outcome_of",
    "record_of",
    "recorded_budget",
    "recover",
    "reversal_of",
    "take_up",
    "to_text",
    "was_turned_away",
]


def has_ended(log: RunLog) -> bool:
    """Whether the run is fulfilled, refused or observed."""
    return log.state.has_ended


def recorded_budget(log: RunLog) -> BudgetLimit | None:
    """The budget that the run is on, in the form that `budget_entry` gives."""
    return log.state.budget
