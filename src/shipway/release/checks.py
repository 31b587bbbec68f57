"""Check a release folder against its own manifest."""

from collections.abc import Iterator
from pathlib import Path

from shipway.formats.manifest import SUMS, Manifest
from shipway.formats.report import is_tested
from shipway.release.folder import sums_of
from shipway.release.versions import version_problems
from shipway.system.hashes import sha256_of


def damage(folder: Path, manifest: Manifest) -> Iterator[str]:
    remedy = "Copy the folder again, or make the release anew."
    for item in (*manifest.artifacts, *manifest.records):
        if not (folder / item.path).is_file():
            yield f"{item.path} is missing. {remedy}"
        elif (found := sha256_of(folder / item.path)) != item.sha256:
            yield f"{item.path} has the SHA-256 {found}, and not {item.sha256}. {remedy}"
        if item.tested and not is_tested(set(item.required), item.evidence):
            yield f"{item.path} is marked as tested, which its evidence does not bear out. {remedy}"
    sums = (folder / SUMS).read_bytes().splitlines() if (folder / SUMS).is_file() else None
    if sums != sums_of(manifest).splitlines():
        yield f"{SUMS} {'is missing' if sums is None else 'does not agree with the manifest'}. {remedy}"


def wrong_versions(folder: Path, manifest: Manifest) -> Iterator[str]:
    for item in manifest.artifacts:
        if (folder / item.path).is_file():
            yield from version_problems(folder / item.path, item.kind, manifest.version)
