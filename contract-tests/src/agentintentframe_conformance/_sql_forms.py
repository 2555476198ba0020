"""The SQL journal's form. It is here because `aif conformance` itself stands on that journal."""

import agentintentframe as aif
from agentintentframe_sql import SqlJournal

from ._journal_suite import JournalSuite


class TestSqlite(JournalSuite):
    form = "SqlJournal(sqlite)"

    def journal(self) -> aif.Journal:
        return SqlJournal(self.folder / "journal.db")
