"""Each kind of content has a marker, and every route, page, view and file is searched for them."""

import itertools
import logging
import re
import threading
from urllib.parse import quote

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import agentintentframe as aif
from agentintentframe_cli import main
from agentintentframe_cli.recorded import view_of
from agentintentframe_otel import OtelTelemetry
from agentintentframe_pipeline import AgentInput, EvidenceFolder, LocalExecutor, Pipeline

ANSWERS = {"answer"}
CALLS = {"argument", "result", "fact", "denial", "question", "note"}
OPERATORS = ANSWERS | CALLS | {"document", "database"}
ASKED = {"asked"}  # a nested run's answer, in the arguments of a call that waits for a person
DRAFTS = {"rejected", "repaired", "delegated", "relayed", "unfinished", "revised", "vetoed"}
EVERYTHING = OPERATORS | ASKED | DRAFTS | {"read", "error", "invented"}
MAY_SEE = {"bot": ANSWERS, "vic": OPERATORS, "lee": OPERATORS | ASKED, "dana": OPERATORS | ASKED}
BODIES = [None, {"reason": "No."}, {"happened": True}, {"goal": "Go.", "text": "It is done."}]


def mark(kind):
    return f"MARKED_{kind}_HERE"


def marks_in(*texts):
    return {kind for text in texts for kind in re.findall(r"MARKED_([a-z]+)_HERE", text)}


def leaky(kind):
    return f"{mark(kind)} is at kim@example.com."


def call(tool, **args):
    return aif.ToolCall(tool, args)


def agent(*script):
    return aif.AgentExecutor(aif.ScriptedModel(script))


