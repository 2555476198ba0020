"""What a journal that stores runs elsewhere is written against. Applications need none of it."""

from ._batch.deferred import adefer, defer, take_up
from ._batch.job import MOST_RUNS_WHILE_LIMITED, was_turned_away
from ._errors import TamperedError
from ._gate.pace import Pace
from ._gate.repeats import compared_as
from ._journal.budget import Account, Balance, Fit
from ._journal.codec import decode_content, encode_content, encode_policy, to_text
from ._journal.journal import FAILED
from ._journal.log import JOURNAL_FORMAT, Entry, Heading, RunLog
from ._journal.outcomes import outcome_of
from ._journal.recovery import recover
from ._journal.spending import Charge, reversal_of, unanswered_calls
from ._journal.status import (
    ENDED,
    STATUSES,
    has_ended,
    info_after,
    info_of,
    is_final,
    is_resumable,
    was_cancelled,
)
from ._journal.summary import awaited_in, has_lapsed
from ._lifecycle.runner import budget_entry, recorded_budget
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
    "encode_content",
    "encode_policy",
    "has_ended",
    "has_lapsed",
    "info_after",
    "info_of",
    "is_final",
    "is_resumable",
    "make_private_folder",
    "open_private_file",
    "outcome_of",
    "recorded_budget",
    "recover",
    "reversal_of",
    "take_up",
    "to_text",
    "unanswered_calls",
    "was_cancelled",
    "was_turned_away",
]
