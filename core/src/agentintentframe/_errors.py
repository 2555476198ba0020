"""What the library raises. A refusal is an outcome; these are misuse, or signals to the gate."""


class ConfigError(ValueError):
    """A frame, policy or setting is wrong. The message names the cause and the remedy."""


class UnknownCheckError(ConfigError):
    """A criterion names a check that nothing provides."""


class PluginError(ConfigError):
    """A plugin is missing, broken, or claims the same name as another."""


class ExecutorError(Exception):
    """Raised by a model or an executor to end a call with a code.

    `reason` is shown in outcomes and events, so it must hold no prompt, reply or key. Put the
    provider's own words in `detail`, which is kept with the run's content. The gate tries a
    `transient` failure again, after `retry_after` seconds if given. Say `billed=False` only when
    the provider cannot have charged; otherwise the call costs its reservation.
    """

    def __init__(
        self,
        reason: str,
        *,
        code: str = "EXECUTOR_ERROR",
        transient: bool = False,
        retry_after: float | None = None,
        billed: bool = True,
        detail: str = "",
    ) -> None:
        super().__init__(reason)
        self.reason = reason
        self.code = code
        self.transient = transient
        self.retry_after = retry_after
        self.billed = billed
        self.detail = detail


class RunStopped(Exception):  # a signal, not an error
    """The gate has stopped the run. Let it propagate; swallowing it changes no outcome."""


class ToolError(Exception):
    """Raised by a handler to say that nothing happened. Its text goes to the model."""


class ToolFailed(Exception):
    """Raised by a handler that failed, and may have acted first. Its text goes to the model.

    The run goes on. The same call, or one with the same key, then waits for a person.
    """


class ToolDenied(PermissionError):
    """A governed tool was called directly, and the gate did not allow it."""


class RunStateError(ValueError):
    """A run, approval or effect is not in the journal, or its state does not allow the request."""


class JournalError(OSError):
    """The journal could not be read or written. The message has the cause, and no content."""


class TamperedError(JournalError):
    """A stored run is not as it was written."""


class MalformedRecord(TamperedError, ValueError):
    """A stored event lacks a member, or has one of the wrong type."""
