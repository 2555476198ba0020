"""`govern`. AutoGen is imported when it is called."""

from functools import partial
from typing import Any

import agentintentframe as aif


def govern(
    obj: Any, frame: aif.RequestFrame, *, answer_from: str | None = None, **options: Any
) -> Any:
    """Wrap an agent or a team so that each call of it is one run of `frame`.

    A call raises `aif.NotFulfilled` if its run is refused or waits for a person.

    Args:
        obj: An agent, a team, or a function that builds one.
        frame: The limits and criteria of every call.
        answer_from: The agent whose last message is checked. The default is whichever spoke last.
        **options: As for `aif.Governor`, such as `policy`, `budget`, `journal` and `mode`.

    Raises:
        ConfigError: `obj` is anything else, or this version of AutoGen is untested.
    """
    from ._seams import require_tested_versions

    require_tested_versions()
    from autogen_agentchat.base import ChatAgent, Team

    from ._governed import GovernedFactory

    governor, wrap = aif.Governor(frame, **options), partial(_stand_in, answer_from)
    if callable(obj) and not isinstance(obj, ChatAgent | Team):
        return GovernedFactory((obj, wrap), governor)
    return wrap(obj, governor)


def _stand_in(answer_from: str | None, runner: Any, governor: aif.Governor) -> Any:
    from autogen_agentchat.base import ChatAgent, Team

    from ._adoption import Survey
    from ._enforced import EnforcedAgent, EnforcedTeam
    from ._governed import Subject
    from ._observed import ObservedAgent, ObservedTeam

    if not isinstance(runner, ChatAgent | Team):
        raise aif.ConfigError(
            "govern takes an AutoGen agent, a team, or a function that returns one, and was given "
            f"a {type(runner).__name__}. For a client alone, use AutoGenExecutor(model_client=)."
        )
    survey = Survey(runner)
    if answer_from and not survey.escape and answer_from not in survey.authors:
        raise aif.ConfigError(
            f"answer_from is {answer_from!r}. Name one of {sorted(survey.authors)}."
        )
    agent, team = (
        (ObservedAgent, ObservedTeam) if governor.observing else (EnforcedAgent, EnforcedTeam)
    )
    kind = team if isinstance(runner, Team) else agent
    return kind(Subject(runner, survey, answer_from), governor)
