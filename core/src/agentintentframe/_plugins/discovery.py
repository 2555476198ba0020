"""Find what a name means.

Built-in names are answered without looking at installed packages, so installing one can neither
change nor slow them. They are the core's, and those of the checks plugin that comes with it.
A broken plugin or a contested name fails only the caller who asks for it.
"""

import pkgutil
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any

import pluggy

from .._documents.validation import nearest
from .._errors import PluginError
from . import builtin, hooks

_HOOKS = {
    "executor": "aif_executors",
    "artifact_store": "aif_artifact_stores",
    "check": "aif_checks",
}
_CHECKS_PLUGIN = "agentintentframe_checks._plugin"
_ADAPTERS = ("anthropic", "autogen", "crewai", "langgraph", "openai")
_EXTRAS = {name: name for name in (*_ADAPTERS, "extractive")} | {"openai-responses": "openai"}


@dataclass(frozen=True, slots=True)
class PluginInfo:
    """One name that a distribution offers. A plugin that failed to load has the kind "plugin"."""

    kind: str
    name: str
    target: str
    distribution: str
    version: str = ""
    problem: str = ""


class NotProvided(PluginError):
    """Nothing installed offers the name."""


def plugins() -> list[PluginInfo]:
    """List what the installed plugins offer, with any problem, without importing the offers."""
    return [*_built_in(), *_installed()]


@cache
def reserved() -> tuple[tuple[str, str], ...]:
    """The kind and name of each built-in."""
    return tuple((offer.kind, offer.name) for offer in _built_in())


def is_reserved(kind: str, name: str) -> bool:
    return (kind, name) in reserved()


def to_install(extra: str) -> str:
    return f'Run: pip install "agentintentframe[{extra}]" (in a clone: pip install ".[{extra}]")'


def provided_by(extra: str, name: str) -> ModuleType:
    """The package that provides `aif.NAME`. Raises `ImportError` if its extra is not installed."""
    package = f"agentintentframe_{extra}"
    if find_spec(package) is None:
        raise ImportError(f"aif.{name} is not installed. {to_install(extra)}", name=package)
    return import_module(package)


def resolve(kind: str, name: str, also_known: tuple[str, ...] = ()) -> Any:
    """Import what `name` stands for. Raises `PluginError`, naming the distributions."""
    offers = _built_in() if is_reserved(kind, name) else _installed()
    offer = next((o for o in offers if (o.kind, o.name) == (kind, name)), None)
    if offer is None:
        raise NotProvided(_not_provided(kind, name, also_known))
    if offer.problem:
        raise PluginError(f"The {kind} {name!r} cannot be used: {offer.problem}")
    try:
        return pkgutil.resolve_name(offer.target)
    except (Exception, SystemExit) as error:
        raise PluginError(
            f"The {kind} {name!r} from {offer.distribution} failed to load "
            f"({type(error).__name__}: {error}). Reinstall or upgrade {offer.distribution}."
        ) from error


def load_executor(name: str, /, **options: Any) -> Any:
    """Make the executor that a plugin offers under `name`, passing it the options.

    Raises `PluginError` if no plugin offers it, several do, or it cannot be loaded.
    """
    return _make("executor", name, options)


def load_artifact_store(name: str, /, **options: Any) -> Any:
    """Make the artifact store that a plugin offers under `name`, passing it the options.

    Raises `PluginError` if no plugin offers it, several do, or it cannot be loaded.
    """
    return _make("artifact_store", name, options)


def _make(kind: str, name: str, options: dict[str, Any]) -> Any:
    import inspect

    factory = resolve(kind, name)
    try:
        inspect.signature(factory).bind(**options)
    except TypeError as error:
        raise PluginError(f"The {kind} {name!r} cannot take these options: {error}.") from None
    return factory(**options)


def _not_provided(kind: str, name: str, also_known: tuple[str, ...]) -> str:
    if kind == "executor" and name in _EXTRAS:
        words = f"Executor {name!r} is not installed. {to_install(_EXTRAS[name])}"
    else:
        known = {offer.name for offer in plugins() if offer.kind == kind}.union(also_known)
        words = f"Unknown {kind} {name!r}. {nearest(name, known)}"
    if kind == "check" and not _has_checks():
        words += f" The built-in checks are not installed. {to_install('checks')}."
    for offer in _installed():
        if offer.kind == "plugin":
            words += f" It may belong to {offer.distribution}, which is broken: {offer.problem}"
    return words


@cache
def _built_in() -> tuple[PluginInfo, ...]:
    offers = tuple(_offers(builtin, "agentintentframe-core", ""))
    if _has_checks():
        offers += tuple(_offers(import_module(_CHECKS_PLUGIN), "agentintentframe-checks", ""))
    return offers


def _has_checks() -> bool:
    return find_spec(_CHECKS_PLUGIN.partition(".")[0]) is not None


@cache
def _installed() -> tuple[PluginInfo, ...]:
    from importlib.metadata import entry_points

    found: list[PluginInfo] = []
    for entry in entry_points(group=hooks.PROJECT):
        if entry.value == _CHECKS_PLUGIN:
            continue
        owner, version = (entry.dist.name, entry.dist.version) if entry.dist else (entry.name, "")
        try:
            found.extend(list(_offers(entry.load(), owner, version)))
        except (Exception, SystemExit) as error:
            problem = f"{type(error).__name__}: {error}. Upgrade or uninstall it."
            found.append(PluginInfo("plugin", entry.name, entry.value, owner, version, problem))
    return tuple(_with_conflict(offer, found) for offer in found)


def _with_conflict(offer: PluginInfo, found: list[PluginInfo]) -> PluginInfo:
    if is_reserved(offer.kind, offer.name):
        return replace(offer, problem="the name is reserved for a built-in, so this is ignored.")
    rivals = sorted(o.distribution for o in found if (o.kind, o.name) == (offer.kind, offer.name))
    if len(rivals) > 1 and offer.kind != "plugin":
        return replace(offer, problem=f"{' and '.join(rivals)} both offer it. Uninstall one.")
    return offer


def _offers(plugin: object, distribution: str, version: str) -> Iterator[PluginInfo]:
    # A manager each, so that one plugin's fault or answer cannot touch another's.
    manager = pluggy.PluginManager(hooks.PROJECT)
    manager.add_hookspecs(hooks)
    manager.register(plugin)
    manager.check_pending()
    for kind, hook in _HOOKS.items():
        for targets in getattr(manager.hook, hook)():
            for name, target in targets.items():
                if not (isinstance(name, str) and isinstance(target, str) and ":" in target):
                    raise TypeError(f'{hook} must return {{name: "module:attribute"}}')
                yield PluginInfo(kind, name, target, distribution, version)