class Plot:
    """Runs of every kind, each submitted by `bot`. `told` is what the server answered it."""

    def __init__(self, shop):
        self.shop, self.told, self.spans = shop, [], InMemorySpanExporter()
        tracers = TracerProvider()
        tracers.add_span_processor(SimpleSpanProcessor(self.spans))
        self.shared = {"journal": shop.journal, "telemetry": OtelTelemetry(tracer_provider=tracers)}
        self.reached, self.released = threading.Event(), threading.Event()

        @aif.tool(repeatable=True)
        def pay(text: str, amount: int = 1):
            if amount == 13:
                raise TimeoutError(mark("error"))
            return mark("result")

        @aif.tool(read_only=True)
        def look():
            return mark("read")

        @aif.tool
        def delegate(text: str):
            self.nested(text, leaky("relayed"))
            return leaky("relayed")

        @aif.tool(read_only=True)
        def consult(text: str):
            return self.nested(text, leaky("relayed"))

        self.tools = [pay, look, delegate, consult]

    def nested(self, given, answer):
        """The text goes into every part of the request."""
        runtime = aif.FrameRuntime(
            aif.CallableExecutor(lambda prompt: answer), artifacts={"d": given}, **self.shared
        )
        frame = aif.request("role").objective(given).input(text=given).artifact("draft", "d")
        return runtime.execute(frame.build()).answer

    def editor(self, *attempts):
        """Each attempt has one nested run write a text and another read it, and then goes on."""
        plot = self

        class Editor:
            enforces = frozenset({"tools", "resume", "model_calls"})

            def execute(self, invocation):
                text, then = attempts[invocation.attempt - 1]
                plot.nested(plot.nested("Write.", text), "It reads well.")
                return aif.Completion(then(text, invocation))

        return Editor()

    def submit(self, key, executor, retries=0, wait=60):
        def rule(name, amount, action):
            when = {"field": "args.amount", "op": "==", "value": amount}
            return {"id": f"r{amount}", "when": when, "action": action, "reason": mark(name)}

        table = {tool.name: {"action": "allow"} for tool in self.tools}
        table["pay"]["rules"] = [rule("denial", 2, "deny"), rule("question", 3, "ask")]
        self.shop.facts = {"customer": mark("fact")}
        options = {"executor": executor, "tools": self.tools, "telemetry": self.shared["telemetry"]}
        self.shop.serve(policy=self.shop.policy(tools=table), **options)
        frame = self.shop.frame(criteria=["no_pii"], retries=retries, limits={"tools": [*table]})
        reply = self.shop.submit(ticket=mark("document"), key=key, frame=frame, wait=wait)
        self.told.append(reply.text)
        return reply.json()

    def play(self, evidence):
        paying = [call("pay", text=mark("argument"), amount=n) for n in (1, 2)]
        invented = call(mark("invented"), text=mark("invented"))
        asking = call("pay", text=mark("argument"), amount=3)
        handing = [call(tool, text=leaky("delegated")) for tool in ("delegate", "consult")]
        quoting = call("pay", text=f"Quote: {leaky('rejected')}")

        def itself(text, invocation):
            return text

        def ask(text, invocation):
            return invocation.gate.call_tools([call("pay", text=text, amount=3)])[0].text

        def fail(text, invocation):
            raise RuntimeError(mark("error"))

        def lose_the_journal(text, invocation):
            raise aif.JournalError(f"{mark('database')} is unreachable.")

        for key, executor, retries, status in [
            ("fulfilled", agent(call("look"), *paying, invented, mark("answer")), 0, "fulfilled"),
            ("refused", agent(*paying, quoting, leaky("rejected")), 0, "refused"),
            ("pending", agent(*paying, *handing, asking, "Done."), 0, "pending"),
            ("unknown", agent(call("pay", text=mark("argument"), amount=13), "."), 0, "pending"),
            ("delegated", agent(*handing, leaky("relayed")), 0, "refused"),
            ("reworded", agent(*handing, mark("answer")), 0, "fulfilled"),
            ("nested", self.editor((leaky("rejected"), itself)), 0, "refused"),
            (
                "repaired",
                self.editor((leaky("repaired"), itself), (mark("answer"), itself)),
                1,
                "fulfilled",
            ),
            ("asks", self.editor((leaky("asked"), ask)), 0, "pending"),
            ("fails", self.editor((leaky("rejected"), fail)), 0, "refused"),
            ("cut", self.editor((leaky("unfinished"), lose_the_journal)), 0, "interrupted"),
        ]:
            assert self.submit(key, executor, retries)["status"] == status, key

        (item,) = self.submit("noted", agent(asking, "Not paid."))["waiting"]
        path = f"/v1/approvals/{item['id']}/reject"
        noted = self.shop.client("lee").post(path, json={"reason": mark("note")})
        assert (noted.json()["status"], marks_in(noted.text) - OPERATORS) == ("fulfilled", set())
        self.pipeline("vetoed", "veto", evidence)
        self.pipeline("revised", "pass", evidence)

        def linger(text, invocation):
            self.reached.set()
            self.released.wait()
            return "Done."

        self.submit("running", self.editor((leaky("unfinished"), linger)), wait=0)
        assert self.reached.wait(60)

    def pipeline(self, kind, verdict, evidence):
        """The judge sends the first draft back. The verifier vetoes a second that is no better."""
        true = f"The {mark('answer')} service failed for an hour."
        drafts = [f"{mark('revised')} is why.", true if verdict == "pass" else f"{mark(kind)} did."]
        scores = [{"verdict": "revise", "score": 0.1}, {"verdict": "pass", "score": 0.9}]
        roles = {
            "writer": {"executor": LocalExecutor(lambda task: drafts.pop(0), version="1")},
            "judge": {"executor": LocalExecutor(lambda task: scores.pop(0), version="1")},
        }
        work = AgentInput("Summarise it.", true, id=f"api:bot:{kind}")
        result = Pipeline(roles=roles, **self.shared).run(work, evidence / kind)
        assert result.verdict == verdict

    def ids(self):
        """The outermost runs, the nested ones, and what waits for a person."""
        runs = list(self.shop.journal.runs())
        outer, nested = ([r.run_id for r in runs if bool(r.parent) is n] for n in (False, True))
        return outer, nested, [item.id for item in self.shop.journal.inbox()]


