"""One pass of a run, from its start or resumption to its ending or pause, as spans."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from opentelemetry import trace

import agentintentframe as aif

from ._attributes import Attributes, of_decision, of_reply, of_request, usage_of
from ._instruments import Instruments
from ._scope import Scope

_OUTCOMES = {
    "handoff": "fulfilled",
    "refuse": "refused",
    "escalate": "refused",
    "suspend": "pending",
    "run_interrupted": "interrupted",
    "run_queued": "queued",
}
_ABANDONED = "ABANDONED"

Data = Mapping[str, Any]


class Run:
    """Events may come on any thread. When it ends, so does every span under it."""

    def __init__(
        self,
        tracer: trace.Tracer,
        instruments: Instruments,
        event: aif.Event,
        attributes: Attributes,
        parent: Scope[Run] | None,
        links: Sequence[trace.Link],
        ended: Callable[[Run, str], None],
    ) -> None:
        self.tracer = tracer
        self.run_id = event.run_id
        self.attributes = attributes
        self._instruments = instruments
        self._ended = ended
        self._lock = threading.RLock()
        self._models: dict[int, tuple[Scope[Run], Data]] = {}
        self._tools: dict[int, Scope[Run]] = {}
        self._effects: dict[str, int] = {}
        self._nested: dict[Run, None] = {}
        self._tokens: Counter[str] = Counter()
        self._cost = 0.0
        self._would_block: dict[str, None] = {}
        self._parent: Run | None = parent.run if parent else None
        # Inside a call, the current span is that call's, or one that its handler opened.
        under = parent.context if parent and parent is parent.run.scope else None
        name = f"invoke_agent {attributes['gen_ai.agent.name']}"
        self.scope: Scope[Run] = Scope(self, name, event.at, attributes, under, links=links)
        self.scope.enter()
        if self._parent is not None:
            self._parent._nested[self] = None

    def take(self, event: aif.Event) -> None:
        if (handle := _HANDLERS.get(event.kind)) is not None:
            with self._lock:
                if self.scope.is_open:
                    handle(self, event)

    def abandon(self, at: float) -> None:
        with self._lock:
            if self.scope.is_open:
                self._end(at, "abandoned", {}, _ABANDONED)

    def _model_reserved(self, event: aif.Event) -> None:
        attributes = self._shared() | of_request(event.data)
        if provider := self.attributes.get("gen_ai.provider.name"):
            attributes["gen_ai.provider.name"] = provider
        name, under = f"chat {attributes['gen_ai.request.model']}", self.scope.context
        call = Scope(self, name, event.at, attributes, under, trace.SpanKind.CLIENT)
        self._models[event.data["call"]] = call, event.data
        call.make_current()

    def _model_call(self, event: aif.Event) -> None:
        data = event.data
        if data["call"] in self._models:
            call, reserved = self._models.pop(data["call"])
            usage = usage_of(data, reserved)
            attributes = of_reply(data) | usage
            self._tokens.update(usage)
            self._cost += data["cost_usd"]
            seconds = call.end(event.at, attributes, data["failure"])
            labels = call.attributes | attributes
            self._instruments.model_call(labels, seconds, data["failure"], call.context)

    def _model_unsent(self, event: aif.Event) -> None:
        if event.data["call"] in self._models:
            self._models.pop(event.data["call"])[0].end(event.at, {}, "UNSENT")

    def _tool_decided(self, event: aif.Event) -> None:
        data = event.data
        attributes = self._shared() | of_decision(data)
        under = self._tools.get(data["within"], self.scope).context
        name = f"execute_tool {attributes['gen_ai.tool.name']}"
        call = Scope(self, name, event.at, attributes, under)
        self._instruments.decision(attributes)
        if data["action"] == "allow" or self._is_observed:  # observed, it may run all the same
            self._tools[data["call"]] = call
            if data["action"] == "allow":
                call.make_current()
        else:
            call.end(event.at, {}, None)

    def _tool_result(self, event: aif.Event) -> None:
        self._end_tool(event.data["call"], event.at, {}, event.data["error"] and "TOOL_ERROR")

    def _effect_started(self, event: aif.Event) -> None:
        self._effects[event.data["effect"]] = event.data["call"]

    def _effect_settled(self, event: aif.Event) -> None:
        happened = event.data["happened"]
        self._effects.pop(event.data["effect"], None)
        effect = "failed" if event.data.get("failed") else "done" if happened else "none"
        error = None if effect == "done" else "TOOL_ERROR"
        self._end_tool(event.data["call"], event.at, {"aif.tool.effect": effect}, error)

    def _effect_unknown(self, event: aif.Event) -> None:
        number = self._effects.pop(event.data["effect"], 0)
        self._end_tool(number, event.at, {"aif.tool.effect": "unknown"}, "EFFECT_UNKNOWN")

    def _end_tool(self, number: int, at: float, attributes: Attributes, error: str | None) -> None:
        if (call := self._tools.pop(number, None)) is not None:
            seconds = call.end(at, attributes, error or None)
            self._instruments.tool_call(call.attributes, seconds, error or None, call.context)

    def _validate(self, event: aif.Event) -> None:
        # Names only: a custom check words its own finding.
        if failed := [check["check"] for check in event.data["checks"] if not check["passed"]]:
            attributes = {"aif.attempt": event.data["attempt"], "aif.checks": failed}
            self.scope.span.add_event("aif.checks_failed", attributes, round(event.at * 1e9))
            self._instruments.failed_checks(self.attributes, failed)

    def _would_be_blocked(self, event: aif.Event) -> None:
        self._would_block[event.data["code"]] = None

    def _ending(self, event: aif.Event) -> None:
        data, outcome = event.data, _OUTCOMES[event.kind]
        attributes: Attributes = {"aif.attempts": data["attempts"]}
        if codes := data.get("codes"):
            attributes["aif.codes"] = codes
        if refused_at := data.get("refused_at"):
            attributes["aif.refused_at"] = refused_at
        error = {"refused": codes and codes[0], "interrupted": "INTERRUPTED"}.get(outcome)
        self._end(event.at, outcome, attributes, error)

    def _end(self, at: float, outcome: str, attributes: Attributes, error: str | None) -> None:
        for nested in list(self._nested):
            nested.abandon(at)
        while self._models:
            self._models.popitem()[1][0].end(at, {}, _ABANDONED)
        waits = "APPROVAL_REQUIRED" in attributes.get("aif.codes", ())
        for number, call in reversed(list(self._tools.items())):
            if self._is_observed and error is None:  # the program never ran it
                call.end(call.began, {}, None)
            elif waits:  # its nested run is pending, and it will be called again
                call.end(at, {"aif.outcome": outcome}, None)
            else:
                self._end_tool(number, at, {}, _ABANDONED)
        self._tools.clear()
        attributes |= {"aif.outcome": outcome, "aif.cost_usd": round(self._cost, 12)} | self._tokens
        if self._would_block:
            attributes["aif.would_block"] = list(self._would_block)
        seconds = self.scope.end(at, attributes, error)
        self._instruments.run(self.attributes | attributes, seconds, error, self.scope.context)
        if self._parent is not None:
            self._parent._nested.pop(self, None)
        self._ended(self, outcome)

    @property
    def _is_observed(self) -> bool:
        return self.attributes.get("aif.mode") == "observe"

    def _shared(self) -> Attributes:
        names = ("aif.run.id", "gen_ai.agent.name", "aif.mode")
        return {name: self.attributes[name] for name in names if name in self.attributes}


_HANDLERS: dict[str, Callable[[Run, aif.Event], None]] = {
    "model_reserved": Run._model_reserved,
    "model_call": Run._model_call,
    "model_unsent": Run._model_unsent,
    "tool_decided": Run._tool_decided,
    "tool_result": Run._tool_result,
    "effect_started": Run._effect_started,
    "effect_settled": Run._effect_settled,
    "effect_unknown": Run._effect_unknown,
    "validate": Run._validate,
    "would_block": Run._would_be_blocked,
    **dict.fromkeys(_OUTCOMES, Run._ending),
}
