"""An address never becomes a file by mistake, and its password is never shown."""

import socket
import subprocess
import sys
import traceback
from contextlib import suppress
from pathlib import Path

import pytest
import sqlalchemy as sa
from hypothesis import given, settings
from hypothesis import strategies as st

import agentintentframe as aif
from agentintentframe_sql import SqlJournal, journal_file
from agentintentframe_sql._address import _place_of

MISTYPED = [
    "host={host} port={port} dbname=x password=hush",
    " password = 'hush hush' host={host} port={port}",
    "host={host} port={port} password=two hush",
    "host={host} port={port} dbname= password=hush",
    "host={host} port={port} pasword=hush",
    "hots={host} port={port} pass=hush",
    "host={host},port={port},password=hush",
    "Host={host};Port={port};Pwd=hush",
    "postgres://ada:hush@{host}:{port}/x",
    "postgresql+psycopg://ada:hush@{host}:{port}/x",
    "postgresql+asyncpg://ada:hush@{host}:{port}/x",
    "postgresql://{host}:{port}/x?password=hush",
    "postgresql://{host}:{port}/x?password=a@hush",
    "postgresql://{host}:{port}/x?password=a&hush=b",
    "postgresql://{host}:{port}/x?sslmode=require;password=hush",
    "postgresql://{host}:{port}/x&password=hush",
    "postgresql://ada:a@hush@{host}:{port}/x",
    "postgresql://ada:a@hush/b@{host}:{port}/x",
    "postgresql://ada:a@hush?b@{host}:{port}/x",
    "postgresql:///ada:hush@{host}:{port}/x",
    "postgresql:/ada:hush@{host}:{port}/x",
    "postgresql//ada:hush/b@{host}:{port}/x",
    "postgresql://ada:hush/x",
    "'postgresql://ada:hush@{host}:{port}/x'",
    "DATABASE_URL=postgresql://ada:hush@{host}:{port}/x",
    "jdbc:postgresql://{host}:{port}/x?password=hush",
    "jdbc:oracle:thin:ada/hush@{host}",
    "mysql://ada:hush@{host}:{port}/x",
    "mysql:/ada:hush@{host}/x",
    "sqlite:///postgresql://ada:hush@{host}/x",
    "ada:hush/b@{host}/x",
    "{host}:{port}/x",
    "runs.db?password=hush",
    "${{DATABASE_URL}}",
]


@pytest.fixture
def nowhere(tmp_path, monkeypatch):
    """A port that we hold and don't listen on, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield dict(zip(("host", "port"), held.getsockname(), strict=True))


@pytest.mark.parametrize("address", MISTYPED)
def test_an_address_that_fails_makes_no_file_and_shows_no_password(address, nowhere, caplog):
    with caplog.at_level("DEBUG"), pytest.raises((aif.ConfigError, aif.JournalError)) as raised:
        SqlJournal(address.format(**nowhere), wait_seconds=1)

    assert "hush" not in "".join(traceback.format_exception(raised.value)) + caplog.text
    assert list(Path().iterdir()) == []


def test_a_url_that_was_made_a_path_is_still_not_a_file(nowhere):
    with pytest.raises(aif.ConfigError, match="mistyped"):
        SqlJournal(Path("postgresql://ada:a/hush@db/x").absolute())


@pytest.mark.parametrize(
    "name",
    [
        *("runs.db", "postgres.db", "postgres/runs.db", "passwords.db", "ada@example.com.db"),
        *("2027-01-04T10:30:00.db", "user=ada/runs.db", "year=2027/month=1/runs.db", "my runs"),
    ],
)
def test_an_ordinary_name_is_a_file(name, nowhere):
    SqlJournal(name).close()
    assert journal_file(name) == Path(name).absolute()
    assert Path(name).is_file()


def test_a_file_that_an_earlier_release_named_after_a_libpq_string_is_not_passed_over(nowhere):
    address = "host={host} port={port} password=hush".format(**nowhere)
    Path(address).touch()
    with pytest.raises(aif.ConfigError, match="rename it"):
        SqlJournal(address)


@pytest.mark.parametrize(
    "form",
    [
        "host={host} port={port} dbname={database} user={username} password=hush",
        "dbname = {database} host='{host},{host}' port={port},{port} user=aif password='a hush'",
        "postgresql://{host}:{port}/{database}?user={username}&password=hush",
    ],
)
def test_every_form_reaches_the_same_database_and_hides_its_password(form, postgres):
    url = postgres.new_database()
    frame = aif.request("desk").objective("Work.").build()
    with SqlJournal(form.format(**sa.make_url(url)._asdict())) as journal, SqlJournal(url) as same:
        aif.FrameRuntime(aif.CallableExecutor(str), journal=journal).execute(frame, run_id="t1")

        assert [run.run_id for run in same.runs()] == ["t1"]
        assert "hush" in journal.address.password
        assert "hush" not in f"{journal!r} {journal.address!r} {journal.address}"


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(
    st.sampled_from(
        ["postgresql://ada:{}@db/x", "postgresql://db/x?password={}", "host=db password={}"]
    ),
    st.lists(st.sampled_from(["hush", *"@:/?&=#% '\\"]), max_size=6),
)
def test_no_piece_of_a_password_lands_in_a_part_that_is_shown(form, pieces):
    with suppress(aif.ConfigError):
        assert "hush" not in repr(_place_of(form.format("".join(pieces))))


@pytest.mark.parametrize("command", ["runs list", "runs list --journal"])
@pytest.mark.parametrize("address", [MISTYPED[1], "mysql:/ada:a/hush@db", "sqlite:///x?pwd=hush"])
def test_the_command_line_does_the_same(command, address, nowhere, monkeypatch):
    words = [*command.split(), address := address.format(**nowhere)]
    if "--journal" not in words:
        monkeypatch.setenv("AIF_JOURNAL", words.pop())
    aif_command = [sys.executable, "-m", "agentintentframe_cli", *words]
    done = subprocess.run(aif_command, capture_output=True, text=True)

    assert (done.returncode != 0, "journal" in done.stderr) == (True, True)
    assert [word for word in ("hush", "Traceback") if word in done.stdout + done.stderr] == []
    assert list(Path().iterdir()) == []


@pytest.mark.parametrize("address", ["postgresql://ada:hush@127.0.0.1/x", "dbname=x password=hush"])
def test_without_the_driver_postgresql_gives_the_install_command(address, monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(aif.ConfigError, match=r"pip install .agentintentframe\[postgresql\]"):
        journal_file(address)
    assert journal_file("team=ops").name == "team=ops"
