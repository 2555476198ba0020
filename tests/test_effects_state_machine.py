"""Random calls, outages, cancellations, approvals and resumes, against a plain oracle.

The oracle knows each call's meaning, and the runtime only one of its spellings. After every step
the two must agree on what was paid, what was booked, and where each run stands.
"""

import asyncio
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from pydantic import BaseModel

import agentintentframe as aif
from agentintentframe_sql import SqlJournal

ACCOUNT, BANNED = UUID(int=0xABC), UUID(int=0xBAD)
REPLY_COST, RESERVATION = 1, 10  # in cents
POLICY = aif.OrgPolicy(
    privileged_capabilities=["desk"],
    tools={
        "refund": {
            "action": "allow",
            "key": ["account"],
            "rules": [
                {
                    "id": "banned",
                    "when": {"field": "args.account", "op": "==", "value": str(BANNED).upper()},
                    "action": "deny",
                },
                {
                    "id": "big",
                    "when": {"field": "args.amount", "op": ">", "value": 100},
                    "action": "ask",
                },
            ],
        },
        "book": {"action": "allow"},
        "ship": {"action": "allow"},
        "ping": {"action": "allow", "repeatable": True},
    },
)


class Delivery(BaseModel):
    express: bool = True


@dataclass(frozen=True)
class Call:
    """`meaning` is what the handler must get, and `ending` what it does the first time."""

    meaning: tuple
    args: dict
    ending: str


def calls(tool, **members):
    """Each member maps a value to its spellings."""
    pairs = {
        name: st.sampled_from([(value, text) for value in ways for text in ways[value]])
        for name, ways in members.items()
    }
    endings = st.sampled_from(["ok"] * 6 + ["timeout", "failed", "declined"])

    def call(chosen, ending):
        meaning = (tool, *(chosen[name][0] for name in members))
        return Call(meaning, {name: chosen[name][1] for name in members}, ending)

    return st.builds(call, st.fixed_dictionaries(pairs), endings)


CALLS = st.one_of(
    calls(
        "refund",
        account={a: [str(a), str(a).upper()] for a in (ACCOUNT, BANNED)},
        amount={Decimal("19.9"): [19.9, "19.90"], Decimal(150): [150, "150.0"]},
    ),
    calls(
        "book",
        at={
            datetime.fromisoformat("2030-03-01T09:00Z"): [
                "2030-03-01T09:00:00Z",
                "2030-03-01T10:00:00+01:00",
            ]
        },
    ),
    calls("ship", how={True: [{}, {"express": True}], False: [{"express": False}]}),
    calls("ping"),
)


class Killed(BaseException):
    """As a cancellation or Ctrl-C does, it passes every `except Exception`."""


@dataclass(eq=False)
class Run:
    """What the oracle knows of a run. `done` has the whole conversation's effects."""

    id: str
    script: list
    caller: tuple
    history: list
    done: list
    state: str = "new"
    step: int = 0
    replies: int = 0
    latest: tuple | None = None
    has_acted: bool = False
    asked: set = field(default_factory=set)
    approved: set = field(default_factory=set)
    rejected: set = field(default_factory=set)
    tried: set = field(default_factory=set)
    unanswered: int = 0
    outcome: aif.Outcome | None = None

    @property
    def call(self):
        return self.script[self.step]

    @property
    def guard(self):
        meaning = self.call.meaning
        return meaning[:2] if meaning[0] == "refund" else (meaning, self.caller)

    def finish_call(self, acted=None):
        if acted:
            self.has_acted, self.latest = True, self.call.meaning if acted == "ok" else None
            self.done += [self.call.meaning] if acted == "ok" else []
        self.step, self.approved = self.step + 1, set()


class Oracle:
    def __init__(self):
        self.paid, self.booked = [], 0
        self.unknown, self.failed = {}, {}  # the run that each guard waits on

    def advance(self, run, fault):
        while True:
            if run.replies == run.step:
                if fault and fault[1] <= run.step:
                    tries = {"unbilled": 0, "billed": 3, "killed": 1}[fault[0]]
                    self.booked += tries * RESERVATION
                    run.unanswered += tries * RESERVATION
                    return "killed" if fault[0] == "killed" else "stopped"
                self.booked, run.replies = self.booked + REPLY_COST, run.replies + 1
            if run.step == len(run.script):
                return "fulfilled"
            questions = self.questions_about(run)
            if questions is None:
                run.finish_call()
            elif not questions <= run.approved:
                run.asked = questions
                return "asking"
            elif self.act(run) == "timeout":
                return "unknown"

    def questions_about(self, run):
        """`None` if the call must not run."""
        meaning, tool = run.call.meaning, run.call.meaning[0]
        if tool == "refund":
            used = any(earlier[:2] == meaning[:2] for earlier in run.done)
            if used or meaning[1] == BANNED:
                return None
        elif tool != "ping" and meaning == run.latest:
            return None
        if run.guard in self.unknown or meaning in run.rejected:
            return None
        questions = {
            "big": tool == "refund" and meaning[2] > 100,
            "gate:repeat": tool != "ping" and meaning in run.done,
            "gate:failed": tool != "ping" and run.guard in self.failed,
        }
        return {name for name, applies in questions.items() if applies}

    def act(self, run):
        ending = "ok" if run.step in run.tried else run.call.ending
        run.tried.add(run.step)
        if ending != "declined":
            self.paid.append(run.call.meaning)
        if ending == "timeout":
            self.unknown[run.guard], run.approved = run, set()
            return ending
        if ending == "failed":
            self.failed[run.guard] = run
        elif ending == "ok":
            self.failed.pop(run.guard, None)
        run.finish_call(None if ending == "declined" else ending)
        return ending


