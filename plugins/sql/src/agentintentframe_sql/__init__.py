"""A durable journal on SQLite or PostgreSQL."""

from agentintentframe.storage import TamperedError

from ._address import journal_file
from ._journal import SqlJournal

__all__ = ["SqlJournal", "TamperedError", "journal_file"]
