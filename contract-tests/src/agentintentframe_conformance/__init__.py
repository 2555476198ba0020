"""The conformance suites, and the scripted provider that they count at."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._check_suite import CheckSuite
    from ._client_suite import ClientGovernSuite
    from ._executor_suite import ExecutorSuite
    from ._govern_suite import GovernSuite
    from ._journal_suite import JournalSuite
    from ._journals import normalised, refund_journal
    from ._local_suite import LocalExecutorSuite
    from ._plain_model import PlainModel
    from ._provider import ScriptedProvider
    from ._request import Request, Turn
    from ._script import Call, Drip, Drop, Fault, Raw, Reply, Step, Tokens
    from ._store_suite import ArtifactStoreSuite
else:
    # `aif --help` imports this package, and must not pay for an HTTP server.
    _OF_THE_PROVIDER = {
        "ScriptedProvider": "_provider",
        **dict.fromkeys(("Request", "Turn"), "_request"),
        **dict.fromkeys(("Call", "Drip", "Drop", "Fault", "Raw", "Reply"), "_script"),
        **dict.fromkeys(("Step", "Tokens"), "_script"),
    }
    # These need pytest or the core. The provider needs neither.
    _LATE = {
        "ArtifactStoreSuite": "_store_suite",
        "CheckSuite": "_check_suite",
        "ClientGovernSuite": "_client_suite",
        "ExecutorSuite": "_executor_suite",
        "GovernSuite": "_govern_suite",
        "JournalSuite": "_journal_suite",
        "LocalExecutorSuite": "_local_suite",
        "PlainModel": "_plain_model",
        "normalised": "_journals",
        "refund_journal": "_journals",
    }

    def __getattr__(name):
        if name in _OF_THE_PROVIDER:
            return getattr(import_module(f".{_OF_THE_PROVIDER[name]}", __name__), name)
        if name not in _LATE:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        import_module("._suite", __name__)  # first, so that the cases' assertions are explained
        return getattr(import_module(f".{_LATE[name]}", __name__), name)


__all__ = [
    "ArtifactStoreSuite",
    "Call",
    "CheckSuite",
    "ClientGovernSuite",
    "Drip",
    "Drop",
    "ExecutorSuite",
    "Fault",
    "GovernSuite",
    "JournalSuite",
    "LocalExecutorSuite",
    "PlainModel",
    "Raw",
    "Reply",
    "Request",
    "ScriptedProvider",
    "Step",
    "Tokens",
    "Turn",
    "normalised",
    "refund_journal",
]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
