"""From the batch's frame and one item to that item's job."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import agentintentframe as aif
from agentintentframe.storage import encode_policy

from .._errors import Misuse
from .._runtime import describe_executor, is_extractive
from .basis import Bases, Basis
from .items import BadRow, Id, Item
from .keys import digest

_USUAL_FIELDS = ("text", "document", "content", "body")
_ADDED = {"name": "document", "id": "document"}


@dataclass(frozen=True, eq=False, kw_only=True)
class ItemJob(aif.Job):
    """`key` is a digest of the item, so an item that has changed is other work.

    `turn` is its place among the jobs given to an engine, which must hand it back.
    """

    id: Id
    line: int | None
    key: str
    turn: int = 0


class Template:
    """What the items share.

    `work` is a digest of all that the command line gives them. Work with another `purpose` is
    never taken for an edit of this.
    """

    def __init__(
        self,
        frame: aif.RequestFrame,
        runtime: aif.FrameRuntime,
        files: Mapping[str, bytes] | None = None,
        context: Mapping[str, Any] | None = None,
        retry_failed: bool = False,
    ) -> None:
        self._frame, self._files, self._context = frame, dict(files or {}), context
        self._retry_failed, self._bases = retry_failed, Bases(frame, runtime)
        self.purpose = [frame.capability, context]
        self._open = [ref for ref in frame.artifacts if ref.id not in self._files]
        self._has_store = runtime.options["artifacts"] != {}
        self._inputs = {name.casefold(): name for name in frame.inputs}
        criteria = (*frame.criteria, *runtime.policy.required_criteria)
        self._needs_source = is_extractive(runtime.executor) or any(
            criterion.check == "figures_in_artifacts" for criterion in criteria
        )
        executor = describe_executor(runtime.executor, None)
        policy, tools = encode_policy(runtime.policy), sorted(tool.name for tool in runtime.tools)
        shared = frame.to_dict() | {"trace_id": None}
        self.work = digest([shared, self._files, context, executor, policy, tools], 8)

    def basis_of(self, item: Item) -> Basis:
        if not (self._has_store and self._open) or item.text is not None:
            return self._bases.of(())
        names = {name.casefold() for name in item.fields}
        own = {ref.id for ref in self._open if names & {ref.name.casefold(), ref.id.casefold()}}
        return self._bases.of(tuple(dict.fromkeys(r.id for r in self._open if r.id not in own)))

    def job(self, item: Item, key: str, run_id: str | None) -> ItemJob | BadRow:
        """The same item always gives the same job. Raises `Misuse` if no item could fit."""
        try:
            inputs, texts, added = self._divide(item)
            own = aif.RequestFrame.from_dict(
                {"capability": "item", "objective": "item", "inputs": inputs, "artifacts": added}
            )
            own.to_json().encode()
        except aif.ConfigError as error:
            return BadRow(item.id, item.line, str(error).replace("Invalid frame: inputs.", ""))
        except ValueError:
            return BadRow(item.id, item.line, "It holds half of a surrogate pair. Mend the text.")
        frame = self._frame.model_copy(
            update={
                "trace_id": own.trace_id,
                "inputs": self._frame.inputs | own.inputs,
                "artifacts": self._frame.artifacts + own.artifacts,
            }
        )
        return ItemJob(
            frame,
            run_id,
            {**self.basis_of(item).documents, **self._files, **texts},
            self._context,
            retry_failed=self._retry_failed,
            id=item.id,
            line=item.line,
            key=key,
        )

    def _divide(self, item: Item) -> tuple[dict[str, Any], dict[str, str], list[dict[str, str]]]:
        """The item's inputs, its artifacts' texts by id, and any artifact to add to the frame."""
        inputs, texts = dict(item.fields), {}
        names = {name.casefold(): name for name in inputs}
        for ref in self._open:
            name = names.get(ref.name.casefold()) or names.get(ref.id.casefold())
            if name in inputs:
                texts[ref.id] = _field_text(name, inputs)
        missing = list(dict.fromkeys(ref.id for ref in self._open if ref.id not in texts))
        added = []
        if item.text is not None:
            if len(missing) > 1:
                raise Misuse(
                    f"A folder's file fills one artifact, and the frame has {len(missing)}. "
                    "Give the others with --artifact ID=PATH."
                )
            added = [] if missing else [_ADDED]
            texts[missing[0] if missing else _ADDED["id"]] = _text_of("The file", item.text)
        elif missing and not self._has_store:
            wanted = next(ref.name for ref in self._open if ref.id == missing[0])
            if texts or len(missing) > 1:
                raise aif.ConfigError(f"It has no field {wanted!r} for that artifact. Add it.")
            texts[missing[0]] = _take_source(inputs, wanted)
        elif self._needs_source and not self._frame.artifacts:
            texts[_ADDED["id"]], added = _take_source(inputs, "text"), [_ADDED]
        return {self._inputs.get(k.casefold(), k): v for k, v in inputs.items()}, texts, added


def _take_source(inputs: dict[str, Any], wanted: str) -> str:
    candidates = [name for name in inputs if name.casefold() in _USUAL_FIELDS]
    if len(candidates) != 1:
        raise aif.ConfigError(
            f"It is not clear which field is the document. Name that field {wanted!r}, "
            "or name an artifact in the frame after it."
        )
    return _field_text(candidates[0], inputs)


def _field_text(name: str, inputs: dict[str, Any]) -> str:
    return _text_of(f"The field {name!r:.80}", inputs.pop(name))


def _text_of(name: str, value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    is_gap = value is None or (isinstance(value, float) and math.isnan(value))  # as from pandas
    if is_gap or not text.strip():
        raise aif.ConfigError(f"{name} is empty, so there is nothing to work from.")
    if "\0" in text:
        raise aif.ConfigError(f"{name} holds a NUL, so it is not text. Extract its text first.")
    text.encode()
    return text
