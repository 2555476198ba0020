import inspect
from functools import cached_property
from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGES = sorted(
    found.parent.name
    for folder in ("core", "plugins/*", "adapters/*")
    for found in ROOT.glob(f"{folder}/src/*/__init__.py")
)
MODULES = [
    f"agentintentframe.{name}" for name in ("auditing", "checking", "forks", "records", "storage")
]
MEMBERS = (property, cached_property, classmethod, staticmethod)


def is_ours(value):
    return value.__module__.startswith("agentintentframe")


def undocumented_in(kind):
    """An override may rely on the docstring of what it overrides, as `help` and editors do."""
    if not kind.__doc__ or kind.__doc__.startswith(f"{kind.__name__}("):  # a generated signature
        yield kind.__name__
    docs = {}
    for base in filter(is_ours, kind.__mro__):
        for name, member in vars(base).items():
            if inspect.isfunction(member) or isinstance(member, MEMBERS):
                docs[name] = docs.get(name) or member.__doc__
    yield from (f"{kind.__name__}.{n}" for n, doc in docs.items() if not (doc or n[0] == "_"))


@pytest.mark.parametrize("module_name", [*PACKAGES, *MODULES])
def test_every_public_name_method_and_property_has_a_docstring(module_name):
    module, missing = import_module(module_name), set()
    for name in module.__all__:
        value = getattr(module, name)
        if inspect.isclass(value) and is_ours(value):
            missing.update(undocumented_in(value))
        elif inspect.isfunction(value) and is_ours(value) and not value.__doc__:
            missing.add(name)
    assert sorted(missing) == []
