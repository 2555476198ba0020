"""Give a distribution the project's one version, and pin its siblings to that.

The version is `__version__` in the core. A manifest names a sibling as `NAME==0+src`, which nothing
can satisfy, so a tool that reads it without running these hooks fails rather than ask an index.
"""

import re
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.metadata.plugin.interface import MetadataHookInterface

_SOURCE = Path(__file__).parent / "../core/src/agentintentframe/__init__.py"
[VERSION] = re.findall(r'(?m)^__version__ = "(.+)"$', _SOURCE.read_text("utf-8"))


def _pinned(text: str) -> str:
    return text.replace("==0+src", f"=={VERSION}")


class Metadata(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        metadata["version"] = VERSION
        for needs in metadata["dependencies"], *metadata.get("optional-dependencies", {}).values():
            needs[:] = map(_pinned, needs)


class Sdist(BuildHookInterface):
    """An sdist is built away from the checkout, so its manifest has the version written out."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        manifest = Path(self.root, "pyproject.toml")
        text = re.sub(r"(?m)^.*hooks\.custom\.path.*\n", "", _pinned(manifest.read_text("utf-8")))
        self._folder = TemporaryDirectory()
        copy = Path(self._folder.name, manifest.name)
        copy.write_text(text.replace('dynamic = ["version"]', f'version = "{VERSION}"'), "utf-8")
        build_data["force_include"].pop(str(manifest), None)
        build_data["force_include"][str(copy)] = manifest.name

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._folder.cleanup()
