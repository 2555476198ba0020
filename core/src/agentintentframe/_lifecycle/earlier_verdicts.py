"""Keep a resumed run on its recorded path when the checks have been revised meanwhile."""

from .._checks.validator import CheckResult, revised_since
from .run import Run


def earlier_rejection(run: Run) -> list[CheckResult]:
    """The criteria's verdicts on this draft, if other rules than today's sent it back for repair.

    The later attempts were built on them. Judged afresh, the draft might pass and strand an
    approved call, or be corrected in other words, so that no recorded reply would fit.
    """
    names = [criterion.name for criterion in run.criteria]
    for _, kind, data, content in reversed(run.log.entries):
        if kind == "validate" and data["attempt"] == run.attempt:
            if data["signal"] != "retries left" or not revised_since(data["checks"]):
                break
            assert content is not None
            verdicts = [result for result in content["report"].results if result.check in names]
            if content["draft"] == run.draft and [v.check for v in verdicts] == names:
                return verdicts
    return []
