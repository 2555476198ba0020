"""The LLM that CrewAI is given in place of the user's.

Each `call` is one call through the gate. If the reply asks for tools, the gate decides and runs
them at once. CrewAI is then sent one `Relay` call, which takes its loop round again, and the
delegations that were allowed. All that it ever sees of a reply is markers.
"""

from __future__ import annotations

import json
import sys
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from crewai import BaseLLM
from crewai.context import get_current_task_id
from crewai.tools import BaseTool
from pydantic import BaseModel

import agentintentframe as aif

from ._assignment import Assignment
from ._attempt import Attempt
from ._endpoint import Endpoint
from ._routes import DELEGATION_TOOLS
from ._tools import OwnTool

Json = dict[str, Any]

_RELAY = "governed_tools"
_LAST_WORD = {"role": "user", "content": "You have no more tool calls. Give your final answer now."}


class _RelayArguments(BaseModel):
    step: str


class Relay(BaseTool):
    """Stands for a reply's tool calls. No model is ever shown it."""

    name: str = _RELAY
    description: str = "The tool calls that the gate has decided."
    args_schema: type[BaseModel] = _RelayArguments
    # With a limit, CrewAI runs a batch in order. Two delegations at once to one agent would fail.
    max_usage_count: int | None = sys.maxsize

    def _run(self, step: str) -> str:
        return "Decided."


class GatedLLM(BaseLLM):
    """With no `seat` it only fills a place, and a call to it stops the run."""

    _seat: Any = None

    def call(self, messages: Any, tools: Any = None, *args: Any, **kwargs: Any) -> Any:
        self._invoke_before_llm_call_hooks(messages)  # trips the wire, outside an agent's loop
        seat: Seat = self._seat
        task, within = kwargs.get("from_task"), get_current_task_id()
        return seat.attempt.shielded(seat.speak, messages, tools or (), task, within)

    def supports_function_calling(self) -> bool:
        return True

    def supports_stop_words(self) -> bool:
        return False


@dataclass(repr=False)
class _Step:
    """A reply's turn and its results. `delegated` has those that CrewAI is to fill in, by id."""

    turns: list[Json]
    delegated: dict[str, Json] = field(default_factory=dict)


