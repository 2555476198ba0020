"""Files that hold content are readable by their owner alone, whatever the umask.

What is already there keeps its mode, which its owner may have chosen.
"""

import os
from functools import partial
from pathlib import Path
from typing import BinaryIO, Literal


def make_private_folder(folder: Path) -> None:
    """Make the folder, and those above it, where they are missing. Each new one is 0700."""
    for part in reversed([folder, *folder.parents]):
        if not part.exists():
            part.mkdir(0o700, exist_ok=True)


def open_private_file(path: Path, mode: Literal["ab", "xb"]) -> BinaryIO:
    """Open a file for writing, in a folder that is made if need be. A new file is 0600."""
    make_private_folder(path.parent)
    return open(path, mode, opener=partial(os.open, mode=0o600))
