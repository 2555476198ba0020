"""What the core reads text and schemas with, for a check that must read them the same way."""

from ._characters import BLANKS, CONTROLS, INVISIBLE, LATIN_TWINS, with_plain_newlines
from ._documents.validation import Count, Name, PositiveCount
from ._frames.answer_schema import Schema, schema_of
from ._frames.schema_faults import model_faults, schema_faults
from ._regex import lazy, linear_search
from ._tokens import words_in

__all__ = [
    "BLANKS",
    "CONTROLS",
    "INVISIBLE",
    "LATIN_TWINS",
    "Count",
    "Name",
    "PositiveCount",
    "Schema",
    "lazy",
    "linear_search",
    "model_faults",
    "schema_faults",
    "schema_of",
    "with_plain_newlines",
    "words_in",
]
