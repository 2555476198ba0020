"""One task of a governed crew, over all the attempts of a run."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from typing import Any

from crewai import Task
from crewai.agent.utils import build_task_prompt_with_schema
from pydantic import BaseModel, ValidationError

import agentintentframe as aif

from ._vault import Vault

Json = dict[str, Any]

_MOST_FAULTS_TOLD = 10


class Assignment:
    """Once it has an `answer`, later attempts are given that, and pay nothing for the task."""

    def __init__(self, task: Task, number: int) -> None:
        self.task = task
        self.number = number
        self.answer: str | None = None
        self.data: BaseModel | None = None
        self.failed_tools: list[str] = []
        self.corrections = ""
        self.begun = False
        self._misfits = 0
        self._model = task.output_pydantic or task.output_json

    def answer_by(
        self,
        invocation: aif.Invocation,
        vault: Vault,
        copy: Task,
        messages: list[Json],
        converse: Callable[[list[Json]], str | list[Json]],
    ) -> str | list[Json]:
        """CrewAI's own conversion to a model would call the provider by itself, so ask here."""
        if self.answer is not None:
            return self.answer
        self.begun, messages = True, self._worded(messages, copy)
        hold, retries = vault.hold, invocation.frame.failure_policy.retry_attempts
        misfit: list[Json] = []
        while isinstance(said := converse(messages + misfit), str):
            if (fault := self._take(said)) is None:
                return self.answer or ""
            if self._misfits >= retries:
                raise invocation.gate.stop(self._unfit())
            self._misfits += 1
            words = f"That does not fit the schema: {fault}. Reply with the corrected JSON alone."
            misfit = [
                {"role": "assistant", "content": hold(said or "(nothing)")},
                {"role": "user", "content": hold(words)},
            ]
        return said

    def reopen(self, corrections: str) -> None:
        self.answer, self.data, self.corrections = None, None, corrections
        self.begun, self.failed_tools = False, []

    def note_failures(
        self, calls: Sequence[aif.ToolCall], results: Sequence[aif.ToolResult], shown: list[Json]
    ) -> None:
        """A name that the model made up is its own unchecked text."""
        known = {tool["name"] for tool in shown}
        for call, result in zip(calls, results, strict=True):
            if result.is_error:
                self.failed_tools.append(call.name if call.name in known else "(not granted)")

    def _worded(self, messages: list[Json], copy: Task) -> list[Json]:
        """The prompt with the schema that CrewAI would have added, and any corrections."""
        first = next(n for n, message in enumerate(messages) if message["role"] == "user")
        text = messages[first]["content"]
        if self._model is not None:
            own = copy.prompt()
            text = text.replace(own, build_task_prompt_with_schema(self.task, own), 1)
        if self.corrections:
            text += f"\n\n{self.corrections}"
        return [*messages[:first], messages[first] | {"content": text}, *messages[first + 1 :]]

    def _take(self, text: str) -> str | None:
        """Make the text the answer, or say what is wrong with it."""
        if self._model is not None:
            whole = text.lstrip().startswith("[")
            found = text if whole else text[text.find("{") : text.rfind("}") + 1]
            try:
                value = json.loads(found, strict=False)
                # With escapes undone, so that the checks read what the caller will.
                text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
                self.data = self._model.model_validate(value)
            except ValidationError as error:
                faults = error.errors()[:_MOST_FAULTS_TOLD]
                return "; ".join(f"{'.'.join(map(str, f['loc']))}: {f['msg']}" for f in faults)
            except (ValueError, RecursionError):
                return "it is not JSON"
        self.answer = text
        return None

    def _unfit(self) -> aif.Reason:
        assert self._model is not None
        return aif.Reason(
            "CRITERIA_FAILED",
            f"The output of task {self.number} does not fit {self._model.__name__}. "
            "Raise the frame's retries, or simplify the model.",
        )
