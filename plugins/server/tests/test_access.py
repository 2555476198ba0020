"""Tokens, roles, sessions, and requests that are not this server's own."""

import re
import stat
import time

import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient

import agentintentframe as aif
from agentintentframe_cli import main
from agentintentframe_server import create_app
from agentintentframe_server._console import sessions
from agentintentframe_server._tokens import Tokens

ROLES = {
    "POST /v1/runs": {"bot"},
    "GET /v1/runs": {"bot", "vic", "lee"},
    "GET /v1/runs/{run_id}": {"bot", "vic", "lee"},
    "POST /v1/runs/{run_id}/resume": {"lee"},
    "POST /v1/runs/{run_id}/cancel": {"lee"},
    "GET /v1/inbox": {"vic", "lee"},
    "POST /v1/approvals/{approval_id}/approve": {"lee"},
    "POST /v1/approvals/{approval_id}/reject": {"lee"},
    "POST /v1/effects/{effect_id}/resolve": {"lee"},
    "GET /v1/spend": {"vic", "lee"},
}
BODIES = {"runs": {"frame": {}}, "reject": {"reason": "No."}, "resolve": {"happened": True}}


def test_every_route_but_two_needs_a_token_of_the_right_role(shop):
    paths = shop.client().get("/openapi.json").json()["paths"]
    routes = {f"{verb.upper()} {path}": op for path in paths for verb, op in paths[path].items()}
    assert {route for route, op in routes.items() if op.get("security")} == ROLES.keys()
    assert routes.keys() - ROLES.keys() == {"GET /v1/health", "POST /v1/run"}
    clients = {name: shop.client(name) for name in (None, "stranger", "bot", "vic", "lee")}
    for route, allowed in ROLES.items():
        verb, path = re.sub(r"{\w+}", "x.a1", route).split()
        body = BODIES.get(path.rpartition("/")[2])
        found = {name: c.request(verb, path, json=body).status_code for name, c in clients.items()}
        assert (found.pop(None), found.pop("stranger")) == (401, 401), route
        assert {name for name, status in found.items() if status != 403} == allowed, route


def test_a_submitter_cannot_approve_its_own_frame_by_either_door(shop):
    approval = shop.submit().json()["waiting"][0]["id"]
    assert shop.client("bot").post(f"/v1/approvals/{approval}/approve").status_code == 403
    assert shop.client().post("/sign-in", data={"token": "secret-bot"}).status_code == 401
    assert shop.paid == []


def test_a_token_counts_only_in_its_header_and_is_checked_before_the_body(shop):
    assert shop.signed_in().get("/v1/inbox").status_code == 401
    assert shop.client().get("/v1/inbox?token=secret-lee").status_code == 401
    assert shop.client().post("/v1/runs", content=b"{").status_code == 401
    assert (
        shop.client().get("/v1/inbox", headers={"Authorization": b"Bearer \xff"}).status_code == 401
    )


@pytest.mark.parametrize("path", ["/", "/runs?status=pending", "/run?id=ticket-1", "/spend"])
def test_a_page_asks_for_a_token_and_is_then_shown(shop, path):
    shop.ask(run_id="ticket-1")
    page = (client := shop.client()).get(path)
    assert (page.status_code, "support.refund" in page.text) == (401, False)
    page = shop.press(client, "/sign-in", path, token="secret-vic")
    assert (page.status_code, str(page.url)) == (200, f"http://localhost{path}")
    assert "/approve" not in page.text


def test_the_cookie_is_guarded_and_is_not_the_token(shop):
    client = shop.client(follow_redirects=False)
    data = {"token": "secret-lee", "next": "//elsewhere.example"}
    response = client.post("https://localhost/sign-in", data=data)
    assert response.headers["location"] == "/"
    assert {"HttpOnly", "SameSite=lax", "Secure"} <= {*response.headers["set-cookie"].split("; ")}
    assert "secret-lee" not in str(response.headers)


def test_a_form_needs_its_own_sessions_key_and_an_approver(shop):
    shop.ask()
    dana, vic = shop.signed_in(), shop.signed_in("vic")
    address, danas = shop.form(dana.get("/"), "/approve")
    _, vics = shop.form(vic.get("/"), "/sign-out")
    refused = dana.post(address), dana.post(address, data=vics), vic.post(address, data=vics)
    assert [response.status_code for response in refused] == [403] * 3
    assert (shop.client().post(address, data=danas).status_code, shop.paid) == (401, [])


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://elsewhere.example"},
        {"Origin": "http://localhost:9"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
        {"Sec-Fetch-Site": "cross-site"},
    ],
)
def test_another_sites_request_is_refused_even_with_the_forms_key(shop, headers):
    shop.ask()
    address, fields = shop.form((dana := shop.signed_in()).get("/"), "/approve")
    for path in (address, "/sign-in", "/v1/run"):
        assert dana.post(path, data=fields, headers=headers).json()["error"]["code"] == "CROSS_SITE"
    assert shop.paid == []
    dana.post(address, data=fields, headers={"Origin": "http://localhost"})
    assert shop.paid == [("A1", 150)]


