"""The executor. CrewAI is imported when one is made."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

import agentintentframe as aif

from ._loading import load_crewai
from ._routes import delegation_tools
from ._runner import Runner

if TYPE_CHECKING:
    from crewai import Agent, Crew, Task


class CrewAIExecutor(Runner):
    """Run frames on one CrewAI `agent`, or on the crew that `crew_factory` builds round a task.

    The factory is called for each attempt. Its task has a stand-in agent, whose place the crew's
    last agent takes, or the manager in a hierarchical crew. A frame must request
    `DELEGATION_TOOLS` for agents to delegate. Only copies of the user's objects are run. What would
    escape the gate is refused as `UNENFORCEABLE`. Raises `ConfigError` for bad arguments, and on a
    version of CrewAI that cannot be governed.
    """

    def __init__(
        self,
        agent: Agent | None = None,
        *,
        crew_factory: Callable[[Task], Crew] | None = None,
        expect_assessment: bool | None = None,
    ) -> None:
        if (agent is None) == (crew_factory is None):
            raise aif.ConfigError("CrewAIExecutor takes agent= or crew_factory=, and not both.")
        load_crewai()
        from ._kickoff import run_crew

        self.expect_assessment = expect_assessment
        self.models: Sequence[aif.ModelSpec] = ()
        self.attached_tools: Sequence[aif.Tool] = ()
        self._agent = agent
        self._objections: list[str] = []
        if agent is not None:
            self._take(agent)
        elif callable(crew_factory):
            self.attached_tools = delegation_tools()
            self._work = partial(run_crew, factory=crew_factory)
        else:
            raise aif.ConfigError(
                "crew_factory must be a function, such as "
                "lambda task: Crew(agents=[writer], tasks=[task])."
            )

    def admit(self, frame: aif.RequestFrame) -> Iterator[aif.Reason]:
        """Yield a reason for each thing that would keep the gate from enforcing this frame."""
        from ._escapes import escapes_of_agent, escapes_of_hooks

        uses_tools = bool(frame.limits.tools)
        objections = [*self._objections, *escapes_of_hooks(uses_tools)]
        if self._agent is not None:
            objections += escapes_of_agent(self._agent, uses_tools)
        return (aif.Reason("UNENFORCEABLE", words) for words in objections)

    def _take(self, agent: Agent) -> None:
        from crewai import Agent

        from ._endpoint import Endpoint
        from ._escapes import Ungovernable
        from ._kickoff import run_agent
        from ._tools import Toolbox

        if not isinstance(agent, Agent):
            raise aif.ConfigError(
                f"agent must be a crewai.Agent, not a {type(agent).__name__}. "
                "For a crew, pass crew_factory=."
            )
        toolbox = Toolbox()
        try:
            own, endpoint = toolbox.add(agent.tools), Endpoint(agent.llm)
        except Ungovernable as error:
            self._objections.append(str(error))
        except aif.ExecutorError as error:
            raise aif.ConfigError(error.reason) from None
        else:
            self.models = (endpoint.spec,)
            self._work = partial(run_agent, agent=agent, endpoint=endpoint, own=own)
        self.attached_tools = list(toolbox.tools.values())
