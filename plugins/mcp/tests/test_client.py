"""Another server's tools, governed: a failure is called harmless only when it is known to be."""

import asyncio
import json
import os
import runpy
import subprocess
import sys
from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest

import agentintentframe as aif
from agentintentframe_mcp import Gateway, connect, http_app

TOKEN = "a-token-for-the-tests"
POLICY = aif.OrgPolicy(privileged_capabilities=["mcp"])


def runtime_of(tools, *script):
    return aif.FrameRuntime(
        aif.AgentExecutor(aif.ScriptedModel([*script, "Done."])), POLICY, tools=tools
    )


def frame_for(name, capability="mcp"):
    return aif.request(capability).objective("Do it.").limits(tools=[name]).build()


def run(tools, name, /, **args):
    return runtime_of(tools, aif.ToolCall(name, args)).execute(frame_for(name))


def told(outcome):
    (message,) = (m for m in outcome.history if m["role"] == "tool")
    return message["content"]


def test_every_page_is_listed_and_what_cannot_be_governed_is_named(unruly):
    with connect(unruly.command, prefix="x.") as tools:
        assert len(list(tools)) == 14
        assert sorted(tools.skipped) == ["x.a.b", "x.a_b", "x.remote_ref"]
        assert run(tools, "x.say_hi__").fulfilled
        assert told(run(tools, "x.mail", to="a@b")) == '{"to": "a@b"}'
        assert run(tools, "x.mail", to=5).decisions[0].rule_ids == ["gate:schema"]
    assert [name for name, *_ in unruly.effects] == ["say hi!\x1b", "mail"]


def test_a_servers_read_only_hint_is_not_believed(unruly):
    with connect(unruly.command, read_only=["picture"]) as tools:
        codes = [
            runtime_of(tools).execute(frame_for(n, "guest")).codes for n in ("echo", "picture")
        ]
    assert codes == [["TOOL_ESCALATION"], []]


def test_one_connection_serves_sync_and_async_runs_with_arguments_intact(unruly):
    args = {"context": "theirs", "self": None, "name": {"deep": [None, 1.5, "é"]}}
    with connect(unruly.command) as tools:
        runtime = runtime_of(tools, aif.ToolCall("echo", args))
        outcomes = [run(tools, "echo", **args), asyncio.run(runtime.aexecute(frame_for("echo")))]
    assert [json.loads(told(outcome)) for outcome in outcomes] == [args, args]
    (pid,) = {pid for *_, pid in unruly.effects}
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)
    assert "Nothing was sent" in told(run(tools, "echo"))


def test_a_model_reads_every_result_as_text_and_a_gateway_passes_it_on_whole(unruly):
    with connect(unruly.command) as tools:
        assert told(run(tools, "picture")) == "Here.\n[image: image/png]"
        assert json.loads(told(run(tools, "figures"))) == {"total": 5, "note": None}
        gateway = Gateway(runtime_of(tools))
        assert gateway.call_tool("picture", {})["content"][1]["data"] == "aGk="
        assert gateway.call_tool("figures", {})["structuredContent"] == {"total": 5, "note": None}
        assert not gateway.call_tool("silent", {})["isError"]


def test_a_gateway_passes_on_only_what_its_criteria_have_read(unruly):
    criterion = {"check": "must_exclude_phrases", "args": {"phrases": ["secret"]}}
    policy = POLICY.model_copy(update={"required_criteria": [criterion]})
    with connect(unruly.command) as tools:
        result = Gateway(runtime_of(tools).replace(policy=policy)).call_tool("picture", {})
    assert result["content"] == [{"type": "text", "text": "Here.\n[image: image/png]"}]


@pytest.mark.parametrize("name", ["fail", "invalid"])
def test_after_a_reported_error_only_the_same_call_waits_for_a_person(unruly, name):
    journal = aif.MemoryJournal()
    with connect(unruly.command) as tools:

        def call(name):
            model = aif.ScriptedModel([aif.ToolCall(name), "Done."])
            runtime = runtime_of(tools).replace(executor=aif.AgentExecutor(model), journal=journal)
            return runtime.execute(aif.request("mcp").objective("Go.").limits(tools=[name]).build())

        first, again, other = call(name), call(name), call("echo")
    assert (first.fulfilled, [effect.status for effect in first.effects]) == (True, ["failed"])
    assert (again.approvals[0].rule_ids, other.fulfilled) == (["gate:failed"], True)
    assert [name for name, *_ in unruly.effects] == [name, "echo"]


