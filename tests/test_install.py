"""The project installs and runs away from the checkout, by each route that the README gives."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
from uv import find_uv_bin

from agentintentframe import __version__
from agentintentframe_conformance import ScriptedProvider

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
MEMBERS = {
    (project := tomllib.loads(file.read_text("utf-8"))["project"])["name"]: project
    for pattern in PROJECT["tool"]["uv"]["workspace"]["members"]
    for file in ROOT.glob(f"{pattern}/pyproject.toml")
}
UV = find_uv_bin()


def name_in(requirement):
    return re.match(r"[\w-]+", requirement)[0].lower()


def lists_in(project):
    return [project["dependencies"], *project.get("optional-dependencies", {}).values()]


def run(*command, cwd, variables=None):
    environment = {
        k: v for k, v in os.environ.items() if not k.endswith(("_API_KEY", "VIRTUAL_ENV"))
    } | (variables or {})
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """The working tree as a repository of its own, at a path with a space in it."""
    folder = tmp_path_factory.mktemp("install") / "a clone"
    shutil.copytree(
        ROOT, folder, ignore=shutil.ignore_patterns(".*", "__pycache__", "dist", "uv.lock")
    )
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "test"]):
        run(*git, *arguments, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheels(clone, tmp_path_factory):
    """Each is built from its sdist, away from the checkout."""
    folder = tmp_path_factory.mktemp("wheels")
    run(UV, "build", "--all-packages", "--out-dir", folder, cwd=clone)
    return folder


@pytest.fixture
def elsewhere(tmp_path):
    shutil.copytree(ROOT / "examples/incident", tmp_path, dirs_exist_ok=True)
    run(UV, "venv", "--python", sys.executable, "env", cwd=tmp_path)
    return tmp_path


def assert_the_example_runs(folder):
    arguments = ["run", "frame.yaml", "--artifact", "incident-4471=report.txt", "--json"]
    outcome = json.loads(run(folder / "env/bin/aif", *arguments, cwd=folder))
    assert "9,800 customers" in outcome["answer"]
    assert "@" not in outcome["answer"]


def test_the_readmes_first_command_runs_the_example_with_no_key(clone):
    readme = (clone / "README.md").read_text("utf-8")
    command = re.search(r"(?ms)^```sh\n(.*?)^```", readme)[1]
    answer = run("bash", "-e", "-c", command, cwd=clone)
    assert "## Customer Impact" in answer
    assert re.search(r"(?ms)^```text\n.*?(^## .*?)^```", readme)[1] in answer


def test_the_wheels_run_and_bring_no_sdk(wheels, elsewhere):
    wanted = f"agentintentframe[cli]=={__version__}"
    run(UV, "pip", "install", "--python", "env", "--find-links", wheels, wanted, cwd=elsewhere)
    assert_the_example_runs(elsewhere)
    arguments = "run frame.yaml --artifact incident-4471=report.txt --executor openai --model m"
    command = [elsewhere / "env/bin/aif", *arguments.split()]
    done = subprocess.run(command, cwd=elsewhere, capture_output=True, text=True)
    assert done.returncode == 2
    assert "agentintentframe[openai]" in done.stderr
    installed = run(UV, "pip", "freeze", "--python", "env", cwd=elsewhere)
    assert not re.search("psycopg|genai-prices", installed)


def test_the_newest_pip_installs_from_a_git_url(clone, elsewhere):
    run(UV, "pip", "install", "--python", "env", "--upgrade", "pip", cwd=elsewhere)
    wanted = f"agentintentframe[cli] @ git+{clone.as_uri()}"
    run(elsewhere / "env/bin/pip", "install", "--no-cache-dir", wanted, cwd=elsewhere)
    assert_the_example_runs(elsewhere)


@pytest.mark.extras
@pytest.mark.timeout(900)
@pytest.mark.parametrize("source", ["wheels", "git"])
@pytest.mark.parametrize("installer", ["uv", "pip"])
@pytest.mark.parametrize("extra", PROJECT["project"]["optional-dependencies"])
def test_an_extra_installs_and_runs_alone(extra, installer, source, clone, wheels, elsewhere):
    name = f"agentintentframe[{extra}]"
    wanted = {
        "wheels": ["--find-links", wheels, f"{name}=={__version__}"],
        "git": [f"{name} @ git+{clone.as_uri()}"],
    }
    install = [UV, "pip", "install", "--python", "env"]
    if installer == "pip":
        run(*install, "--upgrade", "pip", cwd=elsewhere)
        fresh = ["--no-cache-dir"] * (source == "git")
        install = [elsewhere / "env/bin/pip", "install", "--no-compile", *fresh]
    run(*install, *wanted[source], cwd=elsewhere)
    with ScriptedProvider(["It failed."]) as provider:
        program = [elsewhere / "env/bin/python", ROOT / "tests/use_extra.py", extra]
        assert "It failed." in run(*program, cwd=elsewhere, variables=provider.env)
    shutil.rmtree(elsewhere / "env")  # together they would take many gigabytes


def test_each_wheel_is_typed_licensed_and_free_of_paths(wheels):
    assert len(list(wheels.glob("*.whl"))) == len(MEMBERS) + 1
    for wheel in wheels.glob("agentintentframe_*.whl"):
        names = {Path(name).name for name in zipfile.ZipFile(wheel).namelist()}
        assert {"py.typed", "LICENSE"} <= names
    [root] = [zipfile.ZipFile(wheel) for wheel in wheels.glob("agentintentframe-*.whl")]
    [metadata] = [root.read(name).decode() for name in root.namelist() if "METADATA" in name]
    assert not re.search(r"(?m)^Requires-Dist: .*file:", metadata)


def test_every_wheel_has_the_cores_version_and_pins_its_siblings_to_it(wheels):
    for wheel in map(zipfile.ZipFile, wheels.glob("*.whl")):
        [metadata] = [wheel.read(name).decode() for name in wheel.namelist() if "METADATA" in name]
        pins = re.findall(
            r"(?m)^(?:Version: |Requires-Dist: agentintentframe[^=\n]*=*)([^;\n]*)", metadata
        )
        assert set(pins) == {__version__}


def test_each_extra_names_every_sibling_that_it_needs():
    """pip would ask a public index for any that is left out."""
    plain, extras = PROJECT["project"]["dependencies"], PROJECT["project"]["optional-dependencies"]
    for requirements in [], *extras.values():
        listed = set(map(name_in, plain + requirements))
        needs = {name_in(need) for name in listed for need in MEMBERS[name]["dependencies"]}
        assert needs & MEMBERS.keys() <= listed
    assert set(map(name_in, plain + extras["all"])) == MEMBERS.keys()


def test_the_lock_names_no_host_and_pins_every_dependency():
    lock = (ROOT / "requirements.lock").read_text("utf-8")
    assert "://" not in lock
    lists = [needs for m in MEMBERS.values() for needs in lists_in(m)]
    needs = {name_in(need) for each in lists for need in each}
    assert [need for need in needs - MEMBERS.keys() if f"\n{need}==" not in f"\n{lock}"] == []
