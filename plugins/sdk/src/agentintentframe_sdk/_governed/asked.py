"""One request of the application's, as JSON, and what the gate makes of it."""

from collections.abc import Iterator
from itertools import takewhile
from typing import Any

import agentintentframe as aif

from .._settings import Json, Settings, json_text
from .api import SdkApi
from .body import body_of
from .desk import Desk

_MALFORMED = (AttributeError, LookupError, RecursionError, TypeError, ValueError)


class Asked:
    """Raises `ConfigError` for a request that is not in its API's form."""

    def __init__(self, desk: Desk, api: SdkApi, client: Any, options: Any) -> None:
        self.api = api
        try:
            self._read(desk, client, body_of(api, options))
        except _MALFORMED as error:
            raise aif.ConfigError(
                f"The request to {api.path} is not in that API's form ({error!r:.200}). Check its "
                f"model, {api.conversation}, tools, cap and temperature."
            ) from None

    def _read(self, desk: Desk, client: Any, body: Json) -> None:
        api, self.body = self.api, body
        self.model = model = desk.model(api, body["model"], client)
        settings = Settings(body)
        listed = None if settings.is_priced_apart else model.list_price
        self.spec = aif.ModelSpec(
            model.name, model.name, list_price=listed, endpoint=model.base_url
        )
        self.streams = bool(body.get("stream"))
        self.turns = api.turns(body)
        self.caps = {name: body[name] for name in api.caps if body.get(name) is not None}
        self.temperature = body.get("temperature")
        if not all(type(cap) is int and cap > 0 for cap in self.caps.values()):
            raise ValueError("a cap is a whole number above zero")
        if type(self.temperature) not in (int, float, type(None)):
            raise ValueError("a temperature is a number")
        self._tools = [(api.tool(tool), tool) for tool in body.get("tools") or ()]
        self._offer = desk.offer(dict(form for form, _ in self._tools if form))
        registry = self._offer.registry if self._offer.names else None
        self.governor = desk.governor.narrowed(registry, min(self.caps.values(), default=None))
        self._messages = [_as_message(turn) for turn in self.turns]
        self._made = list(api.calls_made(self.turns)) if self._tools else []
        self._unbounded, self._unseen = list(api.unbounded(body)), list(api.unseen_turns(body))
        governor = self.governor
        cap = governor.frame.limits.tokens or governor.runtime.policy.max_tokens_ceiling
        self._escapes = [*settings.escapes(), *api.escapes(body, cap)]
        if getattr(client, "middleware", None):
            self._escapes.append("The client's middleware, which may send requests of its own,")

    def objections(self, gate: aif.Gate) -> Iterator[str]:
        """Narrow the grant to the tools offered, since the application expects to run no other.

        Then say why the promises could not be kept for this request.
        """
        granted = gate.narrow_grant(self._offer.names.values())
        self._granted = {offered for offered, name in self._offer.names.items() if name in granted}
        yield from self._offer.faults
        hosted = [f"The tool type {t.get('type')!r:.60}" for form, t in self._tools if not form]
        for subject in self._escapes + hosted:
            yield f"{subject} cannot be governed. Leave it out."
        for subject in self._unbounded + self._unseen if gate.has_dollar_limit else ():
            yield (
                f"{subject} has no bound on its cost, and a dollar limit applies. Leave it out, or "
                "remove the limit."
            )
        for subject in self._unseen if granted else ():
            yield f"{subject} hides which tools have already run. Send the whole conversation."
        if self.body.get("tool_choice"):
            chosen = json_text(self.body["tool_choice"])
            hidden = (form[0] for form, _ in self._tools if form and form[0] not in self._granted)
            if any(f'"name":{json_text(name)}' in chosen for name in hidden):
                yield "tool_choice names a tool that is not granted. Add it to limits(tools=)."

    def granted_tools(self) -> list[Json]:
        return [tool for form, tool in self._tools if form and form[0] in self._granted]

    def calls_made(self) -> list[tuple[aif.ToolCall, str] | None]:
        """With `None` where the user's last message came."""
        made = [(c, r if isinstance(r, str) else json_text(r)) for c, r in self._made]
        if not made:
            return []
        since = list(takewhile(lambda turn: not _is_from_the_user(turn), reversed(self.turns)))
        before = len(made) - len(list(self.api.calls_made(since[::-1])))
        return [*made[:before], None, *made[before:]]

    def request(self, tools: list[Json], more: list[Json]) -> aif.ModelRequest:
        """Any other member may reach the model too, as a schema does, so all count as input."""
        rest = {k: v for k, v in self.body.items() if k not in (self.api.conversation, "tools")}
        messages = self._messages + [_as_message(turn) for turn in more]
        return aif.ModelRequest(self.spec, messages, json_text(rest), tools)


def _is_from_the_user(turn: Json) -> bool:
    """Anthropic's API sends tools' results in the user's turn."""
    blocks = content if isinstance(content := turn.get("content"), list) else [{}]
    return turn.get("role") == "user" and any(b.get("type") != "tool_result" for b in blocks)


def _as_message(turn: Json) -> Json:
    if len(turn) == 2 and "role" in turn and isinstance(turn.get("content"), str):
        return turn
    return {"role": turn.get("role", "assistant"), "content": json_text(turn)}
