"""Hatchling, except that pip is pointed at the siblings in this checkout.

pip reads a source tree's requirements from `prepare_metadata_for_build_wheel`, so that hook swaps
each sibling's pin for its folder. Built wheels keep the pins and hold no path.
"""

import re
import tomllib
from pathlib import Path
from typing import Any

from hatchling.build import (
    build_editable,
    build_sdist,
    build_wheel,
    get_requires_for_build_editable,
    get_requires_for_build_sdist,
    get_requires_for_build_wheel,
)
from hatchling.builders.wheel import WheelBuilder

__all__ = [
    "build_editable",
    "build_sdist",
    "build_wheel",
    "get_requires_for_build_editable",
    "get_requires_for_build_sdist",
    "get_requires_for_build_wheel",
    "prepare_metadata_for_build_editable",
    "prepare_metadata_for_build_wheel",
]

_PIN = re.compile(r"^Requires-Dist: (agentintentframe-[\w-]+)(\[.+?\])?==[^;\s]+", re.MULTILINE)


def prepare_metadata_for_build_wheel(
    metadata_directory: str, config_settings: dict[str, Any] | None = None
) -> str:
    root = Path.cwd()
    wheel = WheelBuilder(str(root))
    folders = {
        tomllib.loads(manifest.read_text("utf-8"))["project"]["name"]: manifest.parent.as_uri()
        for members in wheel.metadata.config["tool"]["uv"]["workspace"]["members"]
        for manifest in root.glob(f"{members}/pyproject.toml")
    }
    pinned = wheel.config.core_metadata_constructor(wheel.metadata)
    # The trailing space keeps a marker's semicolon out of the URL.
    local = _PIN.sub(lambda pin: f"{pin[0].partition('==')[0]} @ {folders[pin[1]]} ", pinned)
    dist_info = Path(metadata_directory) / f"{wheel.artifact_project_id}.dist-info"
    dist_info.mkdir(exist_ok=True)
    (dist_info / "METADATA").write_text(local, "utf-8")
    return dist_info.name


prepare_metadata_for_build_editable = prepare_metadata_for_build_wheel
