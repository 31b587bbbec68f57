"""The defines that keep a build's folders out of its binaries."""

from collections.abc import Mapping
from pathlib import Path

_INCLUDES = "CMAKE_PROJECT_TOP_LEVEL_INCLUDES"


def reproducible_defines(root: Path, build: Path, cache: Path, stated: Mapping[str, str]) -> dict[str, str]:
    """`stated` are the project's own variables, whose includes are kept."""
    folders = {root: ".", cache: "cache"} | ({} if build.is_relative_to(root) else {build: "build"})
    # The longest comes last, where it wins.
    mappings = [f"{path.as_posix()}={folders[path]}" for path in sorted(folders, key=lambda path: len(path.parts))]
    includes = [*filter(None, [stated.get(_INCLUDES)]), Path(__file__).with_suffix(".cmake").as_posix()]
    return {_INCLUDES: ";".join(includes), "SHIPWAY_PATH_MAP": ";".join(mappings)}
