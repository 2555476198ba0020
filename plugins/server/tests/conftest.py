"""A refund desk behind the server. Payments are counted at the tool, and calls at the model."""

import hashlib
import html
import json
import re
from contextlib import ExitStack

import pytest
from fastapi.testclient import TestClient

import agentintentframe as aif
from agentintentframe_server import create_app
from agentintentframe_sql import SqlJournal

PEOPLE = {
    "dana": {"role": "approver", "content": True},
    "lee": {"role": "approver"},
    "vic": {"role": "viewer"},
    "bot": {"role": "submitter", "context": ["customer"]},
    "bot2": {"role": "submitter", "capabilities": ["support.refund"]},
}
RULE = {"id": "big", "when": {"field": "args.amount", "op": ">", "value": 100}, "action": "ask"}


class Model:
    """Makes the call that is written in the ticket, and then gives each answer in turn."""

    name = price_key = "model"

    def __init__(self):
        self.told, self.answers = [], ["Settled."]

    def complete(self, system, messages, tools, max_tokens=None):
        self.told.append(messages[-1]["content"])
        asked = re.search(r"REFUND (\w+) (\d+)(.*)", messages[0]["content"])
        if asked and len(messages) == 1:
            args = {"order": asked[1], "amount": int(asked[2]), "note": asked[3].strip()}
            return aif.ModelResponse("", [aif.ToolCall("refund", args)], 10, 10)
        answer = self.answers.pop(0) if self.answers[1:] else self.answers[0]
        return aif.ModelResponse(answer, [], 10, 10, finish_reason="stop")


class Shop:
    def __init__(self, folder, journal, stack):
        self.journal, self.model, self._stack = journal, Model(), stack
        self.paid, self.after_paying, self.facts = [], lambda: None, {"total": 900}
        self.tokens = folder / "tokens.yaml"
        self.write_tokens(PEOPLE)

    def write_tokens(self, people):
        entries = [
            {"name": name, "sha256": hashlib.sha256(f"secret-{name}".encode()).hexdigest()} | rights
            for name, rights in people.items()
        ]
        self.tokens.write_text(json.dumps({"tokens": entries}))

    def policy(self, **members):
        tools = {"refund": {"action": "allow", "rules": [RULE | {"reason": "It is over $100."}]}}
        identity = {"name": "desk", "scopes": ["pay"]}
        defaults = {"privileged_capabilities": ["support.refund"], "tools": tools}
        return aif.OrgPolicy(**defaults | {"identity": identity} | members)

    def runtime(self, **options):
        @aif.tool(key=["order"], scope="pay")
        def refund(order: str, amount: int, note: str):
            """Refund an order."""
            self.paid.append((order, amount))
            self.after_paying()

        defaults = {
            "executor": aif.AgentExecutor(self.model),
            "policy": self.policy(),
            "tools": [refund],
            "facts": lambda tool, args: self.facts,
            "prices": {"model": aif.Price(0, 1000)},  # a cent a call
            "journal": self.journal,
        }
        return aif.FrameRuntime(**defaults | options)

    def frame(self, **members):
        limits = {"tools": ["refund"], "tokens": 20}
        frame = {"capability": "support.refund", "objective": "Settle it.", "limits": limits}
        return frame | {"artifacts": {"ticket": "t"}} | members

    def ask(self, ticket="REFUND A1 150", run_id=None, frame=None, **options):
        """Run it as the application would, away from the server."""
        runtime = self.runtime(artifacts={"t": ticket}, **options)
        return runtime.execute(aif.RequestFrame.from_dict(frame or self.frame()), run_id=run_id)

    def breaks(self):
        def fail():
            raise TimeoutError("secret error text")

        self.after_paying = fail

    def serve(self, **options):
        self.app = create_app(self.runtime(**options), tokens=self.tokens)
        return self

    def client(self, name=None, **options):
        headers = {"Authorization": f"Bearer secret-{name}"} if name else {}
        client = TestClient(self.app, "http://localhost", headers=headers, **options)
        return self._stack.enter_context(client)

    def submit(self, name="bot", ticket="REFUND A1 150", wait=60, **members):
        body = {"frame": self.frame(), "artifacts": {"t": ticket}} | members
        headers = {"Content-Type": "application/json"}
        return self.client(name).post(
            f"/v1/runs?wait={wait}", content=json.dumps(body), headers=headers
        )

    def signed_in(self, name="dana"):
        client = self.client()
        assert client.post("/sign-in", data={"token": f"secret-{name}"}).status_code == 200
        return client

    @staticmethod
    def form(page, path):
        """The address and the hidden fields of the page's first form whose address has `path`."""
        found = re.search(rf'(?s)<form[^>]* action="([^"]*{path}[^"]*)">(.*?)</form>', page.text)
        return html.unescape(found[1]), dict(re.findall(r'name="(\w+)" value="([^"]*)"', found[2]))

    def press(self, client, path, page="/", **fields):
        address, hidden = self.form(client.get(page), path)
        return client.post(address, data=hidden | fields)


@pytest.fixture
def shop(tmp_path):
    with ExitStack() as stack:
        yield Shop(tmp_path, aif.MemoryJournal(), stack).serve()


@pytest.fixture
def file_shop(tmp_path):
    with SqlJournal(tmp_path / "runs.db") as journal, ExitStack() as stack:
        yield Shop(tmp_path, journal, stack).serve()


@pytest.fixture
def durable_shop(tmp_path, journal_url):
    with SqlJournal(journal_url) as journal, ExitStack() as stack:
        yield Shop(tmp_path, journal, stack).serve()


@pytest.fixture
def postgres_shop(tmp_path, postgres):
    with SqlJournal(postgres.new_database()) as journal, ExitStack() as stack:
        yield Shop(tmp_path, journal, stack).serve()
