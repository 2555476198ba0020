"""A folder's manifest. It is written last and at once, so it is there only if all else is."""

import hmac
import json
import os
from pathlib import Path
from typing import Any

from pydantic import StrictInt
from pydantic_core import from_json

import agentintentframe as aif
from agentintentframe.storage import open_private_file

from .._records import Digest, Record, digest_of, sha256
from .trace import EvidenceError

MANIFEST = "manifest.json"
FORMAT = 1
Key = str | bytes | None

_MOST_BYTES = 256 * 2**20
_MOST_VALUES = 2**24  # more than a trace of that size has; each takes far more memory than text
_SHORTEST_KEY = 16


class Manifest(Record):
    """What a run's and a batch's have in common."""

    format: StrictInt
    signature: Digest | None


def require_key(key: Key) -> None:
    if key is not None and not (isinstance(key, str | bytes) and len(key) >= _SHORTEST_KEY):
        raise aif.ConfigError(f"A signing key needs at least {_SHORTEST_KEY} random bytes.")


def write_file(path: Path, content: bytes, flush: bool) -> str:
    """Write a new, private file, with `flush` through to the disk, and return its hash."""
    with open_private_file(path, "xb") as file:
        file.write(content)
        if flush:
            file.flush()
            os.fsync(file.fileno())
    return sha256(content)


def write_manifest(folder: Path, members: dict[str, Any], key: Key, flush: bool = True) -> None:
    members = {"format": FORMAT, **members}
    members["signature"] = _signature(members, key)
    draft = folder / f"{MANIFEST}.partial"
    write_file(draft, json.dumps(members, indent=2).encode() + b"\n", flush)
    draft.rename(folder / MANIFEST)


def read_file(folder: Path, name: str) -> tuple[Any, str]:
    """Its JSON and its hash. Raises `EvidenceError`."""
    path = folder / name
    try:
        if not path.is_file():
            raise EvidenceError(f"{name} is missing.")
        if path.stat().st_size > _MOST_BYTES:
            raise EvidenceError(f"{name} is larger than {_MOST_BYTES // 2**20} MiB.")
        content = path.read_bytes()
    except OSError as error:
        raise EvidenceError(f"{name} cannot be read: {error.strerror}.") from None
    if sum(map(content.count, b",[{")) > _MOST_VALUES:
        raise EvidenceError(f"{name} holds more than {_MOST_VALUES:,} values.")
    try:
        data = from_json(content.removeprefix(b"\xef\xbb\xbf"), allow_inf_nan=False)
    except ValueError as error:
        raise EvidenceError(f"{name} is not valid JSON: {error}.") from None
    return data, sha256(content)


def read_manifest(folder: Path, key: Key) -> dict[str, Any]:
    """With a key, it must bear that key's signature. Raises `EvidenceError`."""
    if not os.path.isdir(folder):  # noqa: PTH112 - pathlib's raises for a name that is too long
        raise EvidenceError(f"There is no folder {folder}. Name the one that --out was given.")
    if not os.path.lexists(folder / MANIFEST):
        raise EvidenceError(
            f"{MANIFEST} is missing, so this is no folder of evidence, or its run never finished."
        )
    members, _ = read_file(folder, MANIFEST)
    if not isinstance(members, dict) or members.get("format") != FORMAT:
        raise EvidenceError(f"{MANIFEST} is not of format {FORMAT}. A newer release may read it.")
    signed = {name: value for name, value in members.items() if name != "signature"}
    if key is not None:
        expected, found = str(_signature(signed, key)), str(members.get("signature"))
        if not hmac.compare_digest(expected.encode(), found.encode()):
            raise EvidenceError(f"{MANIFEST} is not signed with this key, or has been changed.")
    return members


def _signature(members: dict[str, Any], key: Key) -> str | None:
    if key is None:
        return None
    secret = key.encode() if isinstance(key, str) else key
    return hmac.new(secret, f"evidence {digest_of(members)}".encode(), "sha256").hexdigest()
