"""A batch whose items, documents or prompts change between re-runs."""

import hashlib
import json
import random
import re
from collections import Counter
from pathlib import Path

import fsspec
import pytest

APP = """
import json, os, re
import agentintentframe as aif

@aif.tool(key={key})
def refund(order: {kind}) -> str:
    "{purpose}"
    with open("paid.jsonl", "a") as paid:
        print(json.dumps(order), file=paid)
    if os.environ.get("DIE"):
        os._exit(9)
    if "unsure" in order:
        raise ConnectionError
    return "paid"

class Model:
    name = price_key = "m"

    def complete(self, system, messages, tools):
        with open("asked", "a") as asked:
            asked.write(".")
        prompt = messages[0]["content"]
        order = re.search(r"order-\\w+", prompt)
        if order and len(messages) == 1:
            return aif.ModelResponse("", [aif.ToolCall("refund", dict(order=order[0]))])
        return aif.ModelResponse(system + prompt)

{more}
ask = dict(id="big", when=dict(field="args.order", op="==", value="order-big"), action="ask")
runtime = aif.FrameRuntime(
    aif.AgentExecutor(Model(), {system}),
    aif.OrgPolicy(
        privileged_capabilities=["support"], tools=dict(refund=dict(action="allow", rules=[ask]))
    ),
    tools=[refund],
    {options}
)
"""
USUAL = {
    "key": ["order"],
    "kind": "str",
    "purpose": "Refund it.",
    "system": "''",
    "options": "",
    "more": "",
}
FRAME = "{capability: support, objective: Settle it., limits: {tools: [refund]}%s}"
LINE = "batch f.yaml i.jsonl --out out.jsonl --app desk:runtime --json"
JOURNALS = pytest.mark.parametrize("journal", ["", "--journal memory"])


def order(name, **more):
    return {"order": f"order-{name}", **more}


def rows():
    return [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]


def effects():
    return sorted(effect["args"]["order"] for row in rows() for effect in row.get("effects", ()))


def asked():
    return len(Path("asked").read_text())


@pytest.fixture
def app(write):
    def make(**parts):
        write("desk.py", APP.format(**USUAL | parts))

    write("f.yaml", FRAME % "")
    make()
    return make


@pytest.fixture
def items(write):
    return lambda *items: write("i.jsonl", "".join(json.dumps(item) + "\n" for item in items))


@pytest.fixture
def batch(aif, app, items):
    def run(*given, flags=""):
        items(*given)
        return aif(f"{LINE} {flags}")

    return run


@JOURNALS
@pytest.mark.parametrize("name", ["a", "unsure"])
def test_an_edited_item_that_acted_is_held_until_it_is_changed_back(batch, paid, journal, name):
    first, other = order(name, id=1, note="craked"), order("b", id=2)
    status, before = batch(first, other, flags=journal).status, rows()
    for _ in range(2):
        result = batch(first | {"note": "cracked"}, other, flags=journal)
        assert (result.status, result.json["held"], result.json["items"]) == (1, 1, 2)
        assert "--redo 1" in " ".join(result.err.split())
        assert {row["id"]: row["status"] for row in rows()} == {1: "superseded", 2: "fulfilled"}
        assert effects() == sorted(paid()) == sorted([f"order-{name}", "order-b"])
        assert not any("craked" in row.get("answer", "") for row in rows())
    assert batch(first, other, flags=journal).status == status
    assert sorted(rows(), key=lambda row: row["id"]) == sorted(before, key=lambda row: row["id"])
    assert len(paid()) == 2


@JOURNALS
@pytest.mark.parametrize("flag", ["--redo 1", "--redo-all"])
def test_redo_runs_a_held_item_once_and_keeps_both_records(batch, paid, journal, flag):
    batch(order("a", id=1), flags=journal)
    for flags in (flag, flag, ""):
        assert batch(order("a", id=1, note="x"), flags=f"{journal} {flags}").status == 0
    assert effects() == paid() == ["order-a"] * 2
    assert [row["status"] for row in rows()] == ["superseded", "fulfilled"]
    assert batch(order("a", id=1, note="y"), flags=journal).json["held"] == 1


def test_redo_of_an_unknown_id_is_misuse(batch, paid):
    assert batch(order("a", id=1), flags="--redo 1").status == 2
    batch(order("a", id=1))
    assert batch(order("a", id=1), order("b", id=2), flags="--redo 7").status == 2
    assert paid() == ["order-a"]


