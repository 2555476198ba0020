import subprocess
import sys
import warnings

import pytest

import agentintentframe as aif


def refuses(self, frame):
    yield aif.Reason("UNENFORCEABLE", "Not here.")


async def later(self, *given):
    return None


def executor(*bases, **members):
    return type("Mine", bases, {"execute": lambda self, invocation: None} | members)()


def model(**members):
    needed = {"name": "m", "price_key": "m", "complete": lambda self, system, turns, tools: None}
    return type("Mine", (), needed | members)()


@pytest.mark.parametrize("name", ["admitt", "amdit", "admt", "Admit", "aadmit", "admits"])
def test_a_misspelt_admit_is_refused(name):
    with pytest.raises(aif.ConfigError, match=f"Mine.{name} .* meant as admit,"):
        aif.FrameRuntime(executor(**{name: refuses}))


@pytest.mark.parametrize(
    ("name", "value", "meant"),
    [
        ("admitt", lambda self, frame: [], "admit"),
        ("enforce", {"tools"}, "enforces"),
        ("enforcs", property(lambda self: 1 / 0), "enforces"),
        ("modles", [aif.ModelSpec("m", "m")], "models"),
        ("calls_model", False, "calls_models"),
        ("expectAssessment", True, "expect_assessment"),
        ("a_execute", later, "aexecute"),
    ],
)
def test_another_slip_in_an_executor_draws_a_warning(name, value, meant):
    with pytest.warns(UserWarning, match=f"Mine.{name} .* meant as {meant},"):
        aif.FrameRuntime(executor(**{name: value}))


@pytest.mark.parametrize(
    ("name", "value"), [("count_token", len), ("list_prices", len), ("acomplet", later)]
)
def test_a_slip_in_a_model_draws_a_warning(name, value):
    with pytest.warns(UserWarning, match=f"Mine.{name} is never used"):
        aif.FrameRuntime(aif.AgentExecutor(model(**{name: value})))


def test_a_slip_in_a_store_draws_a_warning():
    store = type("Mine", (), {"fetch": lambda self, name: None, "afecth": later})()
    with pytest.warns(UserWarning, match="meant as afetch"):
        aif.FrameRuntime(executor(), artifacts=store)


def test_an_override_that_misses_its_inherited_hook_draws_a_warning():
    with pytest.warns(UserWarning, match="meant as admit"):
        aif.FrameRuntime(executor(type("Base", (), {"admit": refuses}), admitt=refuses))


@pytest.mark.parametrize(
    "members",
    [
        {"admit": refuses, "admits": refuses},
        {"admits": refuses, "execute": lambda self, invocation: self.admits(invocation.frame)},
        {"_admit": refuses, "admin": refuses, "audit": refuses, "admitted": 0, "admits": 3},
        {"model": property(lambda self: 1 / 0), "enforce": refuses, "executed": 0},
    ],
)
def test_an_executors_own_similar_members_are_left_in_peace(members):
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        aif.FrameRuntime(executor(**members))
    assert warned == []


def printed_by(program):
    command = [sys.executable, "-c", f"import os, sys, agentintentframe as aif\n{program}"]
    return subprocess.run(command, env={}, capture_output=True, text=True, check=True).stdout


def test_dir_has_the_names_that_load_late():
    assert printed_by("print(set(aif.__all__) - set(dir(aif)))") == "set()\n"


def test_listing_plugins_changes_no_variable():
    program = "before = dict(os.environ); aif.plugins(); print(os.environ == before)"
    assert printed_by(program) == "True\n"


@pytest.mark.parametrize(("name", "extra"), [("find_patterns", "checks"), ("listed_price", "sdk")])
def test_a_name_whose_provider_is_missing_says_what_to_install(name, extra, monkeypatch):
    monkeypatch.setitem(sys.modules, f"agentintentframe_{extra}", None)
    monkeypatch.delitem(vars(aif), name, raising=False)
    with pytest.raises(ImportError, match=rf"pip install .agentintentframe\[{extra}\]"):
        getattr(aif, name)
