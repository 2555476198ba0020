"""Serve governed tools over MCP, and govern any MCP server's tools."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._client import RemoteTools, connect
    from ._gateway import Gateway
    from ._http import http_app
    from ._server import serve_stdio

__all__ = ["Gateway", "RemoteTools", "connect", "http_app", "serve_stdio"]

_HOMES = {
    "Gateway": "._gateway",
    "RemoteTools": "._client",
    "connect": "._client",
    "http_app": "._http",
    "serve_stdio": "._server",
}


def __getattr__(name: str) -> object:
    # `aif --help` imports this package, and must not pay for the SDK.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
