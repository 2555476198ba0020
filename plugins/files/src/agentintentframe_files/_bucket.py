"""Read from an object store through fsspec.

An SDK's error text may hold a signed URL or a key, so none of it is passed on, even as a cause.
"""

import os
import re
from collections.abc import Mapping
from typing import Any

import agentintentframe as aif
from agentintentframe import forks

from ._limit import MOST_BYTES, TooLarge

# Stores of flat keys only. Over HTTP, SFTP and the like, a redirect or a link could leave the root.
_PACKAGES = {
    "s3": "s3fs",
    "gs": "gcsfs",
    "gcs": "gcsfs",
    "az": "adlfs",
    "abfs": "adlfs",
    "memory": "fsspec",
}
_BUCKET = r"[A-Za-z0-9][A-Za-z0-9._-]*"
_CREDENTIAL = re.compile(r":[^/:]*@|(?:password|secret\w*|account_?key|[&;]sig)=", re.IGNORECASE)
_MOST_KEY_BYTES = 1024


class Bucket:
    def __init__(
        self, protocol: str, place: str, options: Mapping[str, Any], timeout: float
    ) -> None:
        if protocol not in _PACKAGES:
            raise aif.ConfigError(
                f"An id cannot be kept inside a {protocol}:// root. Use a folder, or one of "
                f"{', '.join(f'{known}://' for known in _PACKAGES)}."
            )
        bucket, _, prefix = place.rstrip("/").partition("/")
        # These start a version's name: "?" on each service, and "#" on Google's.
        self._suffix = re.compile(r"\?" if _PACKAGES[protocol] == "s3fs" else r"[?#]")
        if (
            not re.fullmatch(_BUCKET, bucket)
            or self._suffix.search(prefix)
            or _CREDENTIAL.search(prefix)
        ):
            raise aif.ConfigError(  # not quoted, since what is wrong with it may be a password
                f"Write the root as {protocol}://BUCKET or {protocol}://BUCKET/PREFIX. Credentials "
                "and the endpoint go in storage_options= or the environment."
            )
        self._prefix = f"{prefix}/" if prefix else ""
        self._bucket = f"{protocol}://{bucket}"
        self.root = f"{self._bucket}/{prefix}".rstrip("/")
        self._protocol = protocol
        self._options = dict(options)
        self._timeout = timeout
        self._connection = os.getpid(), self._connect()
        forks.after_fork(self._leave_to_parent)

    def _leave_to_parent(self) -> None:
        forks.leave_to_parent(self._connection[1])

    def read(self, artifact_id: str) -> bytes | None:
        key = self._prefix + artifact_id
        if self._suffix.search(artifact_id) or len(key.encode()) > _MOST_KEY_BYTES:
            return None
        try:
            return self._download(f"{self._bucket}/{key}")
        except TooLarge:
            raise
        except Exception as error:
            if _is_missing_object(error):
                return None
            words = f"{self.root} cannot be read ({type(error).__name__}). {_remedy(error)}"
        raise OSError(words)

    def _download(self, url: str) -> bytes | None:
        if self._connection[0] != os.getpid():  # a filesystem's loop does not survive a fork
            self._connection = os.getpid(), self._connect()
        filesystem = self._connection[1]
        in_time = {"timeout": self._timeout} if filesystem.async_impl else {}
        found = filesystem.info(url, **in_time)
        if found["type"] != "file":
            return None
        if found["size"] > MOST_BYTES:
            raise TooLarge
        if found["size"] == 0:  # a range of an empty object is an error
            return b""
        # Up to the limit and not to that size: the object may have been replaced since.
        return bytes(filesystem.cat_file(url, start=0, end=MOST_BYTES + 1, **in_time))

    def _connect(self) -> Any:
        import fsspec  # type: ignore[import-untyped]

        package = _PACKAGES[self._protocol]
        fresh = {"use_listings_cache": False, "skip_instance_cache": True, "asynchronous": False}
        try:
            return fsspec.filesystem(self._protocol, **self._options | fresh)
        except ImportError:
            words = f"{self._protocol}:// needs another package. Run: pip install {package}"
        except Exception as error:
            words = f"{package} could not be set up ({type(error).__name__}). {_remedy(error)}"
        raise aif.ConfigError(words)


def _is_missing_object(error: Exception) -> bool:
    """A missing bucket and a missing file of credentials raise the same type."""
    return isinstance(error, FileNotFoundError) and not (error.filename or _lacks_bucket(error))


def _lacks_bucket(error: Exception) -> bool:
    response = getattr(error.__cause__, "response", None)
    return isinstance(response, dict) and response.get("Error", {}).get("Code") == "NoSuchBucket"


def _remedy(error: Exception) -> str:
    if _lacks_bucket(error):
        return "There is no such bucket."
    if isinstance(error, PermissionError):
        return "Check the credentials, and that they may read and list the root."
    if isinstance(error, TimeoutError):
        return "It did not answer in time. Check the endpoint, or raise timeout=."
    return "Check the endpoint, the credentials and storage_options=."
