"""SQLite's form ships in the package, so that `aif conformance` can run it from a wheel."""

import pytest

from agentintentframe_conformance import JournalSuite
from agentintentframe_conformance._sql_forms import *  # noqa: F403
from agentintentframe_sql import SqlJournal


class TestPostgresql(JournalSuite):
    @pytest.fixture(autouse=True)
    def _database(self, postgres):
        self.url = postgres.new_database()

    def journal(self):
        return SqlJournal(self.url, signing_key="a key for the tests only")
