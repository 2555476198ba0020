"""How `aif` reads, words and guards recorded runs, for a plugin that must do so alike."""

from ._artifacts import layered
from ._asking import login_name
from ._compatibility import unmet_needs
from ._runs import plain, plain_content, run_members, standing_of
from ._selection import outermost
from ._timeline import rows_of
from ._times import local
from ._visibility import Reader, View, view_of
from ._wording import counted, dollars, literal

__all__ = [
    "Reader",
    "View",
    "counted",
    "dollars",
    "layered",
    "literal",
    "local",
    "login_name",
    "outermost",
    "plain",
    "plain_content",
    "rows_of",
    "run_members",
    "standing_of",
    "unmet_needs",
    "view_of",
]
