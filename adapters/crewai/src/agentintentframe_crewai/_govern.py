"""`govern`. CrewAI is imported when it is called."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import agentintentframe as aif

from ._loading import load_crewai

if TYPE_CHECKING:
    from crewai import Crew

    from ._governed import GovernedCrew


def govern(crew: Crew, frame: aif.RequestFrame, **options: Any) -> GovernedCrew:
    """Wrap a crew so that each kickoff is one run of `frame`.

    A kickoff raises `aif.NotFulfilled` if its run is refused or waits for a person.

    Args:
        crew: The crew.
        frame: The limits and criteria of every kickoff.
        **options: As for `aif.Governor`, such as `policy`, `budget`, `journal` and `mode`.

    Raises:
        ConfigError: `crew` is not a `Crew`, or this version of CrewAI cannot be governed.
    """
    load_crewai()
    from crewai import Crew

    from ._governed import EnforcedCrew
    from ._observed import ObservedCrew

    if not isinstance(crew, Crew):
        raise aif.ConfigError(
            f"govern takes a crewai.Crew, not a {type(crew).__name__}. Of a @CrewBase class, pass "
            "YourCrew().crew(). For a lone agent, use CrewAIExecutor(agent=)."
        )
    governor = aif.Governor(frame, **options)
    kind = ObservedCrew if governor.observing else EnforcedCrew
    return kind(crew, governor, named=options.get("run_id") is not None)
