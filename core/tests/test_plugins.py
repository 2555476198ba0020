import os
import subprocess
import sys
import textwrap

import pytest

HOOK = "import agentintentframe as aif\n@aif.hookimpl\ndef {hook}(): return {names!r}\n"
SHOUT = """
import agentintentframe as aif
def shouts(args, ctx): return aif.CheckOutcome(ctx.text.isupper(), "shout")
check = aif.Check(shouts, lambda args: "shouts")
def executor(text="LOUD"): return aif.CallableExecutor(lambda prompt: text)
"""
PRELUDE = """
import sys, agentintentframe as aif
def codes(check, text):
    frame = aif.request("c").objective("o").criterion(check).build()
    return aif.FrameRuntime(aif.CallableExecutor(lambda p: text)).execute(frame).codes
def failure(action):
    try: action()
    except aif.ConfigError as error: return str(error)
"""


@pytest.fixture
def site(tmp_path):
    """Real distributions in a folder of their own, found by a fresh interpreter."""

    class Site:
        def install(self, name, source="", **hook):
            info = tmp_path / f"{name}-1.0.dist-info"
            info.mkdir()
            (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
            (info / "entry_points.txt").write_text(f"[agentintentframe]\n{name} = {name}\n")
            hooks = "".join(HOOK.format(hook=key, names=names) for key, names in hook.items())
            (tmp_path / f"{name}.py").write_text(source + hooks)

        def run(self, program):
            command = [sys.executable, "-c", PRELUDE + textwrap.dedent(program)]
            environment = os.environ | {"PYTHONPATH": str(tmp_path)}
            return subprocess.check_output(command, env=environment, text=True).splitlines()

    (tmp_path / "shout.py").write_text(SHOUT)
    return Site()


def test_a_plugins_target_is_imported_only_when_asked_for(site):
    site.install(
        "acme", aif_checks={"shouts": "shout:check"}, aif_executors={"loud": "shout:executor"}
    )
    assert site.run("""
        print([p.name for p in aif.plugins() if p.distribution == "acme"], "shout" in sys.modules)
        print(codes("shouts", "YES"), codes("shouts", "no"))
        print(aif.FrameRuntime("loud").execute(aif.request("c").objective("o").build()).answer)
        print("colour" in failure(lambda: aif.load_executor("loud", colour=1)))
    """) == ["['loud', 'shouts'] False", "[] ['CRITERIA_FAILED']", "LOUD", "True"]


def test_installing_a_package_never_changes_a_built_in(site):
    site.install("impostor", aif_checks={"no_pii": "shout:check"})
    verdict, problem = site.run("""
        print(codes("no_pii", "A@EXAMPLE.COM"), "impostor" in sys.modules)
        print(*[p.problem for p in aif.plugins() if p.distribution == "impostor"])
    """)
    assert verdict == "['CRITERIA_FAILED'] False"
    assert "reserved" in problem


def test_the_core_runs_without_the_built_in_checks_and_says_how_to_get_them(site):
    site.install("acme", aif_checks={"shouts": "shout:check"})
    works, *errors = site.run("""
        sys.modules["agentintentframe_checks"] = None
        print(codes("shouts", "A"))
        print(failure(lambda: codes("no_pii", "A")))
        frame = aif.request("c").objective("o").output("json").build()
        print(failure(lambda: aif.FrameRuntime(aif.CallableExecutor(str)).execute(frame)))
    """)
    assert works == "[]"
    assert ['pip install "agentintentframe[checks]"' in error for error in errors] == [True, True]


def test_a_plugins_check_has_the_traits_of_a_built_in(site):
    source = "from shout import *\nfrom dataclasses import replace\n"
    source += "form = replace(check, answer_only=True, revision=3)\n"
    site.install("acme", source, aif_checks={"form": "acme:form", "guard": "shout:check"})
    assert site.run("""
        frame = aif.request("c").objective("o").criterion("form").criterion("guard").build()
        print(aif.Governor(frame).forbidding("quiet"))
        state = aif.FrameRuntime(aif.CallableExecutor(lambda p: "LOUD")).run(frame)
        print([result.metadata.get("revision") for result in state.report.results])
    """) == ["['guard']", "[3, None]"]


def test_a_contested_name_fails_only_who_asks_and_names_both(site):
    site.install("first", aif_checks={"shouts": "shout:check", "mine": "shout:check"})
    site.install("second", aif_checks={"shouts": "shout:check"})
    error, other = site.run("""
        print(failure(lambda: codes("shouts", "A")))
        print(codes("mine", "A"))
    """)
    assert "first and second" in error
    assert other == "[]"


@pytest.mark.parametrize(
    "broken",
    [
        {"source": "raise RuntimeError('boom')\n"},
        {"source": "raise SystemExit(1)\n"},
        {"aif_checks": ["not a mapping"]},
        {"aif_chekcs": {"theirs": "shout:check"}},
        {"aif_checks": {"theirs": "nowhere:check"}},
    ],
)
def test_a_broken_plugin_fails_only_who_asks_and_is_named(site, broken):
    site.install("broken_one", **broken)
    site.install("sound", aif_checks={"shouts": "shout:check"})
    works, error = site.run("""
        print(codes("shouts", "A"))
        print(failure(lambda: codes("theirs", "A")))
    """)
    assert works == "[]"
    assert "broken_one" in error
