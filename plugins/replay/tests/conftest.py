"""A refund desk whose runs are recorded in one journal."""

import time

import pytest

import agentintentframe as aif


class Shop:
    def __init__(self):
        self.journal, self.paid = aif.MemoryJournal(), []
        self.on_refund = lambda: None

    @staticmethod
    def rule(field, op, value, action="ask"):
        return {"id": field, "when": {"field": field, "op": op, "value": value}, "action": action}

    def policy(self, *rules, **members):
        rules = rules or [self.rule("args.amount", ">", 100)]
        tools = {"refund": {"action": "allow", "rules": rules}, "delegate": {"action": "allow"}}
        return aif.OrgPolicy(**{"privileged_capabilities": ["desk"], "tools": tools} | members)

    def runtime(self, *replies, executor=None, policy=None, inner=("Helped.",), **options):
        @aif.tool
        def refund(order: str, amount: float) -> str:
            """Refund an order."""
            self.on_refund()
            self.paid.append((order, amount))
            return "Paid."

        helper = aif.AgentExecutor(aif.ScriptedModel(inner))

        @aif.tool(read_only=True)
        def delegate() -> str:
            """Ask a colleague."""
            return runtime.replace(executor=helper).execute(self.ticket().build()).status

        defaults = {
            "tools": [refund, delegate],
            "facts": lambda tool, args: {"refunded": False},
            "journal": self.journal,
        }
        executor = executor or aif.AgentExecutor(aif.ScriptedModel(replies))
        runtime = aif.FrameRuntime(executor, policy or self.policy(), **defaults | options)
        return runtime

    def run(self, *replies, ticket=None, **options):
        return self.runtime(*replies, **options).execute((ticket or self.ticket()).build())

    @staticmethod
    def ticket(tools=("refund", "delegate"), **limits):
        return aif.request("desk").objective("Settle it.").limits(tools=tools, **limits)

    @staticmethod
    def refund(amount, order="A"):
        return aif.ToolCall("refund", {"order": order, "amount": amount})

    def what_if(self, outcome, policy=None, **options):
        [told] = aif.what_if(self.journal, policy=policy, runs=[outcome.run_id], **options)
        return told

    def kind_at(self, told):
        return self.journal.events(told.run_id)[told.step].kind


@pytest.fixture
def shop():
    return Shop()


@pytest.fixture
def skip_ahead(monkeypatch):
    """Move the wall clock on, by which events are stamped and approvals expire."""

    def skip(seconds):
        now = time.time
        monkeypatch.setattr(time, "time", lambda: now() + seconds)

    return skip
