"""A runtime's tools, for a model that is somewhere else."""

from __future__ import annotations

import inspect
import json
import logging
import math
import os
from collections.abc import Callable, Mapping
from typing import Any

import agentintentframe as aif

from ._calls import Call
from ._executor import McpCallExecutor, call_inputs, frame_for
from ._replies import reply_to
from ._results import reply
from ._session import Busy, Objection, Session
from ._totals import Totals

_log = logging.getLogger(__package__)


class Gateway:
    """Answers MCP calls to a runtime's tools, each as a run. The runtime's executor is not used.

    Calls under one `session`, `capability`, `identity` and `context` share their repeats, keys and
    `run.` totals for `window_seconds`, through the journal. `tools` are those that a client is
    shown, and `hidden` says why each other one is not. Raises `aif.ConfigError`.
    """

    def __init__(
        self,
        runtime: aif.FrameRuntime,
        *,
        capability: str = "mcp",
        identity: aif.Identity | None = None,
        context: Mapping[str, Any] | None = None,
        session: str = "",
        window_seconds: float = 86_400,
    ) -> None:
        if runtime.options.get("mode", "enforce") != "enforce":
            raise aif.ConfigError("A gateway enforces its policy. Give it a runtime in that mode.")
        if not 0 < window_seconds < math.inf:
            raise aif.ConfigError(
                f"The window is a positive number of seconds, not {window_seconds}."
            )
        self._identity = identity or runtime.policy.default_identity
        self._context = _as_json(context or {})
        self._totals = totals = Totals(runtime.policy)
        self._executor = McpCallExecutor()
        facts = runtime.options["facts"]
        self._runtime = runtime = runtime.replace(
            executor=self._executor,
            policy=totals.policy,
            facts=_with_totals(facts, totals) if totals.tools else facts,
        )
        self._session = Session(
            runtime, totals, session, capability, self._identity, self._context, window_seconds
        )
        self._ungranted = frame_for(capability, [])
        self._frames = {tool.name: frame_for(capability, [tool.name]) for tool in runtime.tools}
        self.hidden = {tool.name: why for tool in runtime.tools if (why := self._obstacle(tool))}
        self._served = {tool.name: tool for tool in runtime.tools if tool.name not in self.hidden}
        self.tools = list(self._served.values())

    def list_tools(self) -> dict[str, Any]:
        """Return the tools that a client is shown, as an MCP `tools/list` result."""
        hints = ({"readOnlyHint": self._only_reads(tool)} for tool in self.tools)
        pairs = zip(self.tools, hints, strict=True)
        return {"tools": [tool.mcp_schema() | {"annotations": hint} for tool, hint in pairs]}

    def call_tool(self, name: str, arguments: dict[str, Any]) -> dict[str, Any]:
        """Run one call through the gate, and return an MCP `tools/call` result.

        It blocks. It never raises, since an exception's text could hold a key.
        """
        try:
            inputs, tool = call_inputs(name, arguments), self._served.get(name)
            if tool is None:
                return self._reply(self._execute(self._ungranted, inputs))
            if not self._is_remembered(tool):
                return self._reply(self._execute(self._frames[name], inputs))
            with self._session.turn():
                return self._in_turn(
                    Call.of(tool, inputs["arguments"], self._runtime.policy), inputs
                )
        except Busy:
            return reply("denied", "Not run: an earlier call is still under way. Try again later.")
        except Exception as error:
            kind = type(error).__name__
            _log.error("A call failed: %s", error if isinstance(error, aif.JournalError) else kind)
            words = f"The server failed with {kind}. Make exactly the same call again later."
            return reply("stopped", words)

    def _in_turn(self, call: Call, inputs: dict[str, Any]) -> dict[str, Any]:
        own = self._session.unfinished(call)
        if objection := self._session.objection_to(call, own):
            return self._decline(objection, inputs)
        if own is not None:
            outcome = self._runtime.resume(own.run_id)
        else:
            if self._session.may_mean_again(call):
                inputs = inputs | {"made_before": True}
            outcome = self._execute(self._frames[call.tool.name], inputs, self._session.trace_id)
        answer = self._reply(outcome)
        self._session.read(outcome.run_id)
        return answer

    def _decline(self, objection: Objection, inputs: dict[str, Any]) -> dict[str, Any]:
        rule, earlier, words = objection
        said = {"rule": f"session:{rule}", "run": earlier, "answer": words}
        outcome = self._execute(self._ungranted, inputs | said)
        return reply("repeat" if rule == "repeat" else "denied", words, run_id=outcome.run_id)

    def _execute(
        self, template: aif.RequestFrame, inputs: dict[str, Any], trace_id: str | None = None
    ) -> aif.Outcome:
        members = {"inputs": inputs, "trace_id": trace_id or os.urandom(16).hex()}
        frame = template.model_copy(update=members)
        return self._runtime.execute(frame, identity=self._identity, context=self._context)

    def _reply(self, outcome: aif.Outcome) -> dict[str, Any]:
        result = self._executor.results.pop(outcome.run_id, None)
        return reply_to(outcome, result, checked=bool(self._runtime.policy.required_criteria))

    def _only_reads(self, tool: aif.Tool) -> bool:
        entry = self._runtime.policy.entry_for(tool.name)
        return tool.read_only or (entry is not None and entry.read_only)

    def _is_remembered(self, tool: aif.Tool) -> bool:
        """Whether one call to it can bear on another. The rest run side by side."""
        entry = self._runtime.policy.entry_for(tool.name)
        asks = entry is not None and entry.can_ask
        return asks or tool.name in self._totals.tools or not self._only_reads(tool)

    def _obstacle(self, tool: aif.Tool) -> str | None:
        """Why no call to it could ever be allowed."""
        policy = self._runtime.policy
        entry = policy.entry_for(tool.name)
        if entry is None and policy.tools is not None:
            return "It is not in the policy's tools table."
        if entry is not None and entry.action == "deny":
            return "The policy denies every call to it."
        preview = self._runtime.preview(self._frames[tool.name])
        if not preview.admitted:
            return " ".join(reason.message for reason in preview.reasons)
        if tool.name not in preview.tools:
            return "The dispatch profile for requests does not permit it."
        if tool.scope and tool.scope not in self._identity.scopes:
            return f"{self._identity.name} lacks the scope {tool.scope}."
        return None


def _as_json(context: Mapping[str, Any]) -> dict[str, Any]:
    try:
        return dict(json.loads(json.dumps(dict(context), allow_nan=False)))
    except (TypeError, ValueError):
        raise aif.ConfigError("context= must be a mapping of JSON values.") from None


def _with_totals(own: Callable[..., Any] | None, totals: Totals) -> Callable[..., Any]:
    """The application's fact look-up, sync or async, with the session's totals laid over it."""
    wants_context = own is not None and "context" in inspect.signature(own).parameters

    def facts(tool: str, args: dict[str, Any], context: dict[str, Any]) -> Any:
        counted = totals.facts(tool, args)
        found = own(tool, args, **({"context": context} if wants_context else {})) if own else None

        def merged(given: Any) -> dict[str, Any]:
            return {**({} if given is None else given), **counted}

        async def later(awaited: Any) -> dict[str, Any]:
            return merged(await awaited)

        return later(found) if inspect.isawaitable(found) else merged(found)

    return facts
