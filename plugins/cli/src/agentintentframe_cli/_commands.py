"""Find what a command's name means.

A built-in is answered without looking at installed packages. A broken plugin or a contested name
fails only the person who asks for it.
"""

import pkgutil
from typing import NamedTuple

import click
import pluggy

from . import _builtin, _hooks
from ._errors import Misuse, described
from ._suggestions import unknown_command
from ._user_code import user_code

DISTRIBUTION = "agentintentframe-cli"


class Offer(NamedTuple):
    """An `aif.PluginInfo` and a line of help. A plugin that won't load has the kind "plugin"."""

    kind: str
    name: str
    target: str
    distribution: str
    version: str = ""
    problem: str = ""
    summary: str = ""


def built_in() -> list[Offer]:
    return _offers(_builtin, DISTRIBUTION, "")


def installed() -> list[Offer]:
    """What other distributions offer, with any problem. None of the targets is imported."""
    from importlib.metadata import entry_points

    found: list[Offer] = []
    for entry in entry_points(group=_hooks.PROJECT):
        owner, version = (entry.dist.name, entry.dist.version) if entry.dist else (entry.name, "")
        with user_code():
            try:
                found += _offers(entry.load(), owner, version)
            except (Exception, SystemExit) as error:
                problem = f"{described(error, entry.module)}. Upgrade or uninstall it."
                found.append(Offer("plugin", entry.name, entry.value, owner, version, problem))
    return [_with_conflict(offer, found) for offer in found]


def load_command(name: str) -> click.Command:
    """Import the command. Raises `Misuse`, naming the distributions."""
    offers = built_in() if name in _builtin.SUMMARIES else installed()
    offer = next((o for o in offers if (o.kind, o.name) == ("command", name)), None)
    if offer is None:
        raise Misuse(_unknown(name, offers))
    if offer.problem:
        raise Misuse(f"The command {name!r} cannot be used: {offer.problem}")
    with user_code():
        try:
            command = pkgutil.resolve_name(offer.target)
            if not isinstance(command, click.Command):
                raise TypeError(f"{offer.target} is not a click command")
        except (Exception, SystemExit) as error:
            cause = described(error, offer.target.partition(":")[0])
            raise Misuse(
                f"The command {name!r} from {offer.distribution} failed to load ({cause}). "
                f"Reinstall or upgrade {offer.distribution}."
            ) from None
    return command


def _unknown(name: str, offers: list[Offer]) -> str:
    shown = (offer.name for offer in offers if offer.kind == "command" and offer.summary)
    words = unknown_command(name, {*_builtin.SUMMARIES, *shown})
    for offer in offers:
        if offer.kind == "plugin":
            words += f" It may belong to {offer.distribution}, which is broken: {offer.problem}"
    return words


def _with_conflict(offer: Offer, found: list[Offer]) -> Offer:
    if offer.kind != "command":
        return offer
    if offer.name in _builtin.SUMMARIES:
        return offer._replace(problem="the name is reserved for a built-in, so this is ignored.")
    rivals = sorted(o.distribution for o in found if (o.kind, o.name) == (offer.kind, offer.name))
    if len(rivals) > 1:
        return offer._replace(problem=f"{' and '.join(rivals)} both offer it. Uninstall one.")
    return offer


def _offers(plugin: object, distribution: str, version: str) -> list[Offer]:
    # A manager each, so that one plugin's fault or answer cannot touch another's.
    manager = pluggy.PluginManager(_hooks.PROJECT)
    manager.add_hookspecs(_hooks)
    manager.register(plugin)
    manager.check_pending()
    answers = manager.hook.aif_commands()
    if not answers:
        raise TypeError(f"it has no aif_commands that is marked with {_hooks.PROJECT}.hookimpl")
    offers = []
    for name, target in answers[0].items():
        if not (isinstance(name, str) and isinstance(target, str) and ":" in target):
            raise TypeError('aif_commands must return {name: "module:attribute"}')
        summary = getattr(plugin, "SUMMARIES", {}).get(name, f"From {distribution}.")
        offers.append(Offer("command", name, target, distribution, version, summary=str(summary)))
    return offers
