"""The suite for `govern`, in both modes. Each case runs a user's program, bare and governed."""

from collections.abc import Iterator

import pytest

from ._cases.enforcing import EnforceCases
from ._cases.observing import ObserveCases
from ._driver import Driver
from ._program import GovernForm, Program
from ._suite import Suite


class GovernSuite(Suite, GovernForm, EnforceCases, ObserveCases):
    """Subclass it once for each kind of object that your `govern` takes, and run pytest.

    The hooks are the framework's quickstart, cut up: they must work on the bare object too. `mode`
    is "sync" or "async", for a framework that has a class for each.
    """

    _hooks = ("build",)

    @pytest.fixture
    def program(self, driver: Driver) -> Iterator[Program]:
        with Program(self, driver).serving() as program:
            yield program