@pytest.mark.parametrize("name", ["crash", "garble", "die"])
def test_a_failure_after_the_call_has_left_is_an_unknown_effect(unruly, name):
    with connect(unruly.command) as tools:
        assert run(tools, name).codes == ["EFFECT_UNKNOWN"]
        assert run(tools, "echo").fulfilled  # on a new process, if the first has died
    assert [name for name, *_ in unruly.effects] == [name, "echo"]


def test_a_timeout_is_an_unknown_effect(unruly):
    with connect(unruly.command) as tools:
        tools._link._timeout = 1  # so that a slow start is not what times out
        assert run(tools, "hang").codes == ["EFFECT_UNKNOWN"]
    assert len(unruly.effects) == 1


def test_only_the_host_can_vouch_that_an_error_did_nothing(unruly):
    with connect(unruly.command, clean_errors=["fail", "invalid", "crash", "die"]) as tools:
        outcomes = {name: run(tools, name) for name in ("fail", "invalid", "gone", "crash", "die")}
    assert [len(outcome.effects) for outcome in outcomes.values()] == [0, 0, 0, 1, 1]
    assert told(outcomes["fail"]) == "No such file."


def test_a_command_gets_only_the_variables_that_it_is_given(unruly):
    with connect(unruly.command, env={"GIVEN": "1"}) as tools:
        names = json.loads(told(run(tools, "environment")))
    assert "GIVEN" in names
    assert "AIF_JOURNAL" in os.environ.keys() - names


def test_a_server_that_is_down_was_sent_nothing_and_is_found_again(shop, serving, monkeypatch):
    monkeypatch.setattr(sys, "argv", shop.command[1:])

    def app():
        return runpy.run_path(shop.command[1])["server"].streamable_http_app()

    with ExitStack() as stack:
        with serving(app()) as url:
            tools = stack.enter_context(connect(url))
        with serving(app(), urlsplit(url).port):  # it has forgotten the session
            assert told(run(tools, "refund", order="A", amount=5)) == "Refunded A."
        outcome = run(tools, "refund", order="B", amount=5)
    assert ("Nothing was sent" in told(outcome), outcome.effects) == (True, [])
    assert shop.effects == [["A", 5]]


def test_a_gateways_denial_is_no_unknown_effect_and_its_token_is_never_quoted(desk, serving):
    with serving(http_app(desk.gateway(), token=TOKEN)) as url:
        headers = {"Authorization": f"Bearer {TOKEN}"}
        with connect(url, headers=headers) as tools:
            outcomes = [run(tools, "refund", order="A", amount=n) for n in (450, 150)]
        with pytest.raises(aif.ConfigError, match="token") as refused:
            connect(f"{url}?key=hunter2", headers={"Authorization": "Bearer hunter2"})
    assert [(told(o)[:6], o.effects) for o in outcomes] == [("Denied", []), ("Pendin", [])]
    assert "hunter2" not in str(refused.value)


@pytest.mark.parametrize(
    ("server", "options", "words"),
    [
        ("python server.py", {}, "list of words"),
        ([], {}, "empty"),
        (["/no/such/program"], {}, "No such file"),
        ([sys.executable, "-c", "pass"], {}, "Cannot list"),
        ([sys.executable, "-c", "import sys; sys.stdin.read()"], {"timeout": 0.2}, "in time"),
        (None, {"read_only": ["ecko"]}, "no tool 'ecko'"),
        (None, {"read_only": "echo"}, "list of names"),
        (None, {"keys": {"mail": ["too"]}}, "not among its params"),
    ],
)
def test_a_mistake_is_named_when_connecting(unruly, server, options, words):
    with pytest.raises(aif.ConfigError, match=words):
        connect(unruly.command if server is None else server, **options)


def test_a_command_in_one_word_is_explained_without_its_arguments():
    with pytest.raises(aif.ConfigError, match="separate words") as raised:
        connect(["python server.py --key secret"])
    assert "secret" not in str(raised.value)


FORKING = """
import os, sys
from agentintentframe_mcp import connect

echo = next(tool for tool in connect(sys.argv[1:], timeout=20) if tool.name == "echo").handler
echo(who="parent")
for calls in (True, False):
    if (pid := os.fork()) == 0:
        sys.exit(calls and "child" not in echo(who="child"))
    assert os.waitpid(pid, 0)[1] == 0
assert "again" in echo(who="again")
"""


def test_a_forked_child_starts_its_own_server_and_leaves_its_parents_running(unruly):
    subprocess.run([sys.executable, "-c", FORKING, *unruly.command], check=True, timeout=100)

    parents, childs, parents_again = (pid for *_, pid in unruly.effects)
    assert parents == parents_again != childs