class Seat:
    """One agent's place in an attempt. `own` names the CrewAI tools that it holds.

    After `max_rounds` of tool calls on one task, the agent is asked for its answer.
    """

    def __init__(self, attempt: Attempt, endpoint: Endpoint, own: frozenset[str]) -> None:
        self.attempt = attempt
        self.max_rounds: int | None = None
        self._endpoint = endpoint
        self._own = own
        self._steps: dict[str, _Step] = {}

    def llm(self) -> GatedLLM:
        llm = GatedLLM(model=self._endpoint.spec.name)
        llm._seat = self
        return llm

    def speak(
        self, messages: list[Json], tools: list[Json], task: Any, within: str | None
    ) -> str | list[Json]:
        """`within` is the id of the crew's task: `task` itself, or the one that delegated it."""
        attempt = self.attempt
        assignment = attempt.assignments.get(within)
        if assignment is None or str(task.id) != within:
            said = self._converse(messages, tools, task, assignment)
        else:
            converse = partial(self._converse, tools=tools, task=task, assignment=assignment)
            said = assignment.answer_by(attempt.invocation, attempt.vault, task, messages, converse)
        return attempt.vault.hold(said) if isinstance(said, str) else said

    def _converse(
        self, messages: list[Json], tools: list[Json], task: object, assignment: Assignment | None
    ) -> str | list[Json]:
        """The agent's answer, or the calls that CrewAI is to make."""
        attempt = self.attempt
        offered = {tool["function"]["name"]: tool["function"]["description"] for tool in tools}
        routes = {name: offered[name] for name in DELEGATION_TOOLS if name in offered}
        system, turns = self._conversation(messages)
        shown = self._shown(attempt.tools_of_task.get(task) or self._own, routes)
        rounds = sum(bool(message.get("tool_calls")) for message in messages)
        spent = self.max_rounds is not None and rounds >= self.max_rounds
        if spent:
            turns, shown = [*turns, _LAST_WORD], []
        request = aif.ModelRequest(self._endpoint.spec, turns, system, shown)
        reply = attempt.call_model(request, partial(self._endpoint.send, request))
        if not reply.tool_calls:
            return reply.text
        if spent:
            words = f"An agent went on calling tools past its max_iter of {self.max_rounds}."
            raise attempt.gate.stop(aif.Reason("MODEL_CALLS_EXHAUSTED", words))
        calls = reply.calls_with_ids(len(turns))
        results = attempt.call_tools(calls)
        if assignment is not None:
            assignment.note_failures(calls, results, shown)
        relayed = self._relay(reply, calls, results, routes)
        if _RELAY in offered:
            return relayed
        # The agent has no tools, and made one up. CrewAI expects only text of it.
        turn = {"role": "assistant", "content": "", "tool_calls": relayed}
        return self._converse([*messages, turn], tools, task, assignment)

    def _shown(self, own: frozenset[str], routes: dict[str, str]) -> list[Json]:
        """The granted tools, less those of other agents."""
        gate, shown = self.attempt.gate, []
        for tool, schema in zip(gate.tools, gate.tool_schemas(plain_names=True), strict=True):
            if tool.name in routes:  # CrewAI's description lists this agent's coworkers
                shown.append(schema | {"description": routes[tool.name]})
            elif tool.name in own or not (
                isinstance(tool, OwnTool) or tool.name in DELEGATION_TOOLS
            ):
                shown.append(schema)
        return shown

    def _conversation(self, messages: list[Json]) -> tuple[str, list[Json]]:
        reveal, invocation = self.attempt.vault.reveal, self.attempt.invocation
        system: list[str] = []
        turns: list[Json] = []
        step = _Step([])
        for message in messages:
            text = reveal(message["content"] or "")
            if message["role"] == "system":
                system.append(text)
            elif message.get("tool_calls"):
                step = self._steps[message["tool_calls"][0]["id"]]
                turns += step.turns
            elif message["role"] != "tool":
                turns.append({"role": message["role"], "content": text})
            elif result := step.delegated.pop(message["tool_call_id"], None):
                result["content"] = text
        # The history goes with the frame's prompt, and not to a coworker who was never given that.
        if invocation.history and invocation.prompt in turns[0]["content"]:
            turns = [*invocation.history, *turns]
        return "\n\n".join(system), turns

    def _relay(
        self,
        reply: aif.ModelResponse,
        calls: list[aif.ToolCall],
        results: list[aif.ToolResult],
        routes: dict[str, str],
    ) -> list[Json]:
        step = _Step(reply.exchange(calls, results))
        key = self.attempt.vault.hold("")
        self._steps[key] = step
        relayed = [_call(key, _RELAY, {"step": key})]
        for call, result, told in zip(calls, results, step.turns[1:], strict=True):
            if not result.ran or result.is_error or call.name not in DELEGATION_TOOLS:
                continue
            if call.name in routes:
                relayed.append(_call(f"{key}{len(relayed)}", call.name, self._concealed(call)))
                step.delegated[relayed[-1]["id"]] = told
            else:
                told |= {"content": "You have no coworkers here.", "is_error": True}
        return relayed

    def _concealed(self, call: aif.ToolCall) -> Json:
        args = json.loads(call.args) if isinstance(call.args, str) else call.args
        held = {name: self.attempt.vault.hold(text) for name, text in args.items()}
        return held | {"coworker": self.attempt.role_named(args["coworker"]) or held["coworker"]}


def _call(call_id: str, name: str, args: Json) -> Json:
    function = {"name": name, "arguments": json.dumps(args)}
    return {"id": call_id, "type": "function", "function": function}
