"""The summariser as an executor: one free call through the gate for each attempt."""

from collections.abc import Iterator

import agentintentframe as aif

from ._admission import obstacle
from ._instructions import Lessons, brief_of
from ._summary import summarise

_MODEL = aif.ModelSpec(
    "extractive", "extractive", list_price=lambda: aif.Price(0, 0, source="runs locally")
)


class ExtractiveExecutor:
    """Answer by copying sentences from the frame's artifacts. It is not a language model.

    The same frame and artifacts always give the same answer, at no cost. Work that needs new text
    is refused at admission, and a section for which the artifacts have nothing is refused with
    `EXECUTOR_ERROR`. It calls no tools, so a grant of tools is never used.
    """

    enforces = frozenset({"output_cap", "model_calls", "tools", "resume"})
    models = (_MODEL,)

    def admit(self, frame: aif.RequestFrame) -> Iterator[aif.Reason]:
        """Yield an `EXECUTOR_UNSUITED` reason if copying sentences cannot meet the frame."""
        if words := obstacle(frame):
            yield aif.Reason("EXECUTOR_UNSUITED", words)

    def execute(self, invocation: aif.Invocation) -> aif.Completion:
        """Make one attempt at a frame, and return the sentences that were chosen."""
        view = invocation.view
        # Learnt outside the call, because a resumed run is served its replies from the record.
        lessons: Lessons = invocation.scratch.setdefault("extractive", Lessons())
        lessons.learn(view)

        def send(settings: aif.CallSettings) -> aif.ModelResponse:
            brief = brief_of(view, lessons, settings.max_tokens)
            summary = summarise((artifact.text for artifact in view.artifacts), brief)
            return aif.ModelResponse(
                summary.text,
                input_tokens=aif.count_tokens(invocation.prompt),
                output_tokens=aif.count_tokens(summary.text),
                finish_reason="stop",
                model=_MODEL.name,
                sent={"max_tokens": settings.max_tokens},
                native={"confidence": summary.confidence, "assumptions": summary.assumptions},
            )

        request = aif.ModelRequest(_MODEL, [{"role": "user", "content": invocation.prompt}])
        reply = invocation.gate.call_model(request, send)
        lessons.last_answer = reply.text
        return aif.Completion(reply.text, reply.native if invocation.wants_assessment else None)
