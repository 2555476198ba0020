"""An open span, and where the present code stands among them.

A span's parent is always named, never taken from the thread that reports it: frameworks move calls
between threads. And a span may end on another thread than it began on, as at a deadline, where the
first thread's context cannot be put back. So what is left in a context lapses by itself.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any, Generic, Protocol, TypeVar

from opentelemetry import context, trace

from ._attributes import Attributes


class _Traced(Protocol):
    run_id: str
    tracer: trace.Tracer


Run = TypeVar("Run", bound=_Traced)

_innermost: ContextVar[Scope[Any] | None] = ContextVar("agentintentframe_otel", default=None)


class Scope(Generic[Run]):
    """A span of `run`, from its start to its end. Times are the events' own."""

    def __init__(
        self,
        run: Run,
        name: str,
        at: float,
        attributes: Attributes,
        under: context.Context | None,
        kind: trace.SpanKind = trace.SpanKind.INTERNAL,
        links: Sequence[trace.Link] = (),
    ) -> None:
        self.run = run
        self.run_id = run.run_id
        self.began = at
        self.attributes = attributes
        self.span = run.tracer.start_span(name, under, kind, attributes, links, _nanoseconds(at))
        self.context = trace.set_span_in_context(self.span, under)
        self.is_open = True
        self.outer: Scope[Any] | None = None
        self._current: _Lapsing | None = None

    def enter(self) -> None:
        """Let a run that starts in this context find it."""
        self.outer = enclosing(lambda _: True)
        _innermost.set(self)

    def make_current(self) -> None:
        """Have the spans that a handler or an HTTP client makes nest under this one."""
        self.enter()
        self._current = _Lapsing(self.span, _settled(trace.get_current_span()))
        context.attach(trace.set_span_in_context(self._current))

    def end(self, at: float, attributes: Attributes, error: str | None) -> float:
        """Return the seconds that it took."""
        self.is_open = False
        while self.outer is not None and not self.outer.is_open:  # or overlapping runs would chain
            self.outer = self.outer.outer
        if (current := self._current) is not None:
            current._target = current._before = _settled(current._before)
            if trace.get_current_span() is current:
                context.attach(trace.set_span_in_context(_settled(current)))
        at = max(at, self.began)  # the clock may have been set back
        if self.span.is_recording():
            self.span.set_attributes(attributes)
            if error is not None:
                self.span.set_attribute("error.type", error)
                self.span.set_status(trace.StatusCode.ERROR)
        self.span.end(_nanoseconds(at))
        return at - self.began


def enclosing(wanted: Callable[[str], bool]) -> Scope[Any] | None:
    """The innermost open scope around the present code whose run id is wanted."""
    scope = _innermost.get()
    while scope is not None and not (scope.is_open and wanted(scope.run_id)):
        scope = scope.outer
    return scope


class _Lapsing(trace.NonRecordingSpan):
    """Stands for a span until it ends, and then for the one that was current before."""

    def __init__(self, span: trace.Span, before: trace.Span) -> None:
        self._target = span
        self._before = before

    def __getattribute__(self, name: str) -> Any:
        if name.startswith("_"):
            return object.__getattribute__(self, name)
        return getattr(self._target, name)


def _settled(span: trace.Span) -> trace.Span:
    """Without the stand-ins that have lapsed, or a pool's thread would gather a chain of them."""
    while isinstance(span, _Lapsing) and span._target is span._before:
        span = span._before
    return span


def _nanoseconds(at: float) -> int:
    return round(at * 1e9)
