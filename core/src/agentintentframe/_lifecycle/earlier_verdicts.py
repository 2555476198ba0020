"""Keep a resumed run on its recorded path when the checks have been revised meanwhile."""

from .._checks.validator import CheckResult, revised_since
from .run import Run


def earlier_rejection(run: Run) -> list[CheckResult]:
    """The criteria's verdicts on this draft, if other rules than today's sent it back for repair.

    The later attempts were built on them. Judged afresh, the draft might pass and strand an
    approved call, or be corrected in other words, so that no recorded reply would fit.
    """
    names = [criterion.name for criterion in run.criteria]
    for judged in reversed(run.log.state.validations):
        if judged.attempt == run.attempt:
            if judged.signal != "retries left" or not revised_since(judged.checks):
                break
            assert judged.content is not None
            assert judged.content.report is not None
            verdicts = [result for result in judged.content.report.results if result.check in names]
            if judged.content.draft == run.draft and [v.check for v in verdicts] == names:
                return verdicts
    return []