def test_a_dry_run_counts_what_would_be_held_and_ends_no_run(aif, batch):
    batch(order("a", id=1), order("big", id=2), {"id": 3})
    edited = order("a", id=1, n=1), order("big", id=2, n=1), {"id": 3}
    result = batch(*edited, flags="--dry-run")
    assert (result.status, result.json["held"], result.json["to_run"]) == (1, 1, 1)
    assert len(aif("runs --status pending --json").json["runs"]) == 1


@JOURNALS
def test_an_edited_item_that_did_not_act_is_run_again(batch, journal):
    batch({"id": 1, "note": "old"}, order("a", id=2), flags=journal)
    assert batch({"id": 1, "note": "new"}, order("a", id=2), flags=journal).status == 0
    assert ["new" in row["answer"] for row in rows()] == [False, True]


def test_editing_an_item_that_waits_for_approval_withdraws_the_question(aif, batch, paid):
    asks = []
    for note in ("old", "new", "old"):
        assert batch(order("big", id=1, note=note)).status == 3
        (row,) = rows()
        asks.append(row["approvals"][0]["id"])
    assert [aif(f"approvals approve {ask}").status for ask in asks] == [2, 2, 0]
    assert batch(order("big", id=1, note="old")).status == 0
    assert paid() == ["order-big"]


@pytest.mark.parametrize("edited", [[order("big", id=1, note="x")], []])
def test_a_run_finished_by_aif_resume_is_known_to_have_acted(aif, batch, paid, edited):
    batch(order("big", id=1), {"id": 2})
    (row,) = (row for row in rows() if row["id"] == 1)
    aif(f"approvals approve {row['approvals'][0]['id']}")
    aif(f"resume {row['run_id']} --app desk:runtime")
    assert batch(*edited, {"id": 2}).json["held"] == len(edited)
    assert effects() == paid() == ["order-big"]


@pytest.mark.parametrize("own", [{"id": 1}, {}])
def test_an_item_killed_before_its_row_is_held_once_edited(batch, items, spawn, paid, own):
    items(order("a", **own))
    assert spawn(LINE, DIE="1").status == 9
    assert batch(order("a", note="x", **own)).json["held"] == 1
    assert effects() == paid() == ["order-a"]


@pytest.mark.parametrize("change", ["item", "frame"])
def test_deleting_the_output_does_not_let_an_edit_act_again(batch, write, paid, change):
    batch(order("a", id=1), order("b", id=2))
    Path("out.jsonl").unlink()
    if change == "frame":
        write("f.yaml", FRAME.replace("Settle", "Close") % "")
    result = batch(order("a", id=1, note="x"), order("b", id=2))
    assert result.json["held"] == (2 if change == "frame" else 1)
    assert effects() == sorted(paid()) == ["order-a", "order-b"]
    assert sorted(row["id"] for row in rows()) == [1, 2]


def test_a_moved_output_is_still_its_batchs(aif, batch, items, paid):
    batch(order("a", id=1))
    Path("out.jsonl").rename("moved.jsonl")
    items(order("a", id=1, note="x"))
    assert aif(LINE.replace("out.jsonl", "moved.jsonl")).json["held"] == len(paid()) == 1


def test_the_same_path_with_another_context_is_other_work(batch, paid):
    for tenant in "ab":
        Path("out.jsonl").unlink(missing_ok=True)
        assert batch(order("a", id=1), flags=f"--context tenant={tenant}").status == 0
    assert len(paid()) == 2


@JOURNALS
@pytest.mark.parametrize("renamed", [{"id": "one"}, {}])
def test_a_new_id_does_not_let_an_item_act_again(batch, app, paid, journal, renamed):
    app(key=None)
    batch(order("a", id=1), order("b", id=2), flags=journal)
    assert batch(order("a", **renamed), order("b", id=2), flags=journal).json["held"] == 1
    assert effects() == sorted(paid()) == ["order-a", "order-b"]


@JOURNALS
def test_items_with_ids_may_be_removed_and_added_at_once(batch, app, paid, journal):
    app(key=None)
    batch(order("a", id=1), order("b", id=2), flags=journal)
    assert batch(order("b", id=2), order("c", id=3), flags=journal).status == 0
    assert effects() == sorted(paid()) == ["order-a", "order-b", "order-c"]


