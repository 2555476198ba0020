"""A frame as a CrewAI task."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import agentintentframe as aif

from ._loading import load_crewai

if TYPE_CHECKING:
    from crewai import Agent, Task


def frame_to_task(
    frame: aif.RequestFrame,
    agent: Agent | None = None,
    *,
    artifacts: Mapping[str, str] | aif.ArtifactStore | None = None,
) -> Task:
    """The frame's prompt as a task, whose `expected_output` names advertised criteria only.

    Nothing is enforced on a task that you run yourself. Raises `ConfigError` if the frame refers
    to an artifact that `artifacts` lacks.
    """
    load_crewai()
    builder = _ViewKeeper()
    runtime = aif.FrameRuntime(
        aif.ScriptedExecutor({}), artifacts=artifacts, prompt_builder=builder
    )
    preview = runtime.preview(frame)
    if preview.prompt is None:
        causes = " ".join(reason.message for reason in preview.reasons)
        raise aif.ConfigError(f"The frame's prompt cannot be built. {causes} Check artifacts=.")
    return task_of(preview.prompt, builder.view, agent)


def task_of(prompt: str, view: aif.PromptView, agent: Agent | None) -> Task:
    from crewai import Task

    # A view holds no withheld criterion, so none can get in here.
    form = "" if view.output_format == "text" else f", as {view.output_format.replace('_', ' ')}"
    lines = [f"The answer that the task asks for{form}."]
    if view.sections:
        lines.append(f"Its parts are: {', '.join(view.sections)}.")
    lines += [f"It {requirement.prose}." for requirement in view.requirements]
    return Task(description=prompt, expected_output="\n".join(lines), agent=agent)


class _ViewKeeper(aif.PromptBuilder):
    view: aif.PromptView

    def build(self, view: aif.PromptView) -> str:
        self.view = view
        return super().build(view)
