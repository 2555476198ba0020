"""What-if against the truth: each generated run is really run again under the other rules."""

import random
from collections import Counter

import agentintentframe as aif

ORDER = {"type": "object", "properties": {"order": {"type": "string"}}, "required": ["order"]}
REFUND = ORDER | {"properties": {"order": {"type": "string"}, "amount": {"type": "number"}}}
TOOLS = ("refund", "lookup", "email", "delegate")
ANSWERS = ["Sorry, done.", "Done.", "Write to kim@example.com.", "Sorry. " + "It is done. " * 9, ""]
CRITERIA = [
    {"must_include_phrases": ["sorry"]},
    {"must_include_phrases": ["done"]},
    {"must_exclude_patterns": ["email"]},
    {"max_tokens": 8},
    {"max_tokens": 50},
    {"min_confidence": 0.5},
    {"min_confidence": 0.9},
]
CONDITIONS = [
    {"field": "args.amount", "op": ">", "value": 50},
    {"field": "args.amount", "op": ">", "value": 150},
    {"field": "args.order", "op": "==", "value": "B"},
    {"field": "facts.refunded", "op": "==", "value": True},
    {"field": "run.sum.refund.amount", "op": ">", "value": 130},
    {"field": "run.calls.lookup", "op": ">", "value": 1},
    {"field": "context.tier", "op": "==", "value": "free"},
    {"field": "identity.name", "op": "==", "value": "intern"},
]
# Only the application that goes with the other policy looks this fact up.
ON_A_NEW_FACT = [{"field": "facts.vip", "op": op, "value": True} for op in ("==", "missing")]
SETTINGS = {
    "max_tokens_ceiling": [200, 200, 200, 20, 60],
    "max_model_calls": [25, 25, 25, 1, 2, 3, 4],
    "max_cost_usd": [None] * 6 + [0.3, 1.9, 2.1, 2.3, 2.6, 9.0],
    "privileged_capabilities": [["desk", "aide"]] * 8 + [["desk"], []],
    "banned_tools": [[]] * 12 + [["email"]],
    "review_required_at": [[], [], ["Secret"]],
    "require_acceptance_criteria": [False] * 6 + [True],
    "required_criteria": [[]] * 12 + [[criterion] for criterion in CRITERIA],
    "identity": [{"name": "bot", "scopes": ["pay"]}] * 3 + [{"name": "intern"}, None],
}
# What a person would call the run's course. Amounts, prompts and rules' ids may differ.
COURSE = ("signal", "tool", "action", "codes", "finish_reason", "failure", "happened", "approved")


def some_condition(rng, conditions):
    if rng.random() < 0.75:
        return rng.choice(conditions)
    first, second = rng.sample(conditions, 2)
    return rng.choice([{"all": [first, second]}, {"any": [first, second]}, {"not": first}])


def some_entry(rng, tool, conditions):
    fitting = [c for c in conditions if tool == "refund" or c["field"] != "args.amount"]
    rules = [
        {"id": f"r{n}", "when": some_condition(rng, fitting), "action": action}
        for n, action in enumerate(rng.choices(["ask", "ask", "deny"], k=rng.randrange(3)))
    ]
    action = rng.choice(["allow"] * 8 + ["ask", "deny"])
    return {"action": action, "rules": rules, "read_only": rng.random() < 0.1}


def some_policy(rng):
    members = {name: rng.choice(values) for name, values in SETTINGS.items()}
    return members | {"tools": {tool: some_entry(rng, tool, CONDITIONS) for tool in TOOLS}}


def amended(rng, policy):
    policy = policy | {"tools": dict(policy["tools"])}
    for name in rng.sample([*SETTINGS, *TOOLS, "refund", "max_cost_usd"], rng.randint(1, 3)):
        if name in SETTINGS:
            policy[name] = rng.choice(SETTINGS[name])
        else:
            policy["tools"][name] = some_entry(rng, name, CONDITIONS + ON_A_NEW_FACT)
    return policy


def some_turns(rng, tools):
    def call():
        tool, args = rng.choice(tools), {"order": rng.choice("ABC")}
        amount = {"amount": rng.choice([20, 70, 120, 300])} if tool == "refund" else {}
        return aif.ToolCall(tool, args | amount)

    turns = [[call() for _ in range(rng.randint(1, 2))] for _ in range(rng.randrange(3))]
    return [*turns, rng.choice(ANSWERS)]


