"""The core's own executors, stores and checks run the suites."""

import agentintentframe as aif
from agentintentframe_conformance import ArtifactStoreSuite, CheckSuite, _core_forms
from agentintentframe_conformance._core_forms import *  # noqa: F403


def test_every_built_in_check_and_store_has_its_class():
    classes = [form for name, form in vars(_core_forms).items() if name.startswith("Test")]
    covered = {form.name for form in classes if issubclass(form, CheckSuite)}
    covered |= {form.form for form in classes if issubclass(form, ArtifactStoreSuite)}
    built_in = ("agentintentframe-core", "agentintentframe-checks")
    ours = [offer for offer in aif.plugins() if offer.distribution in built_in]
    assert covered == {offer.name for offer in ours if offer.kind != "executor"}
