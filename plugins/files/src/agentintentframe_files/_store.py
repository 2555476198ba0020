"""The store, and which ids it will look for."""

import os
import re
from collections.abc import Mapping
from typing import Any

import agentintentframe as aif

from ._bucket import Bucket
from ._folder import Folder

_URL = re.compile(r"(?:[A-Za-z][A-Za-z0-9+.-]*::)*([A-Za-z][A-Za-z0-9+.-]*)://")
# An empty or hidden name, which covers "..", "/x" and a URL; a chain; what no name should hold; and
# a dot or a slash in percent form, which a gateway might decode once too often.
_NOT_AN_ID = re.compile(
    r"(?:^|/)(?:[./]|\Z)|::|[\\\x00-\x1f\x7f\ud800-\udfff]|%(?:25)*(?:2e|2f|5c)", re.IGNORECASE
)


class FileStore:
    """Serve the files under `root`, a folder or a URL such as `s3://bucket/prefix`.

    An id is a path below the root, with `/` between its names. `storage_options` go to the
    URL's fsspec filesystem, and `timeout` is the most seconds that a request to it may take.
    """

    def __init__(
        self,
        root: str | os.PathLike[str],
        *,
        storage_options: Mapping[str, Any] | None = None,
        timeout: float = 30.0,
    ) -> None:
        path = os.fspath(root) if isinstance(root, os.PathLike) else root
        if not isinstance(path, str) or not path.strip() or "\0" in path:
            raise aif.ConfigError("root= is a folder, or a URL such as s3://bucket/prefix.")
        if not isinstance(storage_options, Mapping | None):
            raise aif.ConfigError("storage_options= is a dict of the filesystem's options.")
        if type(timeout) not in (int, float) or not 0 < timeout < float("inf"):
            raise aif.ConfigError(f"timeout= is a number of seconds above 0, not {timeout!r}.")
        url = _URL.match(path)
        self._source: Folder | Bucket
        if url and "::" in path:
            raise aif.ConfigError("The root is a chained URL. Name a folder or a bucket directly.")
        if url and url[1] != "file":
            self._source = Bucket(url[1], path[url.end() :], storage_options or {}, timeout)
        elif storage_options:
            raise aif.ConfigError("A folder takes no storage_options=. Leave them out.")
        else:
            self._source = Folder(path.removeprefix("file://"))
        self._off_loop = aif.CallableArtifactStore(self.fetch)

    def __repr__(self) -> str:
        return f"FileStore({self._source.root!r})"

    def fetch(self, artifact_id: str) -> bytes | None:
        """The bytes, or `None` unless the id names a regular file under the root.

        Raises `OSError`, with no credential in it, if the store cannot be read; with `EFBIG`, for
        a file over 16 MiB, which is not read.
        """
        return None if _NOT_AN_ID.search(artifact_id) else self._source.read(artifact_id)

    async def afetch(self, artifact_id: str) -> str | bytes | None:
        """The async form of `fetch`."""
        return await self._off_loop.afetch(artifact_id)
