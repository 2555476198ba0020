"""The granted tools as a model is offered them."""

from typing import Any

from pydantic_core import from_json


class Offers(list[dict[str, Any]]):
    """The tools' own schemas, which runs share, so only the record may have them.

    Each comes with its JSON, since walking a thousand schemas takes longer than the rest of a run.
    """

    __slots__ = ("_texts",)

    def __init__(self, offers: list[tuple[dict[str, Any], bytes]]) -> None:
        super().__init__([schema for schema, _ in offers])
        self._texts = [text for _, text in offers]

    def text(self) -> str:
        return (b"[" + b",".join(self._texts) + b"]").decode()

    def private(self) -> list[dict[str, Any]]:
        return from_json(self.text()) if self else []


NO_OFFERS = Offers([])
