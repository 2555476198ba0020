"""Give a client that was made before a fork its own connections in the child.

Two processes on one kept-alive socket read each other's replies. The caller's client cannot be
built again, since its proxy, certificates and hooks cannot be read back, and httpx has no way to
empty a pool. So the pool inside it is swapped for an empty copy.
"""

import copy
import weakref
from typing import Any

from agentintentframe import forks

_DEEPEST = 6  # a model, its SDK client, its HTTP client, and transports that wrap others
_lock = forks.new_rlock()
_own_pools: weakref.WeakSet[Any] = weakref.WeakSet()
_packages_freed: set[str] = set()


def use_own_connections(client: object) -> None:
    """Call this before each request on a client that may be older than this process.

    It takes an SDK's client or an httpx client, and does nothing unless there has been a fork.
    """
    if forks.generation():
        with _lock:
            _renew_within(client, _DEEPEST)


def _renew_within(holder: Any, depth: int) -> None:
    members = getattr(holder, "__dict__", {})
    pool = members.get("_pool")
    if hasattr(pool, "_connections") and pool not in _own_pools:
        holder._pool = _emptied(pool)
    if "_client" in members:
        _free_properties(holder)
    for name, member in list(members.items()) if depth else ():
        for inner in member.values() if name == "_mounts" else [member]:
            if name == "_client" or _is_transport(inner):
                _renew_within(inner, depth - 1)


def _is_transport(member: object) -> bool:
    return hasattr(type(member), "handle_request") or hasattr(type(member), "handle_async_request")


def _emptied(pool: Any) -> Any:
    """A copy, so that any request under way in this process can end on the old one."""
    if pool._requests:  # an idle socket can simply be dropped, but a stream would be wound up
        forks.leave_to_parent(pool)
    fresh = copy.copy(pool)
    fresh._connections, fresh._requests = [], []
    if hasattr(pool, "_optional_thread_lock"):
        fresh._optional_thread_lock = type(pool._optional_thread_lock)()
    _own_pools.add(fresh)
    return fresh


def _free_properties(client: object) -> None:
    """An SDK reaches each of its resources through a `cached_property`, on every call."""
    for package in {kind.__module__.partition(".")[0] for kind in type(client).__mro__[:-1]}:
        if package not in _packages_freed:
            forks.free_cached_properties(package)
            _packages_freed.add(package)


forks.after_fork(_own_pools.clear)
forks.after_fork(_packages_freed.clear)
