"""Loading CrewAI: quietly, and only in a version that can be governed."""

import os
from importlib import import_module

from agentintentframe_sdk import require_governable

from . import _bus  # noqa: F401 - it registers its hook

_OPENAI = "crewai.llms.providers.openai.completion:OpenAICompletion"
# What this package needs of CrewAI beyond its documented API.
_SEAMS = (
    "crewai.agents.agent_executor:AgentExecutorState",
    "crewai.agent.utils:build_task_prompt_with_schema",
    "crewai.context:get_current_task_id",
    "crewai.events.stream_context:add_stream_sink",
    "crewai.task:Task._output_content",
    "crewai.task:Task._save_file",
    "crewai.types.streaming:CrewStreamingOutput._set_results",
    "crewai.hooks.dispatch:scoped_hooks",
    "crewai.hooks.dispatch:get_scoped_hooks",
    "crewai.events.listeners.tracing.utils:should_enable_tracing",
    "crewai.events.utils.console_formatter:set_suppress_console_output",
    "crewai.llms.base_llm:BaseLLM._invoke_before_llm_call_hooks",
    "crewai.tools.base_tool:BaseTool._validate_kwargs",
    "crewai.crew:Crew._task_output_handler",
    f"{_OPENAI}._build_sync_client",
    f"{_OPENAI}._prepare_completion_params",
    f"{_OPENAI}._prepare_responses_params",
)


def turn_telemetry_off() -> None:
    """CrewAI reads these at each use, so they hold even if it has been imported already."""
    os.environ.setdefault("CREWAI_DISABLE_TELEMETRY", "true")
    os.environ.setdefault("CREWAI_DISABLE_VERSION_CHECK", "true")


def load_crewai() -> None:
    """Import CrewAI. Raises `ConfigError` if this version of it cannot be governed."""
    turn_telemetry_off()
    require_governable("crewai", import_module("crewai").__version__, ("1.15.44", "1.16"), _SEAMS)

    from crewai.events.listeners.tracing.utils import should_enable_tracing

    # Left unset, a first run is traced and asks for consent. `crewai traces enable` still counts.
    if not should_enable_tracing():
        os.environ.setdefault("CREWAI_TRACING_ENABLED", "false")
