"""The suite for executors that call a model."""

from collections.abc import Iterator

import pytest

from ._bench import Bench, ExecutorForm
from ._cases.concurrency import ConcurrencyCases
from ._cases.effects import EffectCases
from ._cases.failures import FailureCases
from ._cases.journal import JournalCases
from ._cases.money import MoneyCases
from ._cases.prompts import PromptCases
from ._cases.secrecy import SecrecyCases
from ._cases.tools import ToolCases
from ._driver import Driver
from ._suite import Suite


class ExecutorSuite(
    Suite,
    ExecutorForm,
    PromptCases,
    MoneyCases,
    FailureCases,
    ToolCases,
    EffectCases,
    SecrecyCases,
    JournalCases,
    ConcurrencyCases,
):
    """Subclass it once for each form of your executor, and run pytest.

        class TestAcmeAgent(ExecutorSuite):
            form = "AcmeExecutor(agent=)"

            def executor(self, provider, model):
                llm = acme.Chat(model, base_url=provider.openai_url, api_key="key")
                return AcmeExecutor(agent=acme.Agent(llm))

    Build the framework's objects as a user would, with their default retries. Every case runs
    through both `execute` and `aexecute`. Where a case needs a capability that the executor's
    `enforces` leaves out, it requires the `UNENFORCEABLE` refusal instead, so none is skipped.

    Ship the classes, so that `aif conformance` and the matrix can run them from a wheel: keep them
    in a module of your package, name it in pyproject.toml, and import them in your test file.

        [project.entry-points.agentintentframe_conformance]
        acme = "agentintentframe_acme.conformance"
    """

    @pytest.fixture
    def bench(self, driver: Driver, request: pytest.FixtureRequest) -> Iterator[Bench]:
        with Bench(self, driver).serving() as bench:
            request.node.user_properties.append(("enforces", sorted(bench.executor.enforces)))
            yield bench
