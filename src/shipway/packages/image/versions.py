"""Where an image states its version."""

from collections.abc import Iterator
from pathlib import Path

from shipway.containers.layout import VERSION_LABEL, read_image
from shipway.packages.stated_versions import StatedVersion, normalised


def image_versions(file: Path, version: str) -> Iterator[StatedVersion]:
    labels = read_image(file).defaults.labels or {}
    yield StatedVersion(f"the label {VERSION_LABEL}", normalised(labels.get(VERSION_LABEL)), version)
