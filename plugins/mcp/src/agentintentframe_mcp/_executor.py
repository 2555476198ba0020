"""The run that one MCP call becomes: no model, and one pass through the tool door."""

import json
from typing import Any

import agentintentframe as aif


def frame_for(capability: str, tools: list[str]) -> aif.RequestFrame:
    request = aif.request(capability).objective("Answer one MCP tool call.")
    return request.limits(tools=tools).retries(0).build()


def call_inputs(name: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """As text, since a frame could not hold all that the gate must see in order to deny it."""
    # Only a lone surrogate is escaped, or other scripts would take six times the room.
    text = json.dumps(arguments, ensure_ascii=False).encode("utf-8", "backslashreplace").decode()
    return {"tool": json.dumps(name), "arguments": text}


class McpCallExecutor:
    """Makes the call in the frame's inputs, or gives the answer that the session put there."""

    enforces = frozenset({"output_cap", "model_calls", "tools", "resume"})
    calls_models = False
    resumed_by = "its MCP client's retry of the same call"
    expect_assessment = False

    def __init__(self) -> None:
        self.results: dict[str, aif.ToolResult] = {}  # by run, until the gateway collects them

    def execute(self, invocation: aif.Invocation) -> aif.Completion:
        inputs: dict[str, Any] = invocation.frame.inputs
        if "rule" in inputs:
            invocation.gate.note("mcp_session", {"rule": inputs["rule"], "run": inputs["run"]})
            return aif.Completion(inputs["answer"])
        call = aif.ToolCall(json.loads(inputs["tool"]), inputs["arguments"])
        if inputs.get("made_before"):  # and something came after it, so the gate asks a person
            invocation.gate.recall([(call, ""), None])
        result = self.results[invocation.run_id] = invocation.gate.call_tool(call)
        return aif.Completion(result.text if result.text.strip() else "(no output)")