@JOURNALS
def test_items_with_no_id_may_be_inserted_moved_and_removed(batch, app, paid, journal):
    app(key=None)
    for names in ("abc", "dabc", "cbad", "ca", "eca"):
        assert batch(*map(order, names), flags=journal).status == 0
        current = {row["id"]: row for row in rows() if row["fulfilled"]}
        for position, name in enumerate(names, 1):
            assert f"order-{name}" in current[position]["answer"]
        assert effects() == sorted(paid()) == sorted({*paid()})
    assert len(paid()) == 5


@JOURNALS
@pytest.mark.parametrize(
    ("key", "new", "held"),
    [(["order"], order("c"), 0), (["order"], order("a", n=1), 1), (None, order("c"), 1)],
)
def test_only_a_tools_key_tells_a_new_item_with_no_id_from_an_edit(
    batch, app, journal, key, new, held
):
    app(key=key)
    batch(order("a"), order("b"), flags=journal)
    result = batch(order("b"), new, flags=journal)
    assert (result.json["held"], result.json["fulfilled"]) == (held, 2 - held)


def test_a_line_that_an_edit_broke_is_not_taken_for_removed(aif, batch, app, write, paid):
    app(key=None)
    batch(order("b"), order("a"))
    write("i.jsonl", json.dumps(order("b")) + '\n{"order": "order-a", note}\n')
    aif(LINE)
    assert batch(order("b"), order("a", note="x")).json["held"] == 1


def test_piped_items_are_held_too(aif, batch, paid):
    batch(order("a"))
    piped = json.dumps(order("a", note="x")).encode()
    assert aif(LINE.replace("i.jsonl", "-"), stdin=piped).json["held"] == len(paid()) == 1


@pytest.mark.parametrize("seed", range(6))
def test_no_series_of_edits_pays_twice_or_loses_a_record(batch, app, paid, seed):
    dice, has_ids = random.Random(seed), seed % 2
    app(key=dice.choice([["order"], None]))
    flags, names = "--journal memory" * (seed > 3), iter(range(100))

    def new():
        name = next(names)
        return order(name, **({"id": name} if has_ids else {}))

    given = [new() for _ in range(4)]
    for turn in range(8):
        result = batch(*given, {"id": "fixed"}, flags=flags)
        assert result.status == bool(result.json["held"])
        assert max(Counter(paid()).values()) == 1
        assert result.json["held"] or {item["order"] for item in given} <= {*paid()}
        assert effects() == sorted(paid())
        dice.shuffle(given)
        given = [item | ({"note": turn} if dice.random() < 0.15 else {}) for item in given]
        given = given[dice.randrange(2) :] + [new() for _ in range(dice.randrange(2))]


# Documents and prompts

TERMS = FRAME % ", artifacts: {terms: terms.txt}"
STORES = {
    "folder": ("--artifacts docs", ""),
    "dict": ("", "artifacts={'terms.txt': open('docs/terms.txt').read()}"),
    "function": ("", "artifacts=aif.CallableArtifactStore(lambda id: open('docs/' + id).read())"),
    "bucket": ("--artifacts memory://batch-edits", ""),
}


@JOURNALS
@pytest.mark.parametrize("store", STORES)
def test_a_changed_document_is_answered_from_again(batch, app, write, paid, store, journal):
    def run(text):
        write("docs/terms.txt", text)
        fsspec.filesystem("memory").pipe("/batch-edits/terms.txt", text.encode())
        own = {"note": "own", "terms": "Its own terms."}
        return batch({"note": "x"}, order("a"), own, flags=f"{STORES[store][0]} {journal}")

    app(key=None, options=STORES[store][1])
    write("f.yaml", TERMS)
    assert [run("30 days").json["done_earlier"] for _ in range(2)] == [0, 3]
    result = run("14 days")
    assert [result.json[name] for name in ("fulfilled", "done_earlier", "held")] == [2, 1, 1]
    answers = [row["answer"] for row in rows() if row["fulfilled"]]
    assert sorted(re.search(r"\d+ days|own terms", text)[0] for text in answers) == [
        "14 days",
        "own terms",
    ]
    assert effects() == paid() == ["order-a"]


