"""Read from a local folder, and from nowhere else.

fsspec would open a path by name, and follow a link that was put there after any check. So links are
resolved first, and the result is then opened one name at a time from the root, following none.
"""

import errno
import os
import re
import stat
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import agentintentframe as aif

from ._limit import MOST_BYTES, TooLarge

# The last two are how systems report a link that they were told not to follow.
_NO_SUCH_FILE = (errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG, errno.ELOOP, errno.EMLINK)


class Folder:
    def __init__(self, path: str) -> None:
        if os.open not in os.supports_dir_fd:
            raise aif.ConfigError(
                "This system cannot open a file relative to a folder, so a link could lead out of "
                "the root. Use an object store, or a POSIX system."
            )
        root = Path(os.path.expanduser(path)).absolute()  # noqa: PTH111 - Path's may raise
        if not (path and os.path.isdir(root)):  # noqa: PTH112 - as above
            # A mistyped URL is not quoted, since it may hold a key.
            shown = "of that name" if re.search("[:@?=]", path) else repr(path)
            raise aif.ConfigError(
                f"There is no folder {shown}. Name one, or a URL such as s3://bucket/prefix."
            )
        self.root = str(root)

    def read(self, artifact_id: str) -> bytes | None:
        root = Path(os.path.realpath(self.root))  # each time: a release may move a linked root
        with ExitStack() as opened:
            try:
                top = _open(opened, str(root), os.O_DIRECTORY, None)
            except OSError as error:  # as a FileNotFoundError, it would pass for a missing artifact
                raise OSError(
                    f"The folder {self.root!r} cannot be read: {error.strerror}."
                ) from None
            try:
                path = Path(os.path.realpath(root / artifact_id))
                if root not in path.parents:
                    return None
                return _read(opened, top, path.relative_to(root).parts)
            except TooLarge:
                raise
            except OSError as error:
                # EINVAL: a link became a file while it was being resolved.
                if error.errno in (*_NO_SUCH_FILE, errno.EINVAL):
                    return None
                raise OSError(f"{artifact_id!r} cannot be read: {error.strerror}.") from None


def _read(opened: ExitStack, folder: int, names: Sequence[str]) -> bytes | None:
    for name in names[:-1]:
        folder = _open(opened, name, os.O_DIRECTORY, folder)
    # Merely opening a device or a pipe can set something off, so look first as well as after.
    if not stat.S_ISREG(os.stat(names[-1], dir_fd=folder, follow_symlinks=False).st_mode):
        return None
    file = _open(opened, names[-1], os.O_NONBLOCK | os.O_NOCTTY, folder)
    found = os.fstat(file)
    if not stat.S_ISREG(found.st_mode):
        return None
    if found.st_size > MOST_BYTES:
        raise TooLarge
    with os.fdopen(file, "rb", closefd=False) as stream:
        data = stream.read(found.st_size + 1)
        return data + stream.read(MOST_BYTES - found.st_size) if len(data) > found.st_size else data


def _open(opened: ExitStack, name: str, flags: int, folder: int | None) -> int:
    descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | flags, dir_fd=folder)
    opened.callback(os.close, descriptor)
    return descriptor
