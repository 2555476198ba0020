"""Where a frame's documents come from."""

import errno
from collections.abc import Callable, Mapping
from typing import Any, Protocol

from .._bounds import MAX_INPUT_CHARS
from .._codes import Reason, raised
from .._errors import ConfigError
from .._frames.frame import RequestFrame
from .._gate.latch import Latch
from .._steps import Call, Callee, OutOfTime, Steps


class ArtifactStore(Protocol):
    """Where a frame's documents come from.

    One method, or its async twin `afetch`. Bytes are read as UTF-8.
    """

    def fetch(self, artifact_id: str) -> str | bytes | None:
        """The document. `None`, `KeyError` and `FileNotFoundError` all mean that there is none."""


class InMemoryArtifactStore:
    """Serve a mapping of id to text. A plain dict given to a runtime becomes one."""

    def __init__(self, documents: Mapping[str, str | bytes]) -> None:
        self.documents = documents

    def fetch(self, artifact_id: str) -> str | bytes | None:
        """Return the document with this id, or `None`."""
        return self.documents.get(artifact_id)


class CallableArtifactStore:
    """Fetch with a function, sync or async, of the id."""

    def __init__(self, fn: Callable[[str], Any]) -> None:
        self._callee = Callee.of(fn)

    def fetch(self, artifact_id: str) -> str | bytes | None:
        """Return what the function gives for this id."""
        return Call(self._callee, (artifact_id,)).run()  # type: ignore[no-any-return]

    async def afetch(self, artifact_id: str) -> str | bytes | None:
        """The async form of `fetch`."""
        return await Call(self._callee, (artifact_id,)).arun()  # type: ignore[no-any-return]


def source_of(store: object) -> dict[str, Any] | Callee:
    """A real dict is read in place; anything else may block."""
    if type(store) is InMemoryArtifactStore:
        store = store.documents
    if type(store) is dict:
        return store
    if isinstance(store, Mapping):
        return Callee(store.get, None)
    if (callee := Callee.on(store, "fetch")) is None:
        raise ConfigError(
            "artifacts= takes a dict of id to text, or an object with fetch(artifact_id). "
            "Wrap a function in aif.CallableArtifactStore."
        )
    return callee


def fetch_artifacts(
    frame: RequestFrame, source: dict[str, Any] | Callee, latch: Latch
) -> Steps[dict[str, str]]:
    """The text of each artifact, by id. Stops the run if one cannot be had."""
    texts: dict[str, str] = {}
    room = MAX_INPUT_CHARS
    for artifact in frame.artifacts:
        name = artifact.id
        if name not in texts:
            try:
                if isinstance(source, dict):
                    found = source.get(name)
                else:
                    found = yield Call(source, (name,), timeout=latch.remaining())
            except (KeyError, FileNotFoundError):
                found = None
            except OutOfTime:
                raise latch.out_of_time() from None
            except Exception as error:
                if isinstance(error, OSError) and error.errno == errno.EFBIG:  # left unread
                    raise latch.stop(_too_large(name)) from None
                reason = Reason("ARTIFACT_STORE_ERROR", raised(f"Fetching {name!r}", error))
                raise latch.stop(reason, repr(error)) from None
            text = _text_of(name, found)
            if isinstance(text, Reason):
                raise latch.stop(text)
            texts[name] = text
        room -= len(texts[name])
        if room < 0:
            raise latch.stop(_too_large(name))
    return texts


def _text_of(name: str, found: object) -> str | Reason:
    if found is None:
        words = f"There is no artifact {name!r}. Supply it, or correct its id in the frame."
        return Reason("ARTIFACT_NOT_FOUND", words)
    if isinstance(found, bytes):
        if len(found) > MAX_INPUT_CHARS:
            return _too_large(name)
        try:
            found = found.decode()
        except UnicodeDecodeError:
            found = None
    if not isinstance(found, str) or "\0" in found:
        words = f"The artifact {name!r} is not UTF-8 text. Extract its text, or save it as UTF-8."
        return Reason("ARTIFACT_UNREADABLE", words)
    return (found.replace("\r\n", "\n") if "\r" in found else found).removeprefix("\ufeff")


def _too_large(name: str) -> Reason:
    words = (
        f"With {name!r}, the artifacts pass the limit of {MAX_INPUT_CHARS // 2**20} MiB. "
        "Split the work into several frames."
    )
    return Reason("INPUT_TOO_LARGE", words)
