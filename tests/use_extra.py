"""Do one small job with one extra, where nothing else is installed. Each job prints the answer."""

import subprocess
import sys
from importlib import import_module
from pathlib import Path

import agentintentframe as aif

ANSWER = "It failed."
FRAME = aif.request("demo").objective("Summarise.").artifact("note", "note.txt").build()
ADAPTERS = ("openai", "anthropic", "crewai", "langgraph", "autogen")
SUBCOMMANDS = {"cli": "run", "mcp": "mcp", "pipeline": "pipeline", "server": "serve"}
SUBCOMMANDS["workers"] = "worker"


def aif_command(*words):
    return subprocess.check_output([Path(sys.executable).with_name("aif"), *words], text=True)


def options_for(extra):
    if extra == "postgresql":
        assert import_module("agentintentframe_sql").journal_file("dbname=runs user=ada") is None
        return {}
    package = import_module(f"agentintentframe_{extra}")
    match extra:
        case "langgraph":  # its users bring a chat model, so this uses the lifecycle's graph
            return {}
        case "openai" | "anthropic" | "crewai" | "autogen":
            return {"executor": aif.load_executor(extra, model="gpt-4o-mini")}
        case "extractive":
            return {"executor": "extractive"}
        case "files":
            return {"artifacts": package.FileStore(".")}
        case "otel":
            return {"telemetry": package.OtelTelemetry()}
        case "sql":
            return {"journal": package.SqlJournal("runs.db")}
    assert [getattr(package, name) for name in package.__all__]
    return {}


def use(extra):
    if extra in SUBCOMMANDS:
        assert "Usage" in aif_command(SUBCOMMANDS[extra], "--help")
        options_for(extra)
        return aif_command("run", "demo.json", "--artifact", "note.txt=note.txt")
    runtime = aif.FrameRuntime(aif.CallableExecutor(lambda _: ANSWER), None, {"note.txt": ANSWER})
    runtime = runtime.replace(**options_for(extra))
    if extra == "langgraph":
        from agentintentframe.adapters.langgraph import build_graph, run_frame

        return run_frame(build_graph(runtime), FRAME).answer
    return runtime.execute(FRAME).answer


if __name__ == "__main__":
    Path("note.txt").write_text(ANSWER)
    Path("demo.json").write_text(FRAME.to_json())
    for extra in (*ADAPTERS, *SUBCOMMANDS) if sys.argv[1] == "all" else sys.argv[1:]:
        answer = use(extra)
        assert ANSWER in answer
    print(answer)
