from importlib import import_module

import pytest

PACKAGES = "cli conformance crewai extractive langgraph mcp pipeline server workers"


@pytest.mark.parametrize("name", PACKAGES.split())
def test_dir_has_every_public_name(name):
    package = import_module(f"agentintentframe_{name}")
    assert set(package.__all__) <= set(dir(package))