class Model:
    """It says the same at each turn whatever it is told, which is what what-if supposes."""

    name = price_key = "m"

    def __init__(self, attempts, flaky, reports_usage):
        self.attempts, self.flaky, self.reports_usage = attempts, flaky, reports_usage

    def complete(self, system, messages, tools, *, max_tokens):
        if self.flaky:
            self.flaky = False
            raise aif.ExecutorError("Busy.", transient=True, retry_after=0, billed=False)
        prompt = messages[0]["content"]
        turns = self.attempts["Corrections required" in prompt]
        line = turns[sum(message["role"] == "assistant" for message in messages)]
        text, calls, size = (
            (line, (), 1 + len(line) // 4) if isinstance(line, str) else ("", line, 25)
        )
        finish = "length" if size > max_tokens else "stop"
        text = text[: 4 * max_tokens]
        if isinstance(line, str) and "confidence" in prompt.rpartition("\n\n")[2]:
            text += '\n{"confidence": 0.7, "assumptions": []}'
        usage = (len(str(messages)) // 4, min(size, max_tokens)) if self.reports_usage else (0, 0)
        return aif.ModelResponse(text, calls, *usage, finish_reason=finish)


class Case:
    """An application, a frame and a script, which can be run under any policy and criteria."""

    def __init__(self, rng):
        self.attempts = [some_turns(rng, ("refund", *TOOLS, "invented")) for _ in range(2)]
        self.inner = [some_turns(rng, TOOLS[:2]) for _ in range(2)]
        self.criteria = rng.sample(CRITERIA, rng.randrange(3))
        self.plain, self.inline = rng.random() < 0.1, rng.random() < 0.5
        self.flaky, self.mail_breaks = rng.random() < 0.1, rng.random() < 0.3
        self.reports_usage, self.keyed = rng.random() < 0.9, rng.random() < 0.3
        self.label, self.tier = rng.choice([None, "Secret"]), rng.choice(["free", "paid"])
        self.identity = rng.choice([None, None, aif.Identity("host", {"pay"})])
        self.limits = rng.choice([{}] * 5 + [{"tokens": 40}, {"cost_usd": 2.2}, {"model_calls": 3}])
        self.tool_mode = rng.choice(["all"] * 7 + ["read_only"])
        self.says_yes = lambda approval: approval.args.get("amount") != 300

    def run(self, policy, criteria, knows_vips=False):
        paid = []

        def facts(tool, args):
            vip = {"vip": args["order"] == "A"} if knows_vips else {}
            return {"refunded": args["order"] in paid} | vip

        def email(order):
            if self.mail_breaks:
                raise TimeoutError
            return "Sent."

        def delegate(order):
            inner = aif.request("aide").objective("Help.").limits(tools=TOOLS[:2]).build()
            model = Model(self.inner, False, self.reports_usage)
            runtime.replace(executor=aif.AgentExecutor(model)).execute(inner)
            return "Helped."

        def refund(order, amount):
            paid.append(order)
            return "Paid."

        model = Model(self.attempts, self.flaky, self.reports_usage)
        plain = aif.ScriptedExecutor({"desk": [turns[-1] for turns in self.attempts]})
        runtime = aif.FrameRuntime(
            plain if self.plain else aif.AgentExecutor(model),
            aif.OrgPolicy(**policy),
            tools=[
                aif.Tool("refund", "", REFUND, refund, "pay", key=["order"] * self.keyed or None),
                aif.Tool("lookup", "", ORDER, lambda order: "$68", read_only=True),
                aif.Tool("email", "", ORDER, email),
                aif.Tool("delegate", "", ORDER, delegate, read_only=True),
            ],
            facts=facts,
            approver=self.says_yes if self.inline else None,
            prices={"m": aif.Price(1000, 1000)},
            profiles={aif.IntentType.REQUEST: aif.DispatchProfile(tool_mode=self.tool_mode)},
        )
        limits = self.limits | ({} if self.plain else {"tools": TOOLS})
        frame = aif.RequestFrame.from_dict(
            {"capability": "desk", "objective": "Settle it.", "classification": self.label}
            | {"criteria": criteria, "limits": limits}
        )
        context = {"tier": self.tier}
        outcome = runtime.execute(frame, identity=self.identity, context=context, run_id="r")
        while outcome.status == "pending":
            for approval in outcome.approvals:
                answer = runtime.approve if self.says_yes(approval) else runtime.reject
                answer(approval.id, by="dana")
            for effect in outcome.effects:
                if effect.status == "unknown":
                    runtime.resolve(effect.id, happened=True, by="dana")
            outcome = runtime.resume("r")
        return runtime.journal


def course(journal, run_id="r"):
    steps = []
    for event in journal.events(run_id):
        step = {name: event.data.get(name) for name in COURSE} | {"kind": event.kind}
        if event.kind == "validate":
            step["failed"] = {c["check"] for c in event.data["checks"] if not c["passed"]}
        elif event.kind == "admit":
            step["violations"] = set(event.data.get("violations", ()))
        elif event.kind == "dispatch":
            step["grant"] = event.data["tools"]
        elif event.kind == "nested_run":
            step["inside"] = course(journal, event.data["nested_run_id"])
        steps.append(step)
    return steps


def first_difference(one, other):
    pairs = enumerate(zip(course(one), course(other), strict=False))
    return next((number for number, (ours, theirs) in pairs if ours != theirs), None)


def questions(journal):
    events = (event for run in journal.runs() for event in journal.events(run.run_id))
    return sum(event.kind == "approval_requested" for event in events)


def verdict_checked_against_a_real_run(seed):
    rng = random.Random(seed)
    case, old = Case(rng), some_policy(rng)
    new = amended(rng, old)
    criteria = rng.sample(CRITERIA, rng.randrange(3)) if rng.random() < 0.25 else None
    recorded = case.run(old, case.criteria)
    real = case.run(new, case.criteria if criteria is None else criteria, knows_vips=True)
    differs_at = first_difference(recorded, real)

    replayed = aif.replay(recorded, "r")
    assert (replayed.problems, replayed.outcome) == ([], recorded.outcome("r")), seed
    [unchanged] = aif.what_if(recorded, policy=aif.OrgPolicy(**old))
    assert (unchanged.verdict, unchanged.added_approvals) == ("same", 0), (seed, unchanged)
    [told] = aif.what_if(recorded, policy=aif.OrgPolicy(**new), criteria=criteria)
    if told.verdict == "cannot tell":
        assert differs_at is None or told.step <= differs_at, (seed, told, differs_at)
    elif "another model call" in told.reason and real.outcome("r").codes == ["BUDGET_EXHAUSTED"]:
        assert differs_at in (told.step, told.step + 1), (seed, told)  # it may only end otherwise
    else:
        assert told.step == differs_at, (seed, told, differs_at)
    return told.verdict


def test_a_verdict_is_what_really_running_under_the_other_rules_gives():
    verdicts = Counter(map(verdict_checked_against_a_real_run, [*range(300), 2037, 2474]))
    assert min(verdicts["same"], verdicts["changed"]) > 60
    assert 0 < verdicts["cannot tell"] < 45  # doubt is always sound, and of no use


def added_approvals_checked_against_a_real_run(seed):
    """Everybody says yes, so the real run goes on as far as its new limits let it."""
    rng = random.Random(seed)
    case = Case(rng)
    case.says_yes = lambda approval: True
    old = {name: values[0] for name, values in SETTINGS.items()}
    new = old | {"review_required_at": rng.choice([[], ["Secret"]]), "tools": {}}
    new["max_model_calls"] = 25 if case.limits else rng.choice([25, 25, 1, 2])
    for tool in TOOLS:
        rules = some_entry(rng, tool, CONDITIONS)["rules"]
        new["tools"][tool] = {"action": "allow", "rules": [r | {"action": "ask"} for r in rules]}
    case.inline = True  # resumed, one reply's calls are all judged before any of them has run
    [told] = aif.what_if(case.run(old, case.criteria), policy=aif.OrgPolicy(**new))
    assert told.added_approvals == questions(case.run(new, case.criteria)), (seed, told)
    return told.added_approvals


def test_added_approvals_are_the_questions_that_a_real_run_asks():
    counts = Counter(map(added_approvals_checked_against_a_real_run, range(100)))
    assert {0, 1, 2, 3} <= counts.keys()
