"""Where an image states its version."""

import json
import tarfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from shipway.containers.layout import VERSION_LABEL
from shipway.packages.stated_versions import (
    StatedVersion,
    normalised,
)


def image_versions(file: Path, version: str) -> Iterator[StatedVersion]:
    with tarfile.open(file) as archive:
        members = {member.name.removeprefix("./"): member for member in archive}

        def read(name: str) -> Any:
            if (stream := archive.extractfile(members[name])) is None:
                raise LookupError(name)
            return json.load(stream)

        def blob(descriptor: Any) -> Any:
            return read(f"blobs/{descriptor['digest'].replace(':', '/')}")

        def labels(document: Any) -> Iterator[str | None]:
            if "config" in document:
                yield ((blob(document["config"]).get("config") or {}).get("Labels") or {}).get(VERSION_LABEL)
            for each in document.get("manifests", ()):
                if each.get("platform", {}).get("os") != "unknown":  # That is how an attestation is listed.
                    yield from labels(blob(each))

        for label in dict.fromkeys(labels(read("index.json"))) or [None]:
            yield StatedVersion(f"the label {VERSION_LABEL}", normalised(label), version)
