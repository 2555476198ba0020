"""Write one run's evidence."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Self

import agentintentframe as aif
from agentintentframe.storage import make_private_folder

from .._records import Digest
from .._roles.providers import uses_network
from .manifest import MANIFEST, Key, Manifest, require_key, write_file, write_manifest
from .result import PipelineResult, derive
from .trace import RunTrace, trace_of_frame

TRACE, RESULT = "trace/run_trace.json", "result/final_result.json"


class RunManifest(Manifest):
    run_id: str
    files: dict[str, Digest]


class EvidenceFolder:
    """A folder to which one run's evidence is written, signed if there is a `signing_key`.

    Enter it with `with` before the run, so that a folder that cannot be used costs nothing.
    Entering raises `ConfigError` if the folder holds evidence, whole or not, or is being written.
    """

    def __init__(self, path: str | os.PathLike[str], signing_key: Key = None) -> None:
        require_key(signing_key)
        self.path = Path(path)
        self._key = signing_key

    def __enter__(self) -> Self:
        claim(self.path, (self.path / TRACE).parent, [self.path / RESULT])
        return self

    def __exit__(self, *exception: object) -> None:
        with suppress(OSError):  # it goes only if nothing was written
            (self.path / TRACE).parent.rmdir()

    def write_run(self, journal: aif.Journal, run_id: str) -> PipelineResult:
        """Write the evidence of a single frame's run, as it stands in the journal."""
        return self.write(trace_of_frame(journal, run_id))

    def write(self, trace: RunTrace) -> PipelineResult:
        """Write a trace, the result derived from it and the manifest, and return the result."""
        result, files = derive(trace), {}
        # Offline work is done again sooner than a disk is flushed, and the hashes show any loss.
        flush = trace.kind == "frame" or uses_network(trace.config)
        for name, record in ((TRACE, trace), (RESULT, result)):
            content = record.model_dump_json(indent=2).encode() + b"\n"
            files[name] = write_file(self.path / name, content, flush)
        write_manifest(self.path, {"run_id": result.run_id, "files": files}, self._key, flush)
        return result


def claim(folder: Path, token: Path, others: list[Path]) -> None:
    """Making the folder `token` succeeds for one writer only. Each folder made is private."""
    try:
        if folder.exists() and not folder.is_dir():
            raise aif.ConfigError(f"{folder} is a file. Name a new folder for the evidence.")
        if any(path.exists() for path in (folder / MANIFEST, *others)):
            raise FileExistsError
        make_private_folder(token.parent)
        token.mkdir(0o700)
    except FileExistsError:
        words = f"{folder} already holds evidence, which is never overwritten. Name a new folder."
        raise aif.ConfigError(words) from None
    except OSError as error:
        words = f"{folder} cannot be written: {error.strerror}. Name another folder."
        raise aif.ConfigError(words) from None
