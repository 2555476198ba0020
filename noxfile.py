"""Is the repository right? Whether it works once installed is tox's question."""

import os
import shutil
from pathlib import Path

import nox

nox.options.default_venv_backend = "uv|venv"
nox.options.sessions = ["lint", "types", "tests", "newest"]

# Tests start many interpreters, and each would compile the frameworks again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

LOCK = "requirements.lock"
PEERS = ("instructor", "openai-agents", "agent-governance-toolkit-core", "presidio-analyzer")
# The packages whose module has another name.
MODULES = (
    "agentintentframe-core=agentintentframe,google-re2=re2,opentelemetry-api=opentelemetry,"
    "phonenumberslite=phonenumbers,PyYAML=yaml"
)
TOX = ("tox", "run-parallel", "--parallel=2", "--parallel-no-spinner")
_PATTERNS = nox.project.load_toml("pyproject.toml")["tool"]["uv"]["workspace"]["members"]
MEMBERS = [file.parent for folder in _PATTERNS for file in Path().glob(f"{folder}/pyproject.toml")]


def install(session: nox.Session, *more: str) -> None:
    """The locked third parties, then every member of the workspace, editable."""
    session.install("--requirement", LOCK)
    session.install("--no-deps", *(f"--editable={member}" for member in MEMBERS))
    if more:
        session.install(*more)


@nox.session
def lint(session: nox.Session) -> None:
    session.install("--constraint", LOCK, "deptry", "import-linter", "ruff")
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")
    sources = os.pathsep.join(str(member / "src") for member in MEMBERS)
    session.run("lint-imports", "--no-cache", env={"PYTHONPATH": sources})
    for member in MEMBERS:  # each declares what it imports, and nothing else
        with session.chdir(member):
            session.run("deptry", "src", "--package-module-name-map", MODULES, log=False)


@nox.session
def types(session: nox.Session) -> None:
    install(session)
    session.run("mypy", *(str(member / "src") for member in MEMBERS))


@nox.session
def tests(session: nox.Session) -> None:
    """The adapters' conformance suites are left to `newest`, which runs them from wheels."""
    install(session)
    usual = "-q --numprocesses=2 --dist=worksteal --ignore-glob=adapters/*/test_conformance.py"
    session.run("pytest", *(session.posargs or usual.split()))


@nox.session
def api(session: nox.Session) -> None:
    """Fuzz the HTTP API. schemathesis's pins clash with the frameworks', so uv runs it apart."""
    install(session)
    session.run("python", "plugins/server/tests/fuzz_api.py", "uv", "tool", "run", "schemathesis")


@nox.session
def docs(session: nox.Session) -> None:
    """Rewrite the generated parts of the docs. The tests fail while they are stale."""
    install(session)
    session.run("python", "docs/generate.py")


@nox.session
def benchmarks(session: nox.Session) -> None:
    """Run every benchmark, or those named, and rewrite the table in the docs."""
    install(session, "uv")
    # The peers' pins clash with the frameworks', and the comparison is with their newest releases.
    peers = Path(session.create_tmp()) / "peers"
    ours = ("--editable=core", "--editable=plugins/checks")
    session.run("uv", "venv", "--quiet", "--clear", "--python", "python", peers)
    session.run("uv", "pip", "install", "--quiet", "--python", peers, *ours, *PEERS)
    session.run("python", "benchmarks/run.py", peers / "bin/python", *session.posargs)


@nox.session
def newest(session: nox.Session) -> None:
    """The matrix's newest rows, the core's included, since the lock holds pydantic back."""
    session.install("tox", "uv")
    session.run(*TOX, "-m", "newest")


@nox.session
def matrix(session: nox.Session) -> None:
    """Run every tox environment and publish the results, failures included."""
    session.install("tox", "uv")
    environments = str(session.run("tox", "list", "-q", "--no-desc", silent=True)).split()
    reports = Path(session.create_tmp()).resolve() / "reports"
    shutil.rmtree(reports, ignore_errors=True)
    reports.mkdir()
    try:
        session.run(*TOX, env={"AIF_REPORTS": str(reports)})
    finally:
        reporting = (name for name in environments if not name.startswith("mcp"))
        session.run("python", "contract-tests/matrix/render.py", reports, *reporting)


@nox.session
def lock(session: nox.Session) -> None:
    """Pin every third party. uv's own lock file would tie the repository to one index."""
    session.install("uv")
    options = "--quiet --upgrade --all-packages --all-extras --no-emit-workspace --no-hashes"
    session.run("uv", "export", *options.split(), "--no-header", "--output-file", LOCK)
