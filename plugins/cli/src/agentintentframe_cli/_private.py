"""Files that only their owner can read, as the journal is."""

import os
from functools import partial
from pathlib import Path
from typing import BinaryIO


def append_privately(path: Path) -> BinaryIO:
    """Open a file to add to it. A new one is 0600, and each folder that must be made is 0700.

    What is already there keeps its mode, which its owner may have chosen.
    """
    for folder in reversed(path.parents):
        if not folder.exists():
            folder.mkdir(0o700, exist_ok=True)
    return open(path, "ab", opener=partial(os.open, mode=0o600))