class World:
    """The provider and the tools, which follow the script of the run that is going on."""

    name = price_key = "model"

    def __init__(self):
        self.paid, self.tries = [], Counter()
        self.run = self.fault = None
        self.steps = {}  # how far each run's script has been given out

    def complete(self, system, messages, tools, *, max_tokens=None):
        step = sum(turn["role"] == "tool" for turn in messages[len(self.run.history) :])
        if self.fault and self.fault[1] <= step:
            if self.fault[0] == "killed":
                raise Killed
            billed = self.fault[0] == "billed"
            raise aif.ExecutorError("It is down.", transient=True, retry_after=0, billed=billed)
        self.steps[self.run.id] = step
        made = [aif.ToolCall(c.meaning[0], c.args) for c in self.run.script[step : step + 1]]
        return aif.ModelResponse("Done.", made, 1, REPLY_COST, finish_reason="stop")

    def act(self, *meaning):
        place = self.run.id, self.steps[self.run.id]
        self.tries[place] += 1
        ending = self.run.script[place[1]].ending if self.tries[place] == 1 else "ok"
        if ending == "declined":
            raise aif.ToolError("Declined.")
        self.paid.append(meaning)
        if ending != "ok":
            raise TimeoutError if ending == "timeout" else aif.ToolFailed("It broke.")
        return "Done."

    def tools(self):
        def refund(account: UUID, amount: Decimal):
            return self.act("refund", account, amount)

        def book(at: datetime):
            return self.act("book", at)

        def ship(how: Delivery):
            return self.act("ship", how.express)

        def ping():
            return self.act("ping")

        return [aif.tool(function) for function in (refund, book, ship, ping)]


FAULTS = (
    st.none()
    | st.none()
    | st.tuples(st.sampled_from(["unbilled", "billed", "killed"]), st.integers(0, 3))
)
CALLERS = st.sampled_from([("north", 1), ("north", 1), ("north", 2), ("south", 1)])
PICK = st.integers(0, 50)
FRAME = (
    aif.request("desk").objective("Work.").limits(tools=list(POLICY.tools), tokens=RESERVATION)
).build()
STATUSES = {"asking": "pending", "unknown": "pending", "stopped": "refused"}
UNFINISHED = ("asking", "unknown", "answered", "stopped", "killed")


def some_run_is(*states):
    return precondition(lambda self: any(run.state in states for run in self.runs))


