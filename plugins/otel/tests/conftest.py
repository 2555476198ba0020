import asyncio

import pytest
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import agentintentframe as aif
from agentintentframe_otel import OtelTelemetry


class Backend(SpanProcessor):
    """The real SDK, exporting to memory. It also notes each span that is started."""

    def __init__(self):
        self.started = []
        self._exporter, self._reader = InMemorySpanExporter(), InMemoryMetricReader()
        self._tracers = TracerProvider(shutdown_on_exit=False)
        self._tracers.add_span_processor(self)
        self._tracers.add_span_processor(SimpleSpanProcessor(self._exporter))
        self._meters = MeterProvider([self._reader], shutdown_on_exit=False)
        self.span = self._tracers.get_tracer("app").start_as_current_span
        self.telemetry = self.another()

    def on_start(self, span, parent_context=None):
        self.started.append(span)

    def another(self, **options):
        return OtelTelemetry(tracer_provider=self._tracers, meter_provider=self._meters, **options)

    def runtime(self, script, **options):
        """`script` is an executor, or the replies of a model."""
        if isinstance(script, list):
            script = aif.AgentExecutor(aif.ScriptedModel(script))
        defaults = {"telemetry": self.telemetry}
        defaults["policy"] = aif.OrgPolicy(privileged_capabilities=["desk"])
        return aif.FrameRuntime(script, **defaults | options)

    @property
    def open(self):
        return [span.name for span in self.started if span.end_time is None]

    def named(self, start):
        return [span for span in self._exporter.get_finished_spans() if span.name.startswith(start)]

    def one(self, start):
        (span,) = self.named(start)
        return span

    def under(self, parent):
        return [s for s in self.started if s.parent and s.parent.span_id == parent.context.span_id]

    def tree(self, spans=None):
        """Names, each followed by a list of its children if it has any. A model's is left out."""
        rows = []
        for span in [s for s in self.started if s.parent is None] if spans is None else spans:
            rows.append("chat" if span.name.startswith("chat ") else span.name)
            rows += [self.tree(children)] if (children := self.under(span)) else []
        return rows

    def metrics(self):
        data = self._reader.get_metrics_data()
        scopes = data.resource_metrics[0].scope_metrics if data else []
        ours = [scope for scope in scopes if scope.scope.name == "agentintentframe"]
        return {metric.name: metric for scope in ours for metric in scope.metrics}

    def totals(self, name, *labels):
        """A counter's values or a histogram's sums, by those labels."""
        totals, metric = {}, self.metrics().get(name)
        for point in metric.data.data_points if metric else ():
            key = tuple(point.attributes.get(label) for label in labels)
            key = key[0] if len(key) == 1 else key
            totals[key] = totals.get(key, 0) + (point.sum if hasattr(point, "sum") else point.value)
        return totals

    def everything(self):
        return "".join(span.to_json() for span in self.started) + repr(self.metrics())


@pytest.fixture
def otel():
    backend = Backend()
    yield backend
    assert backend.open == []


@pytest.fixture
def ask():
    return aif.request("desk").objective("Settle the ticket.")


@pytest.fixture(params=["sync", "async"])
def execute(request):
    if request.param == "sync":
        return lambda runtime, frame, **options: runtime.execute(frame, **options)
    return lambda runtime, frame, **options: asyncio.run(runtime.aexecute(frame, **options))


@pytest.fixture
def asking():
    """A policy under which every refund waits for a person."""
    rule = {"id": "always", "when": {"field": "context.x", "op": "missing"}, "action": "ask"}
    tools = {"refund": {"action": "allow", "rules": [rule]}, "delegate": {"action": "allow"}}
    return aif.OrgPolicy(privileged_capabilities=["desk"], tools=tools)


@pytest.fixture
def refund():
    @aif.tool
    def refund() -> str:
        return "Paid."

    return refund
