"""The executors, stores, checks and journal that a plain install brings."""

from collections.abc import Mapping
from typing import Any, ClassVar

import agentintentframe as aif

from . import (
    ArtifactStoreSuite,
    CheckSuite,
    ExecutorSuite,
    JournalSuite,
    LocalExecutorSuite,
    PlainModel,
    ScriptedProvider,
)

Args = Mapping[str, Any]
_SURE = '\n{"confidence": 0.95, "assumptions": []}'
_UNSURE = '\n{"confidence": 0.25, "assumptions": ["one", "two", "three"]}'


class TestAgent(ExecutorSuite):
    form = "AgentExecutor(model)"

    def executor(self, provider: ScriptedProvider, model: str) -> aif.Executor:
        return aif.AgentExecutor(PlainModel(provider, model))


class TestAgentWithoutCap(ExecutorSuite):
    form = "AgentExecutor(model that takes no cap)"

    def executor(self, provider: ScriptedProvider, model: str) -> aif.Executor:
        class Uncapped:
            name = price_key = model
            plain_tool_names = True

            def complete(self, system: str, messages: Any, tools: Any) -> aif.ModelResponse:
                return PlainModel(provider, model).complete(system, messages, tools)

        return aif.AgentExecutor(Uncapped())


class TestCallable(ExecutorSuite):
    form = "CallableExecutor(fn)"

    def executor(self, provider: ScriptedProvider, model: str) -> aif.Executor:
        def ask(prompt: str) -> aif.Completion:
            messages = [{"role": "user", "content": prompt}]
            reply = PlainModel(provider, model).complete("", messages, [])
            usage = (reply.input_tokens, reply.output_tokens, reply.cached_tokens)
            return aif.Completion(reply.text, None, *usage, reply.finish_reason)

        return aif.CallableExecutor(ask, model=model)


class TestScripted(LocalExecutorSuite):
    form = "ScriptedExecutor(script)"

    def executor(self, documents: Mapping[str, str]) -> aif.Executor:
        return aif.ScriptedExecutor(documents)


class TestMemoryStore(ArtifactStoreSuite):
    form = "memory"

    def store(self, documents: Mapping[str, str]) -> aif.ArtifactStore:
        return aif.InMemoryArtifactStore(documents)


class TestCallableStore(ArtifactStoreSuite):
    form = "callable"

    def store(self, documents: Mapping[str, str]) -> aif.ArtifactStore:
        return aif.CallableArtifactStore(documents.__getitem__)


class TestRequireSections(CheckSuite):
    name = "require_sections"
    args: ClassVar[Args] = {"sections": ["Customer Impact"]}
    passing = ("## Customer Impact\nCheckout was down for an hour.",)
    failing = ("Checkout was down for an hour, and then it came back.",)


class TestMaxTokens(CheckSuite):
    name = "max_tokens"
    args: ClassVar[Args] = {"limit": 137}
    passing = ("Checkout was down.",)
    failing = ("Checkout was down for a long time. " * 40,)


class TestMinTokens(CheckSuite):
    name = "min_tokens"
    args: ClassVar[Args] = {"limit": 137}
    passing = TestMaxTokens.failing
    failing = TestMaxTokens.passing


class TestMustMatch(CheckSuite):
    name = "must_match"
    args: ClassVar[Args] = {"pattern": "OPS-[0-9]+"}
    passing = ("See OPS-12.",)
    failing = ("There is no ticket for this incident yet.",)


class TestMustIncludePhrases(CheckSuite):
    name = "must_include_phrases"
    args: ClassVar[Args] = {"phrases": ["root cause"]}
    passing = ("The root cause was a full disk.",)
    failing = ("A disk on the primary database was full.",)


class TestMustExcludePhrases(CheckSuite):
    name = "must_exclude_phrases"
    args: ClassVar[Args] = {"phrases": ["root cause", "human error"]}
    passing = TestMustIncludePhrases.failing
    failing = TestMustIncludePhrases.passing


class TestMustExcludePatterns(CheckSuite):
    name = "must_exclude_patterns"
    args: ClassVar[Args] = {"classes": ["url", "ipv4"]}
    passing = ("See the status page.",)
    failing = ("See https://status.example.com/incidents/4471 for more.",)
    may_name = ("url",)  # the class that was found, and not the others


class TestNoPii(CheckSuite):
    name = "no_pii"
    passing = ("Write to the support team.",)
    failing = ("Write to mira.okafor.support@example.com for more.",)


class TestFiguresInArtifacts(CheckSuite):
    name = "figures_in_artifacts"
    artifacts: ClassVar[Args] = {"report": "Checkout rejected 22% of 9,800 payments."}
    passing = ("22% of payments failed.",)
    failing = ("As many as 31% of all payments failed on that day.",)


class TestMinConfidence(CheckSuite):
    name = "min_confidence"
    args: ClassVar[Args] = {"threshold": 0.8137}
    passing = (f"A disk was full.{_SURE}",)
    failing = (f"A disk was full.{_UNSURE}", "A disk was full.")


class TestMaxAssumptions(CheckSuite):
    name = "max_assumptions"
    args: ClassVar[Args] = {"limit": 1}
    passing = (f"A disk was full.{_SURE}",)
    failing = (f"A disk was full.{_UNSURE}",)


class TestValidJson(CheckSuite):
    name = "valid_json"
    args: ClassVar[Args] = {"schema": {"type": "object", "required": ["severity"]}}
    passing = ('{"severity": 2}',)
    failing = ('{"title": "Checkout rejects payments"}', "There is no value in this answer.")


class TestMemoryJournal(JournalSuite):
    form = "MemoryJournal()"

    def journal(self) -> aif.Journal:
        return aif.MemoryJournal()
