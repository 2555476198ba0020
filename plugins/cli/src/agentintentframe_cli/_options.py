"""The flags that say what a frame runs on, for every command that needs a runtime."""

import functools
import re
from collections.abc import Callable
from dataclasses import dataclass, fields
from decimal import Decimal
from typing import Any

import click

from ._errors import Misuse

_Command = Callable[..., Any]

_AMOUNT = r"\s*\$?([0-9]{1,9}(?:\.[0-9]*)?|\.[0-9]+)\s*"


@dataclass(frozen=True)
class RuntimeOptions:
    """The flags that `runtime_options` adds. Each is `None` unless the user gave it."""

    policy: str | None = None
    executor: str | None = None
    model: str | None = None
    base_url: str | None = None
    price: tuple[Decimal, Decimal] | None = None
    prices: str | None = None
    app: str | None = None
    store: str | None = None


def given_once(ctx: click.Context, flag: click.Parameter, values: tuple[str, ...]) -> str | None:
    """click keeps the last of a repeated flag, which would drop a policy without a word."""
    if len(values) > 1:
        raise Misuse(f"{flag.opts[0]} is given {len(values)} times. Keep one.")
    if values and not values[0].strip():
        raise Misuse(f"{flag.opts[0]} is empty. Give it a value, or leave it out.")
    return values[0] if values else None


def single_option(*names: str, **settings: Any) -> Callable[[_Command], _Command]:
    """As `click.option`, for a text that may be neither empty nor repeated."""
    return click.option(*names, multiple=True, callback=given_once, **settings)


def price_pair(
    ctx: click.Context, flag: click.Parameter, values: tuple[str, ...]
) -> tuple[Decimal, Decimal] | None:
    if (text := given_once(ctx, flag, values)) is None:
        return None
    if (found := re.fullmatch(f"{_AMOUNT},{_AMOUNT}", text)) is None:
        name = flag.opts[0]
        raise Misuse(
            f"{name} {text!r} is not INPUT,OUTPUT. Give two amounts in dollars per million "
            f"tokens, such as {name} 0.15,0.60, or {name} 0,0 for a local model."
        )
    return Decimal(found[1]), Decimal(found[2])


_FLAGS = {
    "--policy": ("FILE", "The policy, in YAML or JSON."),
    "--executor": (
        "NAME",
        "What does the work, such as openai or anthropic. The default, extractive, copies "
        "sentences and uses no model.",
    ),
    "--model": ("NAME", "The executor's model."),
    "--base-url": ("URL", "The executor's server, such as a local one."),
    "--price": ("INPUT,OUTPUT", "The model's price, in dollars per million tokens; 0,0 is free."),
    "--prices": ("FILE", "Prices for several models, in YAML or JSON."),
    "--artifacts": ("URL", "A folder, or a URL such as s3://bucket/prefix, that holds artifacts."),
    "--app": (
        "MODULE:ATTRIBUTE",
        "Your own FrameRuntime, with its tools and facts. The other flags override its parts.",
    ),
}


def _field(flag: str) -> str:
    """Commands already have an `artifacts` parameter, for `--artifact`."""
    return "store" if flag == "--artifacts" else flag[2:].replace("-", "_")


def flags_of(options: RuntimeOptions) -> list[str]:
    """The words that would give these options again."""
    words = []
    for flag in _FLAGS:
        if (value := getattr(options, _field(flag))) is not None:
            words += [flag, value if isinstance(value, str) else ",".join(f"{n:f}" for n in value)]
    return words


def runtime_options(command: _Command) -> _Command:
    """Add the flags to a click command, which receives them as `options: RuntimeOptions`."""

    @functools.wraps(command)
    def with_options(*args: Any, **given: Any) -> Any:
        chosen = {field.name: given.pop(field.name) for field in fields(RuntimeOptions)}
        return command(*args, options=RuntimeOptions(**chosen), **given)

    for flag, (metavar, text) in reversed(_FLAGS.items()):
        read = price_pair if flag == "--price" else given_once
        add = click.option(
            flag, _field(flag), metavar=metavar, help=text, multiple=True, callback=read
        )
        add(with_options)
    return with_options
