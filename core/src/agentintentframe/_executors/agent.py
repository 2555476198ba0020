"""The plain loop: ask the model, run the tools that it calls, and ask again."""

from collections.abc import Callable
from functools import partial
from typing import Any, cast

from .._copies import copy_of_messages
from .._errors import ConfigError
from .._gate.run_gate import RunGate
from .._models.completion import Completion
from .._models.messages import CallSettings, Message, Model, ModelRequest, ModelSpec
from .._steps import Call, Callee, Steps, drive
from .._tools.tool import named_parameters
from .contract import CAPABILITIES, Invocation
from .scripted_model import ScriptedModel

_SETTINGS = ("max_tokens", "temperature", "timeout")


class AgentExecutor:
    """Run frames on any `Model`. It enforces `output_cap` if the model takes `max_tokens=`."""

    def __init__(
        self, model: Model, system: str = "", *, expect_assessment: bool | None = None
    ) -> None:
        callee = Callee.on(model, "complete")
        if callee is None or not hasattr(model, "name") or not hasattr(model, "price_key"):
            raise ConfigError(
                "A model has name, price_key and complete(system, messages, tools); "
                f"this {type(model).__name__} does not. Wrap an SDK client in its adapter."
            )
        self.model = model
        self.system = system
        self.expect_assessment = expect_assessment
        self._callee = callee
        forms = [form for form in (callee.fn, callee.afn) if form is not None]
        self._settings = [name for name in _SETTINGS if all(_takes(f, name) for f in forms)]
        self._plain_names = bool(getattr(model, "plain_tool_names", False))
        capped, scripted = "max_tokens" in self._settings, isinstance(model, ScriptedModel)
        spec = ModelSpec(
            model.name,
            None if scripted and model.price_key == "scripted" else model.price_key or model.name,
            capped=capped,
            estimated=scripted,
            list_price=getattr(model, "list_price", None),
            count_tokens=getattr(model, "count_tokens", None),
            added_input=getattr(model, "added_input", 0),
            endpoint=str(getattr(model, "base_url", "")),
        )
        self.models = (spec,)
        self.enforces = CAPABILITIES if capped else CAPABILITIES - {"output_cap"}

    def execute(self, invocation: Invocation) -> Completion:
        return drive(self.steps(invocation))

    async def aexecute(self, invocation: Invocation) -> Completion:
        return await cast(RunGate, invocation.gate).adrive(self.steps(invocation))

    def steps(self, invocation: Invocation) -> Steps[Completion]:
        """The loop itself, which `execute` and `aexecute` both drive."""
        gate = cast(RunGate, invocation.gate)
        messages = [*invocation.history, {"role": "user", "content": invocation.full_prompt}]
        tools = gate.offers(self._plain_names)
        request = ModelRequest(self.models[0], messages, self.system, tools)
        # The model gets copies, so that nothing it does to them can reach the record.
        shown = copy_of_messages(messages)
        send = partial(self._send, shown, tools.private())
        while True:  # until the model answers, or the gate stops the run
            reply = yield from gate.model_steps(request, send)
            if not reply.tool_calls or gate.truncated:
                return Completion(reply.text)
            calls = reply.calls_with_ids(len(messages))
            turns = reply.exchange(calls, (yield from gate.tool_steps(calls)))
            messages += turns
            shown += copy_of_messages(turns)

    def _send(
        self, messages: list[Message], tools: list[dict[str, Any]], settings: CallSettings
    ) -> Call:
        options = {name: getattr(settings, name) for name in self._settings}
        return Call(self._callee, (self.system, list(messages), tools), options)


def _takes(function: Callable[..., Any], name: str) -> bool:
    parameters = named_parameters(function)
    return name in parameters or any(p.kind is p.VAR_KEYWORD for p in parameters.values())
