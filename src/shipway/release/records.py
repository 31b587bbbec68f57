"""The files that describe a release: its SBOM, its provenance and its notes."""

from collections.abc import Sequence

from shipway.formats.manifest import Manifest
from shipway.project.lock import Pin
from shipway.project.version_tags import Tags
from shipway.release.notes import make_notes
from shipway.release.provenance import make_provenance
from shipway.release.sbom import make_sbom
from shipway.release.sbom_materials import materials_of

SBOM = "sbom.cdx.json"
PROVENANCE = "provenance.intoto.json"
NOTES = "RELEASE_NOTES.md"
CHANGELOG = "CHANGELOG.md"


def make_records(manifest: Manifest, pins: Sequence[Pin], tags: Tags, changelog: str | None = None) -> dict[str, bytes]:
    """Return each record by its file name. The same release gives the same bytes. `pins` are the whole lock."""
    materials = materials_of(manifest, pins)
    texts = {
        SBOM: make_sbom(manifest, materials),
        PROVENANCE: make_provenance(manifest, materials, tags.root),
        NOTES: make_notes(manifest, tags, changelog),
    }
    return {name: text.encode(errors="replace") for name, text in texts.items()}