def test_a_removed_items_answer_does_not_outlast_its_document(batch, write):
    write("f.yaml", TERMS)
    for text, ids in (("30 days", [1, 2]), ("14 days", [1])):
        write("docs/terms.txt", text)
        assert batch(*({"id": n} for n in ids), flags="--artifacts docs").status == 0
    assert {row["id"]: row["status"] for row in rows()} == {1: "fulfilled", 2: "superseded"}


def test_a_document_that_cannot_be_read_is_not_taken_for_a_change(batch, write):
    write("f.yaml", TERMS)
    write("docs/other.txt", "")
    assert batch({"id": 1}, flags="--artifacts docs").json["codes"] == {"ARTIFACT_NOT_FOUND": 1}
    write("docs/terms.txt", "30 days")
    assert batch({"id": 1}, flags="--artifacts docs").status == 0
    before = rows()
    Path("docs/terms.txt").unlink()
    assert (batch({"id": 1}, flags="--artifacts docs").status, rows()) == (2, before)


def builder(words):
    more = f"class Own(aif.PromptBuilder):\n    def task(self, view):\n        return {words}"
    return {"more": more, "options": "prompt_builder=Own()"}


CLOCK = "__import__('datetime').datetime.now().isoformat()"
COOLER = "profiles={aif.IntentType.REQUEST: aif.DispatchProfile(temperature=0.1)}"


@pytest.mark.parametrize(
    ("before", "after", "is_redone"),
    [
        ({}, {"system": "'Be brief.'"}, True),
        ({"system": "'Be kind.'"}, {"system": "'Be brief.'"}, True),
        ({}, {"purpose": "Pay it back."}, True),
        ({}, {"kind": "str | int"}, True),
        ({}, {"options": COOLER}, True),
        (builder("'Be kind.'"), builder("'Be brief.'"), True),
        (builder("dict(view.inputs)['n']"), builder("dict(view.inputs)['n'] + '!'"), True),
        (builder("os.urandom(8).hex()"), builder("os.urandom(8).hex()"), False),
        ({"system": CLOCK}, {"system": CLOCK}, False),
        ({}, {"options": "prices={'m': aif.Price(1, 1)}"}, False),
    ],
)
def test_an_answer_is_redone_if_its_prompts_have_changed(batch, app, before, after, is_redone):
    for parts in (before, after, after):
        app(**parts)
        assert batch({"id": 1, "n": "x"}).status == 0
    assert (asked(), len(rows())) == (1 + is_redone, 1)


# What release 0.1 left


@pytest.fixture
def released(batch, write, monkeypatch):
    """Two items, one of which acts, with the keys and run ids that release 0.1 gave them."""
    given = [order("a", id=1), {"id": 2}]

    def as_released(batch, item, key):
        text = json.dumps([str(item.id), item.fields, None], sort_keys=True)
        old = hashlib.sha256(text.encode()).hexdigest()[:24]
        return batch._template.job(item, old, f"{batch.output.batch}-{old}")

    write("f.yaml", TERMS)
    write("docs/terms.txt", "30 days")
    with monkeypatch.context() as patch:
        patch.setattr("agentintentframe_cli._batches.batch.Batch._job", as_released)
        assert batch(*given, flags="--artifacts docs").status == 0
    return lambda *edited: batch(*edited or given, flags="--artifacts docs").json


@pytest.mark.parametrize("has_rows", [True, False])
def test_an_old_batch_is_not_paid_for_again_until_its_prompts_change(released, app, has_rows):
    before = asked()
    if not has_rows:
        Path("out.jsonl").unlink()
    assert [released()["fulfilled"], released()["done_earlier"], asked()] == [2, 2, before]
    for turn, system in enumerate(["'Be kind.'", "'Be brief.'"], 1):
        app(system=system)
        assert (released()["held"], asked(), len(rows())) == (1, before + turn, 2)


def test_an_old_batchs_documents_are_checked_against_the_journal(released, write, paid):
    write("docs/terms.txt", "14 days")
    assert released()["held"] == len(paid()) == 1
    assert ["14 days" in row["answer"] for row in rows() if row["fulfilled"]] == [True]


@pytest.mark.parametrize("has_rows", [True, False])
@pytest.mark.parametrize("edit", [{"id": 1, "note": "x"}, {"id": 7}])
def test_an_old_batchs_edited_item_is_held(released, paid, has_rows, edit):
    if not has_rows:
        Path("out.jsonl").unlink()
    assert released(order("a", **edit), {"id": 2})["held"] == 1
    assert effects() == paid() == ["order-a"]
