import asyncio
import json
import socket
import subprocess
import sys
import traceback

import fsspec
import pytest

import agentintentframe as aif
from agentintentframe_files import FileStore


@pytest.fixture
def port():
    """A socket of the test's own, which refuses connections until it is told to listen."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held, f"http://127.0.0.1:{held.getsockname()[1]}"


def test_a_large_object_is_refused_without_being_downloaded(s3, read):
    bucket = s3.bucket()
    (bucket / "small").write_text("Small.")
    (bucket / "large").write_bytes(b"x" * (16 * 2**20 + 1))
    store = s3.store(bucket.name)
    assert [read(store, name) for name in ("large", "small")] == ["INPUT_TOO_LARGE", "Small."]
    downloads = [line for line in s3.log().splitlines() if "GET OBJECT" in line]
    assert [line.split()[-1] for line in downloads if bucket.name in line] == ["small"]


@pytest.mark.parametrize("fault", ["secret", "bucket", "endpoint"])
def test_a_store_that_cannot_be_read_says_why_and_shows_no_credential(s3, read, port, fault):
    bucket = s3.bucket()
    (bucket / "report").write_text("Inside.")
    place, changes, words = {
        "secret": (bucket.name, {"secret": "wrong-secret-key"}, "Check the credentials"),
        "bucket": ("no-such-bucket", {}, "There is no such bucket"),
        "endpoint": (bucket.name, {"endpoint_url": f"{port[1]}/{s3.secret}"}, "Check the endpoint"),
    }[fault]
    store = s3.store(place, **changes)
    assert read(store, "report") == "ARTIFACT_STORE_ERROR"
    assert words in read.state.error
    with pytest.raises(OSError, match=words) as raised:
        store.fetch("report")
    assert raised.value.__context__ is None
    said = f"{store!r} {read.state.outcome} {read.state.error}"
    said += "".join(traceback.format_exception(raised.value))
    assert [word for word in (s3.key, "secret-key") if word in said] == []


def test_a_silent_server_blocks_no_loop_and_times_out(s3, port):
    async def main():
        fetch = asyncio.create_task(s3.store("docs", 1, endpoint_url=port[1]).afetch("report"))
        turns = 0
        while not fetch.done():
            turns += 1
            await asyncio.wait([fetch], timeout=0.01)
        assert turns > 1
        with pytest.raises(OSError, match="did not answer in time"):
            await fetch

    port[0].listen()
    asyncio.run(main())


def test_the_listing_of_another_user_of_fsspec_is_not_trusted(s3):
    bucket = s3.bucket()
    (bucket / "old").write_text("Old.")
    store = s3.store(bucket.name, use_listings_cache=True)
    assert fsspec.filesystem("s3", **s3.options(), use_listings_cache=True).ls(bucket.name)
    (bucket / "new").write_text("New.")
    assert store.fetch("new") == b"New."


FORKING = """
import json, os, sys
from agentintentframe_files import FileStore

store = FileStore(sys.argv[1], storage_options=json.loads(sys.argv[2]), timeout=10)
for reads in (True, False):
    assert store.fetch("report") == b"Inside."
    if (pid := os.fork()) == 0:
        sys.exit(reads and store.fetch("report") != b"Inside.")
    assert os.waitpid(pid, 0)[1] == 0
assert store.fetch("report") == b"Inside."
"""


def test_a_store_works_in_a_forked_worker_and_in_its_parent_after_it_exits(s3):
    bucket = s3.bucket()
    (bucket / "report").write_text("Inside.")
    command = [sys.executable, "-c", FORKING, f"s3://{bucket.name}", json.dumps(s3.options())]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    "root",
    [
        *("s3:/key:hush@docs", "s3//key:hush@docs", " s3://key:hush@docs", "key:hush@docs"),
        *("s3://key:hush@docs", "s3://docs/key:hush@x", "s3://docs/x&secret=hush"),
        *("s3:docs?secret=hush", "file://ada:hush@host/docs", "az://docs/x;AccountKey=hush"),
    ],
)
def test_a_mistyped_root_is_refused_without_its_secret(root):
    with pytest.raises(aif.ConfigError) as raised:
        FileStore(root)
    assert "hush" not in str(raised.value)


def test_a_missing_driver_names_its_package(monkeypatch):
    monkeypatch.setitem(sys.modules, "gcsfs", None)
    with pytest.raises(aif.ConfigError, match="pip install gcsfs"):
        FileStore("gs://docs", storage_options={"token": "anon"})
