"""One contract for an agent's work, enforced the same way on every framework."""

from importlib import import_module
from typing import TYPE_CHECKING

from ._checks.assessment import ASSESSMENT_SUFFIX, SelfAssessment, split_assessment
from ._checks.check import CallRecord, Check, CheckContext, CheckOutcome, register_check
from ._checks.json_finder import extract_json
from ._checks.validator import ValidationReport
from ._codes import Reason
from ._documents.reading import load_document
from ._documents.validation import parse_as
from ._errors import (
    ConfigError,
    ExecutorError,
    JournalError,
    PluginError,
    RunStateError,
    RunStopped,
    ToolDenied,
    ToolError,
    ToolFailed,
    UnknownCheckError,
)
from ._executors.agent import AgentExecutor
from ._executors.callable import CallableExecutor, ScriptedExecutor
from ._executors.contract import Executor, Invocation
from ._executors.prompt_view import PromptView
from ._executors.scripted_model import ScriptedModel
from ._frames.builder import FrameBuilder, critique, inform, request, verify
from ._frames.frame import IntentType, RequestFrame
from ._gate import forked as _forked  # noqa: F401 - it registers its hooks
from ._gate.gate import Gate
from ._gate.open_call import OpenCall, OpenToolCall
from ._journal.budget import Budget
from ._journal.journal import Journal
from ._journal.log import Event
from ._journal.memory import MemoryJournal
from ._journal.outcomes import (
    ExecutionState,
    Outcome,
    PendingFrame,
    RefusalFrame,
    ResultFrame,
    Usage,
)
from ._journal.status import RunInfo
from ._journal.summary import Approval, Effect
from ._lifecycle.artifacts import ArtifactStore, CallableArtifactStore, InMemoryArtifactStore
from ._lifecycle.prompt import PromptBuilder
from ._lifecycle.telemetry import CallableTelemetry, Telemetry
from ._lifecycle.transitions import TRANSITIONS
from ._models.completion import Completion
from ._models.messages import (
    CallSettings,
    Model,
    ModelRequest,
    ModelResponse,
    ModelSpec,
    ToolCall,
    ToolResult,
)
from ._models.prices import Price
from ._plugins.discovery import PluginInfo, load_artifact_store, load_executor, plugins
from ._plugins.discovery import provided_by as _provided_by
from ._plugins.hooks import hookimpl
from ._policy.decision import Decision, Identity
from ._policy.policy import OrgPolicy
from ._policy.profiles import DEFAULT_PROFILES, DispatchProfile
from ._runtime import FrameRuntime
from ._tokens import count_tokens
from ._tools.tool import Tool, ToolRegistry, plain_name

if TYPE_CHECKING:
    from agentintentframe_checks import find_patterns, unsupported_figures
    from agentintentframe_replay import Replay, WhatIf, replay, what_if
    from agentintentframe_reports import METRICS, InMemoryTelemetry, prompt_share
    from agentintentframe_sdk import listed_price, provider_error

    from ._batch.job import Job
    from ._govern.governor import Governor, NotFulfilled
    from ._govern.watch import Watch
    from ._journal.ledger import Cost, Ledger
    from ._lifecycle.preview import Preview
    from ._lifecycle.staged import StagedRun
    from ._models.price_file import load_prices
    from ._tools.decorator import tool
else:
    # Most programs never use these, so they load on first use.
    _LATE = {
        "Job": "_batch.job",
        "load_prices": "_models.price_file",
        "Governor": "_govern.governor",
        "NotFulfilled": "_govern.governor",
        "Watch": "_govern.watch",
        "Cost": "_journal.ledger",
        "Ledger": "_journal.ledger",
        "StagedRun": "_lifecycle.staged",
        "Preview": "_lifecycle.preview",
        "tool": "_tools.decorator",
    }
    # Names that another distribution provides, each with the extra that installs it.
    _ELSEWHERE = {
        "find_patterns": "checks",
        "unsupported_figures": "checks",
        "Replay": "replay",
        "replay": "replay",
        "WhatIf": "replay",
        "what_if": "replay",
        "METRICS": "reports",
        "InMemoryTelemetry": "reports",
        "prompt_share": "reports",
        "listed_price": "sdk",
        "provider_error": "sdk",
    }

    def __getattr__(name):
        if name in _LATE:
            module = import_module(f".{_LATE[name]}", __name__)
        elif name in _ELSEWHERE:
            module = _provided_by(_ELSEWHERE[name], name)
        else:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        found = globals()[name] = getattr(module, name)
        return found

    def __dir__():
        return sorted({*globals(), *__all__})


# Every distribution's. Public indexes refuse a local version, so no stranger's package can have it.
__version__ = "0.1.0+src"

__all__ = [
    "ASSESSMENT_SUFFIX",
    "DEFAULT_PROFILES",
    "METRICS",
    "TRANSITIONS",
    "AgentExecutor",
    "Approval",
    "ArtifactStore",
    "Budget",
    "CallRecord",
    "CallSettings",
    "CallableArtifactStore",
    "CallableExecutor",
    "CallableTelemetry",
    "Check",
    "CheckContext",
    "CheckOutcome",
    "Completion",
    "ConfigError",
    "Cost",
    "Decision",
    "DispatchProfile",
    "Effect",
    "Event",
    "ExecutionState",
    "Executor",
    "ExecutorError",
    "FrameBuilder",
    "FrameRuntime",
    "Gate",
    "Governor",
    "Identity",
    "InMemoryArtifactStore",
    "InMemoryTelemetry",
    "IntentType",
    "Invocation",
    "Job",
    "Journal",
    "JournalError",
    "Ledger",
    "MemoryJournal",
    "Model",
    "ModelRequest",
    "ModelResponse",
    "ModelSpec",
    "NotFulfilled",
    "OpenCall",
    "OpenToolCall",
    "OrgPolicy",
    "Outcome",
    "PendingFrame",
    "PluginError",
    "PluginInfo",
    "Preview",
    "Price",
    "PromptBuilder",
    "PromptView",
    "Reason",
    "RefusalFrame",
    "Replay",
    "RequestFrame",
    "ResultFrame",
    "RunInfo",
    "RunStateError",
    "RunStopped",
    "ScriptedExecutor",
    "ScriptedModel",
    "SelfAssessment",
    "StagedRun",
    "Telemetry",
    "Tool",
    "ToolCall",
    "ToolDenied",
    "ToolError",
    "ToolFailed",
    "ToolRegistry",
    "ToolResult",
    "UnknownCheckError",
    "Usage",
    "ValidationReport",
    "Watch",
    "WhatIf",
    "count_tokens",
    "critique",
    "extract_json",
    "find_patterns",
    "hookimpl",
    "inform",
    "listed_price",
    "load_artifact_store",
    "load_document",
    "load_executor",
    "load_prices",
    "parse_as",
    "plain_name",
    "plugins",
    "prompt_share",
    "provider_error",
    "register_check",
    "replay",
    "request",
    "split_assessment",
    "tool",
    "unsupported_figures",
    "verify",
    "what_if",
]
