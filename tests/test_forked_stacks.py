"""On every stack, a forked child has connections of its own, and leaves its parent's working."""

import json
import subprocess
import sys

import pytest

from agentintentframe_conformance import ScriptedProvider

# A process apart, so that its children can end as a server's workers do, with a normal exit.
PROGRAM = """
import asyncio, json, os, signal, sys
from importlib import import_module
from types import SimpleNamespace
import agentintentframe as aif
from agentintentframe_conformance import ExecutorSuite

stack, url = sys.argv[1:]
frame = aif.request("desk").objective("Work.").limits(tokens=100).build()
hello = [{"role": "user", "content": "Hello"}]
loop, connected = asyncio.new_event_loop(), []
sys.addaudithook(lambda event, _: event == "socket.connect" and connected.append(1))


def on(executor):
    runtime = aif.FrameRuntime(executor)
    return [
        lambda: runtime.execute(frame).answer,
        lambda: loop.run_until_complete(runtime.aexecute(frame)).answer,
    ]


if stack == "openai":
    import httpx, openai
    from agentintentframe.adapters.openai import OpenAIModel, govern

    class Wrapping(httpx.BaseTransport):
        def __init__(self):
            self.inner = httpx.HTTPTransport()

        def handle_request(self, request):
            return self.inner.handle_request(request)

    def client(kind=openai.OpenAI, **options):
        return kind(base_url=f"{url}/v1", api_key="key", **options)

    def create(client):
        return client.chat.completions.create(model="gpt-4o", messages=hello)

    def text(reply):
        return reply.choices[0].message.content

    mounted, bare = client(http_client=httpx.Client(mounts={"http://": Wrapping()})), client()
    governed, agoverned = govern(client(), frame), govern(client(openai.AsyncOpenAI), frame)
    create(bare)
    ways = [
        *on(aif.AgentExecutor(OpenAIModel("gpt-4o", base_url=f"{url}/v1"))),
        on(aif.AgentExecutor(OpenAIModel("gpt-4o", mounted)))[0],
        lambda: text(create(governed)),
        lambda: text(loop.run_until_complete(create(agoverned))),
        lambda: "Done." if os.getpid() == parent else text(create(govern(bare, frame))),
    ]
elif stack == "anthropic":
    import anthropic
    from agentintentframe.adapters.anthropic import AnthropicModel

    given = AnthropicModel("claude-haiku-4-5", anthropic.Anthropic(base_url=url, api_key="key"))
    counter = AnthropicModel("claude-haiku-4-5", base_url=url)
    ways = [
        on(aif.AgentExecutor(given))[0],
        *on(aif.AgentExecutor(AnthropicModel("claude-haiku-4-5", base_url=url))),
        lambda: counter.count_tokens("", hello, []) and "Done.",
    ]
else:
    classes = vars(import_module(f"agentintentframe_{stack}.conformance")).items()
    form = next(c for name, c in classes if name[:4] == "Test" and issubclass(c, ExecutorSuite))()
    provider = SimpleNamespace(url=url, openai_url=f"{url}/v1", env={"OPENAI_API_KEY": "key"})
    ways = on(form.executor(provider, form.model_name))

parent = os.getpid()
for way in ways:
    before = way()
    if (pid := os.fork()) == 0:
        signal.alarm(40)
        inherited, loop = loop, asyncio.new_event_loop()
        aif.forks.leave_to_parent(inherited)
        connected.clear()
        sys.exit(0 if way() == "Done." and connected else 1)
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    print(json.dumps([before, status, way()]), flush=True)
"""


@pytest.mark.parametrize("stack", ["openai", "anthropic", "crewai", "langgraph", "autogen"])
def test_a_child_connects_for_itself_and_its_parent_goes_on(stack):
    with ScriptedProvider(["Done."]) as provider:
        command = [sys.executable, "-c", PROGRAM, stack, provider.url]
        done = subprocess.run(command, capture_output=True, text=True, timeout=150)

    assert done.returncode == 0, done.stderr
    results = [json.loads(line) for line in done.stdout.splitlines()]
    assert results == [["Done.", 0, "Done."]] * max(2, len(results)), done.stderr
