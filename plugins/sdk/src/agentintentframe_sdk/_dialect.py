"""Which settings one model takes, as first guessed and then learnt from its complaints."""

import re
from collections.abc import Container, Iterable
from dataclasses import dataclass
from urllib.parse import urlsplit

import agentintentframe as aif

from ._failures import provider_error

_OPENAI_HOSTS = ("api.openai.com", ".openai.azure.com")
_REJECTS = re.compile(r"unsupported|not supported|instead", re.IGNORECASE)
_TEMPERATURE = re.compile(r"\btemperature\b", re.IGNORECASE)


@dataclass(slots=True, eq=False)
class Dialect:
    """`chat_cap` is the name of the output cap in Chat Completions, and `None` for another API."""

    model: str
    takes_temperature: bool
    chat_cap: str | None = None

    @staticmethod
    def chat_cap_at(base_url: str) -> str:
        """OpenAI's reasoning models reject the older name, and Ollama ignores the newer."""
        at_openai = (urlsplit(base_url).hostname or "").endswith(_OPENAI_HOSTS)
        return "max_completion_tokens" if at_openai else "max_tokens"

    def failure(
        self, error: Exception, sent: Container[str], secrets: Iterable[str] = ()
    ) -> aif.ExecutorError:
        """As `aif.provider_error`. If changing one of the members `sent` would cure it, later
        requests are changed, and the failure is worth another try."""
        failure = provider_error(error, self.model, secrets=secrets)
        rejected = getattr(error, "status_code", None) == 400
        if not (fault := rejected and self._learn(failure.detail, sent)):
            return failure
        reason = f"The model {self.model!r} {fault}. Later calls allow for that; try again."
        return aif.ExecutorError(
            reason, transient=True, retry_after=0, billed=False, detail=failure.detail
        )

    def _learn(self, complaint: str, sent: Container[str]) -> str | None:
        asks_for_newer = "max_completion_tokens" in complaint and _REJECTS.search(complaint)
        if self.chat_cap and "max_tokens" in sent and asks_for_newer:
            self.chat_cap = "max_completion_tokens"
            return "takes its cap as max_completion_tokens"
        # A complaint about a tool's schema may name a parameter of the tool's own.
        if "temperature" in sent and _TEMPERATURE.search(complaint) and "schema" not in complaint:
            self.takes_temperature = False
            return "takes no temperature"
        return None
