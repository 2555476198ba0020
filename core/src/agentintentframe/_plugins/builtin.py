"""What ships in the core, offered through the same hooks as any plugin. The names are reserved."""

from .hooks import hookimpl


@hookimpl
def aif_executors() -> dict[str, str]:
    return {
        "agent": "agentintentframe:AgentExecutor",
        "callable": "agentintentframe:CallableExecutor",
        "scripted": "agentintentframe:ScriptedExecutor",
    }


@hookimpl
def aif_artifact_stores() -> dict[str, str]:
    return {
        "callable": "agentintentframe:CallableArtifactStore",
        "memory": "agentintentframe:InMemoryArtifactStore",
    }