class Desk(RuleBasedStateMachine):
    def __init__(self, journal):
        super().__init__()
        self.world, self.oracle, self.runs = World(), Oracle(), []
        self.runtime = aif.FrameRuntime(
            aif.AgentExecutor(self.world),
            POLICY,
            tools=self.world.tools(),
            prices={"model": aif.Price(input=0, output=10_000)},
            budget=aif.Budget("all", usd=10**6),
            journal=journal,
        )

    def pick(self, number, *states):
        runs = [run for run in self.runs if run.state in states]
        return runs[number % len(runs)]

    def go(self, run, fault, way):
        self.world.run, self.world.fault = run, fault
        if run.state in ("new", "answered", "stopped", "killed"):
            run.state = self.oracle.advance(run, fault)
        options = {"identity": aif.Identity(run.caller[0]), "context": {"customer": run.caller[1]}}
        options |= {"history": run.history, "run_id": run.id}
        try:
            if way == "resume":
                run.outcome = self.runtime.resume(run.id)
            elif way == "async" and not (fault and fault[0] == "killed"):
                run.outcome = asyncio.run(self.runtime.aexecute(FRAME, **options))
            else:
                run.outcome = self.runtime.execute(FRAME, **options)
        except Killed:
            assert run.state == "killed"
            return
        outcome = run.outcome
        assert outcome.status == STATUSES.get(run.state, run.state).replace("cancelled", "refused")
        if run.state == "asking":
            assert [set(approval.rule_ids) for approval in outcome.approvals] == [run.asked]
        if run.state == "stopped":
            assert (outcome.resumable, outcome.retryable) == (True, not run.has_acted)

    @rule(
        script=st.lists(CALLS, min_size=1, max_size=4),
        caller=CALLERS,
        fault=FAULTS,
        follows=st.booleans(),
        way=st.sampled_from(["sync", "async"]),
    )
    def start(self, script, caller, fault, follows, way):
        ended = [run for run in self.runs if run.state == "fulfilled" and follows]
        history, done = (ended[-1].outcome.history, list(ended[-1].done)) if ended else ([], [])
        self.runs.append(Run(f"run-{len(self.runs)}", script, caller, history, done))
        self.go(self.runs[-1], fault, way)

    @some_run_is(*UNFINISHED, "fulfilled", "cancelled")
    @rule(number=PICK, fault=FAULTS, way=st.sampled_from(["resume", "sync", "async"]))
    def go_on(self, number, fault, way):
        waiting = any(run.state in UNFINISHED for run in self.runs) and number % 4
        states = UNFINISHED if waiting else (*UNFINISHED, "fulfilled", "cancelled")
        self.go(self.pick(number, *states), fault, way)

    @some_run_is("asking")
    @rule(number=PICK, approves=st.sampled_from([True, True, False]), at_once=st.booleans())
    def answer(self, number, approves, at_once):
        run = self.pick(number, "asking")
        answer = self.runtime.approve if approves else self.runtime.reject
        answer(run.outcome.approvals[0].id, by="approver")
        run.state, run.approved = "answered", run.asked if approves else set()
        run.rejected |= set() if approves else {run.call.meaning}
        if at_once:
            self.go(run, None, "resume")

    @precondition(lambda self: self.oracle.unknown)
    @rule(number=PICK, happened=st.booleans())
    def resolve(self, number, happened):
        guard = list(self.oracle.unknown)[number % len(self.oracle.unknown)]
        run = self.oracle.unknown.pop(guard)
        [effect] = (effect for effect in run.outcome.effects if effect.status == "unknown")
        assert effect.id in [item.id for item in self.runtime.journal.inbox()]
        self.runtime.resolve(effect.id, happened=happened, by="approver")
        if run.state == "unknown":
            run.state = "answered"
            if happened:
                run.finish_call("ok")

    @some_run_is(*UNFINISHED)
    @rule(number=PICK, erases=st.booleans())
    def cancel(self, number, erases):
        run = self.pick(number, *UNFINISHED)
        run.outcome = outcome = self.runtime.cancel(run.id, by="operator")
        assert (outcome.codes[0], outcome.retryable, outcome.resumable) == (
            "CANCELLED",
            False,
            False,
        )
        assert bool(outcome.effects) == (run.has_acted or run.state == "unknown")
        run.state = "erased" if erases else "cancelled"
        if erases:
            self.runtime.journal.erase(run.id)
            assert self.runtime.journal.content(run.id) == []
            failed = self.oracle.failed
            self.oracle.failed = {guard: by for guard, by in failed.items() if by is not run}

    @precondition(lambda self: any(run.unanswered for run in self.runs))
    @rule(number=PICK)
    def write_off(self, number):
        runs = [run for run in self.runs if run.unanswered] or self.runs
        run = runs[number % len(runs)]
        twice = [self.runtime.write_off(run.id, by="operator") for _ in range(2)]
        assert twice == [run.unanswered / 100, 0]
        self.oracle.booked, run.unanswered = self.oracle.booked - run.unanswered, 0

    @invariant()
    def the_books_agree(self):
        assert self.world.paid == self.oracle.paid
        total = self.runtime.ledger().total()
        assert total.cost_usd == self.runtime.journal.spent_usd("all") == self.oracle.booked / 100
        assert total.estimated_usd == sum(run.unanswered for run in self.runs) / 100

    def teardown(self):
        problems = [aif.replay(self.runtime.journal, run.id).problems for run in self.runs]
        if self.runtime.journal.durable:
            self.runtime.journal.close()
        assert not any(problems), problems


@pytest.mark.parametrize(("kind", "examples"), [("memory", 150), ("sqlite", 25), ("postgresql", 6)])
def test_what_is_paid_and_booked_is_what_the_oracle_says(kind, examples, request, tmp_path):
    def journal():
        if kind == "memory":
            return aif.MemoryJournal()
        if kind == "sqlite":
            return SqlJournal(Path(tempfile.mkdtemp(dir=tmp_path)) / "journal.db")
        return SqlJournal(request.getfixturevalue("postgres").new_database())

    chosen = settings(
        max_examples=examples,
        stateful_step_count=20,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: Desk(journal()), settings=chosen)
