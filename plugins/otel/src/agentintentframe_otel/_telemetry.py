"""Route each event to the open run that it belongs to."""

from collections import OrderedDict
from functools import partial
from typing import NamedTuple

from opentelemetry import metrics, trace

import agentintentframe as aif
from agentintentframe import forks

from ._attributes import Attributes, of_run
from ._instruments import Instruments
from ._run import Run
from ._scope import Scope, enclosing

_NAME = "agentintentframe"
_API_TRACERS = (trace.ProxyTracerProvider, trace.NoOpTracerProvider)

Key = tuple[str, str]  # with the frame's trace id, since two journals may each have a chosen id


class _Paused(NamedTuple):
    """What a run's next span needs of its last one."""

    span: trace.SpanContext
    attributes: Attributes
    abandoned: bool


class OtelTelemetry:
    """A `Telemetry` that makes a span of each run, model call and tool call, and keeps metrics.

    The providers default to the global ones, which may be set later. `provider_name` is the value
    of `gen_ai.provider.name`. `also` is another `Telemetry`, which gets every event too. Beyond
    `max_open_runs` at once, the oldest run's spans are ended as abandoned.
    """

    def __init__(
        self,
        *,
        tracer_provider: trace.TracerProvider | None = None,
        meter_provider: metrics.MeterProvider | None = None,
        provider_name: str | None = None,
        also: aif.Telemetry | None = None,
        max_open_runs: int = 10_000,
    ) -> None:
        for name, given, method, example in (
            ("tracer_provider", tracer_provider, "get_tracer", "the SDK's TracerProvider()"),
            ("meter_provider", meter_provider, "get_meter", "the SDK's MeterProvider()"),
            ("also", also, "emit", "a Telemetry, such as aif.CallableTelemetry(function)"),
        ):
            if given is not None and (isinstance(given, type) or not hasattr(given, method)):
                raise aif.ConfigError(f"{name}= cannot be a {type(given).__name__}. Use {example}.")
        if not isinstance(provider_name, str | None):
            raise aif.ConfigError('provider_name= is a name, such as "openai".')
        if type(max_open_runs) is not int or max_open_runs < 1:
            raise aif.ConfigError(f"max_open_runs= is 1 or more, not {max_open_runs!r}.")
        self._tracer = trace.get_tracer(_NAME, aif.__version__, tracer_provider)
        self._instruments = Instruments(metrics.get_meter(_NAME, aif.__version__, meter_provider))
        self._has_sdk = tracer_provider is not None or meter_provider is not None
        self._provider = {"gen_ai.provider.name": provider_name} if provider_name else {}
        self._also = also
        self._most = max_open_runs
        # Reentrant: collecting a dropped run emits its ending, wherever the collector strikes.
        self._lock = forks.new_rlock()
        self._open: OrderedDict[Key, Run] = OrderedDict()
        self._paused: OrderedDict[Key, _Paused] = OrderedDict()
        forks.after_fork(self._forget_open_runs)

    def _forget_open_runs(self) -> None:
        """Their spans are the parent's to end. A child that did so too would export them twice."""
        self._open = OrderedDict()

    def emit(self, event: aif.Event) -> None:
        """Update the spans and metrics with one event, and pass it on to `also`."""
        try:
            if event.kind in ("run_started", "run_resumed"):
                self._has_sdk = self._has_sdk or _global_sdk_is_set()
            if self._has_sdk:
                self._route(event)
        finally:
            if self._also is not None:
                self._also.emit(event)

    def _route(self, event: aif.Event) -> None:
        key, kind = (event.run_id, event.trace_id), event.kind
        if kind == "model_call":  # money counts even if the run's span has ended
            self._instruments.spent(event)
        if kind in ("run_started", "run_resumed"):
            self._begin(key, event)
        elif (run := self._open.get(key)) is not None:
            run.take(event)
        elif kind == "suspend" and not getattr(self._paused.get(key), "abandoned", False):
            # After a crash in the middle of an effect, a run goes pending without being resumed.
            self._begin(key, event).take(event)

    def _begin(self, key: Key, event: aif.Event) -> Run:
        if (stale := self._open.get(key)) is not None:  # its lease was taken over
            stale.abandon(event.at)
        with self._lock:
            paused = self._paused.pop(key, None)
        attributes, links = of_run(event) | self._provider, []
        if event.kind != "run_started":
            attributes["aif.resumed"] = True
            if paused is not None:
                attributes, links = paused.attributes | attributes, [trace.Link(paused.span)]
        parent = self._parent_of(attributes)
        ended = partial(self._ended, key)
        run = Run(self._tracer, self._instruments, event, attributes, parent, links, ended)
        with self._lock:
            self._open[key] = run
            oldest = self._open.popitem(last=False)[1] if len(self._open) > self._most else None
        if oldest is not None:
            oldest.abandon(event.at)
        return run

    def _parent_of(self, attributes: Attributes) -> Scope[Run] | None:
        if (parent_id := attributes.get("aif.parent_run.id")) is None:
            return None
        if found := enclosing(lambda run_id: run_id == parent_id):
            return found
        with self._lock:  # a staged parent's steps each have a context of their own
            runs = list(self._open.values())
        return next((run.scope for run in runs if run.scope.run_id == parent_id), None)

    def _ended(self, key: Key, run: Run, outcome: str) -> None:
        with self._lock:
            if self._open.get(key) is run:
                del self._open[key]
            if outcome not in ("fulfilled", "refused"):
                span = run.scope.span.get_span_context()
                self._paused[key] = _Paused(span, run.attributes, outcome == "abandoned")
                if len(self._paused) > self._most:
                    self._paused.popitem(last=False)


def _global_sdk_is_set() -> bool:
    """The API's own providers record nothing. Its stand-in for a meter has no public name."""
    meters = type(metrics.get_meter_provider()).__module__
    return not (
        isinstance(trace.get_tracer_provider(), _API_TRACERS)
        and meters.startswith("opentelemetry.metrics.")
    )