def test_only_its_own_hosts_are_answered():
    client = TestClient(create_app(hosts=["AIF.example"]), "http://localhost")
    own = ["localhost:1", "127.0.0.1", "[::1]:80", "aif.example:443"]
    foreign = ["elsewhere.example", "localhost.elsewhere.example", "localhost@x", "192.0.2.1", ""]
    found = [client.get("/v1/health", headers={"Host": host}).status_code for host in own + foreign]
    assert found == [200] * len(own) + [421] * len(foreign)
    for host in ("https://aif.example", "aif.example:443", "*"):
        with pytest.raises(aif.ConfigError, match="no scheme, port or wildcard"):
            create_app(hosts=[host])


def test_a_change_to_the_file_takes_effect_at_once_and_a_broken_one_lets_nobody_in(shop):
    shop.ask()
    dana, lee = shop.signed_in(), shop.signed_in("lee")
    shop.write_tokens({"lee": {"role": "viewer"}})
    assert (dana.get("/").status_code, shop.client("dana").get("/v1/runs").status_code) == (
        401,
        401,
    )
    assert ("A1" in lee.get("/").text, "/approve" in lee.get("/").text) == (True, False)
    shop.tokens.write_text("tokens: [")
    assert shop.client("lee").get("/v1/runs").status_code == 401


def test_a_tokens_file_of_a_later_version_is_not_read(tmp_path):
    file = tmp_path / "tokens.yaml"
    assert main(["token", "ann", "--role", "viewer", "--tokens", str(file)]) == 0
    file.write_text(file.read_text().replace('version: "1.0"', 'version: "2.0"'))
    with pytest.raises(aif.ConfigError, match="Upgrade agentintentframe"):
        Tokens(file)


def test_a_token_that_is_pasted_in_the_file_is_not_logged(shop, caplog):
    shop.write_tokens({"lee": {"role": "viewer", "sha256": "aif_" + "marker" * 7}})
    assert shop.client("lee").get("/v1/runs").status_code == 401
    assert ("sha256" in caplog.text, "marker" in caplog.text) == (True, False)


def test_a_session_ends_at_sign_out_and_with_time(shop, monkeypatch):
    dana, lee, copy = shop.signed_in(), shop.signed_in("lee"), shop.client()
    copy.cookies.update(dana.cookies)
    assert copy.get("/").status_code == 200
    shop.press(dana, "/sign-out")
    assert (copy.get("/").status_code, lee.get("/").status_code) == (401, 200)
    later = time.time() + 13 * 3600
    monkeypatch.setattr(time, "time", lambda: later)
    assert lee.get("/").status_code == 401


def test_one_link_is_live_at_a_time_and_it_expires(monkeypatch):
    door = sessions.Sessions(Tokens(None), (codes := []).append)
    door.offer_link(), door.offer_link()
    assert (len(codes), door.redeem("")) == (1, None)
    later = time.time() + 16 * 60
    monkeypatch.setattr(time, "time", lambda: later)
    assert door.redeem(codes[0]) is None
    door.offer_link()
    assert (door.redeem(codes[1]).role, door.redeem(codes[1])) == ("approver", None)


def test_it_works_when_mounted_under_a_path(shop):
    shop.ask()
    (outer := FastAPI()).mount("/aif", shop.app)
    client = TestClient(outer, "http://localhost")
    assert shop.press(client, "/sign-in", "/aif/runs", token="secret-lee").url.path == "/aif/runs"
    page = shop.press(client, "/approve", "/aif/")
    links = re.findall(r'(?:href|src)="(/[^"]*)"', page.text)
    assert ({client.get(link).status_code for link in links}, shop.paid) == ({200}, [("A1", 150)])


def test_a_made_token_works_and_only_its_digest_is_kept(shop, tmp_path, capsys):
    shop.tokens = file = tmp_path / "made.yaml"
    assert main(["token", "ann", "--role", "viewer", "--tokens", str(file)]) == 0
    file.write_text(f"# Ask Ann first.\n{file.read_text().rstrip()}")
    arguments = ["--role", "submitter", "--context", "customer", "--tokens", str(file)]
    assert main(["token", "app", *arguments]) == 0
    tokens, client = capsys.readouterr().out.split(), shop.serve().client()
    found = [client.get("/v1/inbox", headers={"Authorization": f"Bearer {t}"}) for t in tokens]
    assert [response.status_code for response in found] == [200, 403]
    assert [word in file.read_text() for word in (*tokens, "Ask Ann")] == [False, False, True]
    assert stat.S_IMODE(file.stat().st_mode) == 0o600


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("Dana --role submitter", "already has a token"),
        ("a:b --role viewer", "name"),
        ("app --role submitter --content", "never shown drafts"),
        ("ann --role viewer --context customer", "for a submitter"),
        ("ann --role viewer", "cannot be added"),  # the shop's file is in JSON's style
    ],
)
def test_a_token_that_cannot_be_added_leaves_the_file_as_it_was(shop, capsys, arguments, words):
    before = shop.tokens.read_text()
    assert main(["token", *arguments.split(), "--tokens", str(shop.tokens)]) == 2
    printed = capsys.readouterr()
    assert (words in printed.err, printed.out, shop.tokens.read_text()) == (True, "", before)
