"""For a plugin that owns a connection, a thread or a lock, and must survive `os.fork`.

A forked child has copies of its parent's objects, but the very same sockets and pipes, and only the
thread that forked.

Invariants:
- A child makes its own connections, and neither uses nor closes its parent's.
- In a child, the locks made here are freed first, and then each `after_fork` hook is called once.
- If the fork bypassed Python's own hooks, that happens at the child's first `generation()`.
- A hook that raises is logged, and the others are still called.
"""

from __future__ import annotations

import functools
import os
import sys
import threading
import weakref
from collections.abc import Callable
from types import MethodType
from typing import Any, TypeVar

__all__ = [
    "after_fork",
    "before_fork",
    "free_cached_properties",
    "generation",
    "leave_to_parent",
    "new_lock",
    "new_rlock",
]

Hook = Callable[[], object]
Hooks = dict[object, Callable[[], Hook | None]]
AnyLock = TypeVar("AnyLock")

_before: Hooks = {}
_after: Hooks = {}
_locks: weakref.WeakSet[Any] = weakref.WeakSet()
_left: list[object] = []
_noticing: dict[int, threading.Lock] = {}
_pid, _generation = os.getpid(), 0
_beginning: int | None = None  # the thread that is calling the hooks, which may ask in their turn


def before_fork(hook: Hook) -> None:
    """Call this in the parent before each fork. A method does not keep its object alive."""
    _add(_before, hook)


def after_fork(hook: Hook) -> None:
    """Call this in each child. It must not block. A method does not keep its object alive."""
    _add(_after, hook)


def generation() -> int:
    """How many forks lie between this process and the one that imported the library.

    Some servers fork in C and tell Python nothing. Then the `after_fork` hooks are called here.
    """
    if (pid := os.getpid()) != _pid and _beginning != threading.get_ident():
        with _noticing.setdefault(pid, threading.Lock()):
            if pid != _pid:
                _begin_child()
    return _generation


def new_lock() -> threading.Lock:
    """A lock that is free in a child, even if another thread held it at the fork."""
    return _freed_in_child(threading.Lock())


def new_rlock() -> threading.RLock:
    """A reentrant lock that is free in a child, as one from `new_lock` is."""
    return _freed_in_child(threading.RLock())


def leave_to_parent(*things: object) -> None:
    """In a child, keep these from ever being finalized, even at exit.

    Closing a connection says goodbye on the parent's socket, or stops the parent's event loop from
    watching it.
    """
    for reference in (each for thing in things for each in weakref.getweakrefs(thing)):
        if isinstance(reference.__callback__, weakref.finalize):
            reference.__callback__.detach()
    _left.append(things)
    try:
        import ctypes

        ctypes.pythonapi.Py_IncRef(ctypes.py_object(things))  # modules are emptied at exit
    except (ImportError, AttributeError):
        pass


def free_cached_properties(package: str) -> None:
    """In a child, for the modules whose names start so.

    Before Python 3.12, all instances of a class share one lock for each `cached_property`.
    """
    if sys.version_info >= (3, 12):
        return
    for name, module in sys.modules.copy().items():
        members = getattr(module, "__dict__", {}) if name.startswith(package) else {}
        for kind in list(members.values()):
            if issubclass(type(kind), type) and kind.__module__ == name:
                for member in list(vars(kind).values()):
                    if type(member) is functools.cached_property:
                        vars(member)["lock"] = threading.RLock()


def _freed_in_child(lock: AnyLock) -> AnyLock:
    _locks.add(lock)
    return lock


def _add(hooks: Hooks, hook: Hook) -> None:
    key = object()
    if isinstance(hook, MethodType):
        # Not a `WeakMethod`, which prints an error if its callback drops it, as this one would.
        owner, function = weakref.ref(hook.__self__, lambda _: hooks.pop(key)), hook.__func__
        hooks[key] = lambda: None if (alive := owner()) is None else MethodType(function, alive)
    else:
        hooks[key] = lambda: hook


def _call(hooks: Hooks) -> None:
    """One that fails keeps none of the others from being called."""
    for reference in hooks.copy().values():
        try:
            if (hook := reference()) is not None:
                hook()
        except Exception as error:
            import logging

            logging.getLogger("agentintentframe").warning("A hook failed at a fork: %r", error)


def _begin_child() -> None:
    global _pid, _generation, _beginning
    _generation, _beginning = _generation + 1, threading.get_ident()
    for lock in list(_locks):
        lock._at_fork_reinit()  # as the standard library does for its own
    free_cached_properties("agentintentframe")
    _call(_after)
    _pid, _beginning = os.getpid(), None


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=lambda: _call(_before), after_in_child=_begin_child)
