"""A pipeline's roles, each on its own runtime."""

from dataclasses import replace
from typing import Any, NamedTuple

import agentintentframe as aif

from ._resolve import Resolved
from ._roles.role import Role, RoleInput, RolePrompts


class RoleCall(NamedTuple):
    runtime: aif.FrameRuntime
    frame: aif.RequestFrame


class RoleRuntimes:
    """A `FrameRuntime` for each role. `shared` has the arguments that all of them are given."""

    def __init__(self, resolved: Resolved, shared: dict[str, Any]) -> None:
        self._roles = resolved.roles
        self._standing = {
            name: dict(role.standing_frame(resolved.settings)) for name, role in self._roles.items()
        }
        # What a policy requires of an answer makes no sense of a score or a list of points.
        # With no tool allowed either, it is always a policy of their own, which a what-if keeps.
        lenient = resolved.policy.model_copy(update={"required_criteria": (), "tools": {}})
        self._runtimes = {
            name: aif.FrameRuntime(
                role.executor,
                resolved.policy if name == "writer" else lenient,
                profiles=_profiles(role),
                prompt_builder=RolePrompts(role.form),
                **shared,
            )
            for name, role in resolved.roles.items()
        }
        self._admitted_for: dict[str, str] = {}  # each role's last goal, which a batch repeats

    def call(
        self,
        name: str,
        goal: str,
        role_input: RoleInput,
        background: str = "",
        trace_id: str = "preview",
    ) -> RoleCall:
        members = self._standing[name] | self._roles[name].members_for(goal, role_input)
        members |= {"trace_id": trace_id, "conversation": {"background": background}}
        runtime = self._runtimes[name].replace(artifacts=role_input.artifacts)
        return RoleCall(runtime, aif.RequestFrame.model_validate(members))

    def objections(self, name: str, goal: str) -> list[aif.Reason]:
        """Why the role would not be admitted. A criterion that is misspelt raises."""
        if self._admitted_for.get(name) == goal:
            return []
        runtime, frame = self.call(name, goal, RoleInput("", {}))
        if not (reasons := runtime.preview(frame).reasons):
            self._admitted_for[name] = goal
        return [said_of(name, reason) for reason in reasons]


def said_of(role: str, reason: aif.Reason, run_id: str = "") -> aif.Reason:
    """A role's refusal, with the remedy that a pipeline has for it."""
    words = reason.message.replace("--executor openai", "set executor and model").replace(
        "runtime.run(frame).error or runtime.journal.content(run_id)",
        f"pipeline.journal.content({run_id!r})",
    )
    return replace(reason, message=f"The {role}: {words}")


def _profiles(role: Role) -> dict[aif.IntentType, aif.DispatchProfile]:
    return {
        intent: replace(profile, temperature=role.settings.temperature or 0.0, tool_mode="none")
        for intent, profile in aif.DEFAULT_PROFILES.items()
    }
