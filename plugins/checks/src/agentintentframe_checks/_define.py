"""Make a built-in check of a function."""

from collections.abc import Callable
from typing import Any

from agentintentframe import Check, CheckContext, CheckOutcome

Args = dict[str, Any]
PASSED = CheckOutcome(True)


def check(
    describe: Callable[[Args], str], params: Args, **traits: Any
) -> Callable[[Callable[[Args, CheckContext], CheckOutcome]], Check]:
    """`traits` are `Check`'s. Raise a check's `revision` whenever its rules change."""
    return lambda evaluate: Check(evaluate, describe, params, pure=True, **traits)