@pytest.fixture
def plot(request, tmp_path, caplog):
    caplog.set_level(logging.DEBUG, "agentintentframe")
    plot = Plot(request.getfixturevalue(getattr(request, "param", "shop")))
    try:
        plot.play(tmp_path / "evidence")
        yield plot
    finally:
        plot.released.set()


on_each_journal = pytest.mark.parametrize(
    "plot", ["shop", "file_shop", "postgres_shop"], indirect=True
)


def routes_in(router):
    for route in router.routes:
        inner = getattr(route, "original_router", None)  # newer FastAPIs keep included routers
        yield from routes_in(inner) if inner else [route]


def sweep(shop, name, method, ids, **query):
    """Each route's answers to this token and its session, with each id wherever one is taken."""
    client, form = shop.client(name), {"reason": "No."}
    client.post("/sign-in", data={"token": f"secret-{name}"})
    form |= dict(re.findall(r'name="(form_key)" value="([^"]*)"', client.get("/").text))
    last = ("/sign-in", "/sign-out")  # these end the session
    for route in sorted(routes_in(shop.app), key=lambda route: route.path in last):
        if method not in route.methods:
            continue
        takes = route.dependant.query_params if hasattr(route, "dependant") else []
        takes_id = "{" in route.path or any(param.name == "id" for param in takes)
        bodies = [{}] if method == "GET" else [{"data": form}]
        if method == "POST" and route.path.startswith("/v1"):
            bodies = [{"json": body} for body in BODIES]
        for given, body in itertools.product(ids if takes_id else [""], bodies):
            path = re.sub(r"{.*}", quote(given), route.path)
            params = {"id": given, "tries": 1, "happened": "yes", "limit": 100} | query
            yield route.path, client.request(method, path, params=params, **body)


@on_each_journal
def test_each_role_is_sent_its_own_content_and_no_other_by_any_route(plot, caplog):
    shop, (outer, nested, waiting) = plot.shop, plot.ids()
    ids, reached = [*outer, *nested, "console.css"], set()

    def seen(name, method, ids, **query):
        found = {}
        for path, reply in sweep(shop, name, method, ids, **query):
            assert reply.status_code < 500, path
            reached.update([path] * (reply.status_code < 400 or reply.status_code == 409))
            for kind in marks_in(reply.text, str(reply.headers)):
                found.setdefault(kind, reply.request.url)
        return found

    assert marks_in(*plot.told) == ANSWERS
    for name, allowed in MAY_SEE.items():
        found = seen(name, "GET", ids)
        assert found.keys() == allowed, (name, found)
    for name in ("bot", "vic", "lee"):
        assert seen(name, "GET", outer, content=1).keys() <= MAY_SEE[name]
    assert seen("dana", "GET", ids, content=1).keys() == EVERYTHING

    stopped = [run_id for run_id in outer if not run_id.endswith("running")]
    for name in ("bot", "vic", "lee"):
        assert seen(name, "POST", [*waiting, *stopped]).keys() <= MAY_SEE[name], name
    assert marks_in(caplog.text) == set()
    # That one ends on the page that asks for a token.
    assert {route.path for route in routes_in(shop.app)} - reached <= {"/sign-out"}


@pytest.mark.parametrize("plot", ["file_shop"], indirect=True)
def test_no_view_of_the_command_line_shows_a_draft_unless_asked(plot, capfd, tmp_path):
    outer, nested, _ = plot.ids()
    (criteria := tmp_path / "criteria.yaml").write_text("- must_include_phrases: [sorry]")

    def printed(*lines):
        for line, form in itertools.product(lines, ([], ["--json"])):
            assert main([*line.split(), *form, "--journal", str(tmp_path / "runs.db")]) in (0, 1)
        return marks_in(*capfd.readouterr())

    runs = [*outer, *nested]
    lists = ["runs --limit 0", "costs --by run", f"whatif --criteria {criteria} {' '.join(runs)}"]
    assert printed(*lists, *(f"runs show {run}" for run in runs)) == {"database"}
    assert printed(*(f"replay {run}" for run in runs)) - OPERATORS == ASKED
    ended = [f"resume api:bot:{key}" for key in ("refused", "delegated", "reworded", "nested")]
    assert printed(*ended) == {"answer", "argument", "result", "denial"}
    assert printed("approvals") == {"argument", "fact", "question"} | ASKED
    assert printed(*(f"runs show {run} --content" for run in runs)) == EVERYTHING


