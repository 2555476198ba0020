"""From the flags to a runtime."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import agentintentframe as aif

from ._app import load_app
from ._documents import load_policy
from ._errors import Misuse, described
from ._options import RuntimeOptions
from ._suggestions import to_install

_DEFAULT_EXECUTOR = "extractive"
_KEY_VARIABLES = ("OPENAI_API_KEY", "ANTHROPIC_API_KEY")


def build_runtime(options: RuntimeOptions) -> aif.FrameRuntime:
    """The app's runtime with the given flags laid over it, or a new one. Nothing is spent.

    Call it inside `user_code()`. Raises `Misuse` or `aif.ConfigError`, which `aif` reports.
    """
    if options.executor is None and (options.model or options.base_url):
        flag = "--model" if options.model else "--base-url"
        whose = "The app's executor is left as it is" if options.app else "The default has no model"
        raise Misuse(
            f"{flag} needs --executor. {whose}. Add --executor openai (for any compatible "
            "server too) or --executor anthropic."
        )
    parts: dict[str, Any] = {}
    if options.policy:
        parts["policy"] = load_policy(options.policy)
    if options.store:
        parts["artifacts"] = _store(options.store)
    prices = aif.load_prices(options.prices) if options.prices else {}
    app = load_app(options.app) if options.app else None
    if options.executor or app is None:
        parts["executor"] = _executor(options.executor or _DEFAULT_EXECUTOR, options)
    runtime = aif.FrameRuntime(**parts) if app is None else app.replace(**parts)
    if options.price:
        price = aif.Price(*options.price, source="--price")
        prices |= dict.fromkeys(_price_keys(runtime.executor), price)
    return runtime.replace(prices=runtime.options["prices"] | prices) if prices else runtime


def _store(root: str) -> Any:
    slip = "" if "://" in root else " For one file, use --artifact ID=PATH."
    if not any((offer.kind, offer.name) == ("artifact_store", "files") for offer in aif.plugins()):
        raise Misuse(f"--artifacts needs the files plugin. {to_install('files')}.{slip}")
    try:
        return aif.load_artifact_store("files", root=root)
    except aif.ConfigError as error:
        raise Misuse(f"--artifacts: {error}{slip}") from None


def _executor(name: str, options: RuntimeOptions) -> Any:
    settings = {"model": options.model, "base_url": options.base_url}
    given = {key: value for key, value in settings.items() if value is not None}
    try:
        return aif.load_executor(name, **given)
    except aif.PluginError as error:
        if str(error).startswith("Unknown executor") and any(map(str.isdigit, name)):
            raise Misuse(f"{error} A model's name goes in --model.") from None
        if "cannot take these options" not in str(error):
            raise
        raise Misuse(_wrong_options(name, str(error), given)) from None
    except aif.ConfigError:
        raise
    except Exception as error:
        raise Misuse(f"The executor {name!r} could not be set up. {described(error)}.") from None


def _wrong_options(name: str, complaint: str, given: dict[str, str]) -> str:
    for key in given:
        if repr(key) in complaint:
            flag = "--" + key.replace("_", "-")
            return f"The executor {name!r} takes no {flag}. Leave it out, or change --executor."
    if "'model'" in complaint:
        return f"The executor {name!r} needs a model. Add --model NAME."
    return f"{complaint} Set it up in Python, and name the runtime with --app."


def _price_keys(executor: object) -> list[str]:
    models = getattr(executor, "models", ())
    if is_extractive(executor) or not models:
        raise Misuse("--price needs a model, and this executor has none. Leave it out.")
    return [model.price_key or model.name for model in models]


def is_extractive(executor: object) -> bool:
    return type(executor).__module__.startswith("agentintentframe_extractive.")


def describe_executor(executor: object, name: str | None) -> str:
    if is_extractive(executor):
        return "extractive summary, with no model: its sentences are copied from the artifacts"
    models = [f"model {model.name}" for model in getattr(executor, "models", ())]
    return ", ".join([name or type(executor).__name__, *models])


@contextmanager
def stand_in_keys() -> Iterator[None]:
    """Set placeholder API keys within a block, so that a preview can set a model up."""
    unset = [name for name in _KEY_VARIABLES if not os.environ.get(name)]
    os.environ.update(dict.fromkeys(unset, "unused"))
    try:
        yield
    finally:
        for name in unset:
            os.environ.pop(name, None)
