"""The commands that move a run on, ready to paste."""

import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import agentintentframe as aif
from agentintentframe.storage import RunLog, has_lapsed

from ._errors import without_passwords
from ._options import RuntimeOptions, flags_of
from ._output import note_row


@dataclass(frozen=True)
class NextCommands:
    """`where` are the flags that find the journal again, and `runtime` those that the run needs."""

    where: Sequence[str]
    runtime: Sequence[str]

    @classmethod
    def on(cls, url: str | None, options: RuntimeOptions, app_has_journal: bool) -> "NextCommands":
        journal = ["--journal", url] if url else []
        app = ["--app", options.app] if options.app and app_has_journal else []
        return cls(journal or app, [*flags_of(options), *journal])

    @classmethod
    def reading(cls, url: str | None, app: str | None) -> "NextCommands":
        return cls.on(url, RuntimeOptions(app=app), True)

    def resume(self, run_id: str) -> str:
        return _line("resume", run_id, self.runtime)

    def show(self, run_id: str) -> str:
        return _line("runs show", run_id, self.where)

    def settle(self, item: aif.Approval | aif.Effect) -> list[str]:
        """The two answers, of which a person gives one."""
        if isinstance(item, aif.Approval):
            return [_line(f"approvals {v}", item.id, self.where) for v in ("approve", "reject")]
        answers = ("--happened", "--not-happened")
        return [_line("approvals resolve", item.id, [flag, *self.where]) for flag in answers]

    def after(self, run_id: str, items: Iterable[aif.Approval | aif.Effect]) -> list[str]:
        return [*(line for item in items for line in self.settle(item)), self.resume(run_id)]


def awaited(outcome: aif.Outcome | None) -> list[aif.Approval | aif.Effect]:
    if outcome is None:
        return []
    approvals = outcome.approvals if isinstance(outcome, aif.PendingFrame) else []
    return [*approvals, *(effect for effect in outcome.effects if effect.status == "unknown")]


def resumed_elsewhere(log: RunLog) -> str | None:
    """What goes on with the run, if that is not `aif resume`."""
    words = log.start.resumed_by
    return f"The run is resumed by {words}." if words and not has_lapsed(log) else None


def show_next(lines: Sequence[str]) -> None:
    for index, line in enumerate(lines):
        is_other_answer = index % 2 and line.startswith("aif approvals")
        label = "or" if is_other_answer else "then" if index else "next"
        note_row(label, line, "cyan", wrap=False)


def _line(command: str, subject: str, flags: Sequence[str]) -> str:
    words = [*flags, "--", subject] if subject.startswith("-") else [subject, *flags]
    return f"aif {command} {shlex.join(map(without_passwords, words))}"