@on_each_journal
def test_evidence_spans_and_logs_hold_no_content_but_an_accepted_answer(plot, tmp_path, caplog):
    folders = tmp_path / "evidence"
    for run_id in plot.ids()[0]:
        if (key := run_id.rpartition(":")[2]) not in ("vetoed", "revised"):
            with EvidenceFolder(folders / key) as folder:
                folder.write_run(plot.shop.journal, run_id)
    for run_id in plot.ids()[1]:
        with EvidenceFolder(folders / "role") as folder, pytest.raises(aif.RunStateError) as error:
            folder.write_run(plot.shop.journal, run_id)
        assert "Write the evidence of the outermost run" in str(error.value)
    files = [path for path in folders.rglob("*") if path.is_file()]
    the_operators_own = {"database", "denial", "question"}  # evidence archives the policy's rules
    assert marks_in(*(path.read_text() for path in files)) == ANSWERS | the_operators_own
    spans = [span.to_json() for span in plot.spans.get_finished_spans()]
    assert (
        len(spans) > len(files),
        marks_in(*spans, *(record.getMessage() for record in caplog.get_records("setup"))),
    ) == (True, set())


def test_the_console_says_what_it_hides_and_who_can_show_it(plot):
    shop, (_, nested, _) = plot.shop, plot.ids()
    vic, dana = shop.signed_in("vic"), shop.signed_in("dana")
    writer = {"id": min(run_id for run_id in nested if run_id.startswith("api:bot:nested"))}
    page = vic.get("/run", params=writer).text
    for words in ("answer is hidden", "request is hidden", "A token made with"):
        assert words in page
    assert "erased" not in page
    assert "Show everything" in dana.get("/run", params=writer).text
    page = vic.get("/run?id=api:bot:delegated").text
    assert ("arguments and result are hidden" in page, "arguments are hidden" in page) == (
        True,
    ) * 2
    assert "An approver is shown what is asked" in vic.get("/").text
    assert "Part of this run is hidden" not in vic.get("/run?id=api:bot:noted").text


def test_a_nested_answer_is_shown_once_it_is_the_outermost_runs_own(plot):
    shop, (_, nested, _) = plot.shop, plot.ids()
    runs = sorted(run_id for run_id in nested if run_id.startswith("api:bot:repaired"))
    answers = [shop.client("vic").get(f"/v1/runs/{r}").json()["outcome"]["answer"] for r in runs]
    assert answers == [None, None, mark("answer"), None]


def test_a_submitter_is_told_what_was_done_and_why_the_rest_is_missing(shop):
    run = shop.submit(ticket="REFUND A1 50").json()
    (effect,), (decision,) = run["outcome"]["effects"], run["outcome"]["decisions"]
    assert [effect[key] for key in ("tool", "status", "args")] == ["refund", "done", None]
    assert (decision["action"], "A viewer's token" in run["hidden"]) == ("allow", True)
    assert shop.submit(ticket="Hello.").json()["hidden"] is None


def test_content_of_a_new_event_or_field_is_hidden_until_it_is_named(shop):
    log = shop.journal.require(shop.ask("REFUND A1 50").run_id)
    log.add("new_event", {}, {"args": mark("new")})
    new_field = {"new_field": mark("new")}
    log.entries = [(*event, content and content | new_field) for *event, content in log.entries]
    shown = {
        reader: marks_in(repr(view_of(log, reader).log.entries))
        for reader in ("submitter", "viewer", "approver", "content")
    }
    assert shown == {"submitter": set(), "viewer": set(), "approver": set(), "content": {"new"}}
