"""The CycloneDX bill of materials of a release."""

import json
import uuid
from collections.abc import Sequence

from cyclonedx.model import HashAlgorithm, HashType, Property
from cyclonedx.model.bom import Bom
from cyclonedx.model.component import Component, ComponentType
from cyclonedx.output.json import JsonV1Dot6

from shipway.formats.manifest import Item, Manifest
from shipway.packages.base import maker_of
from shipway.release.sbom_materials import Material


def make_sbom(manifest: Manifest, materials: Sequence[Material]) -> str:
    bom = Bom()
    bom.metadata.tools.components.add(Component(type=ComponentType.APPLICATION, name="shipway", bom_ref="tool:shipway"))
    bom.metadata.component = release = Component(
        type=ComponentType.LIBRARY,
        name=manifest.name,
        version=manifest.version,
        bom_ref="release",
        properties=_properties(commit=[manifest.commit or ""]),
    )
    artifacts = [_artifact(item, manifest.version) for item in manifest.artifacts]
    parts = [*artifacts, *map(_material, materials)]
    bom.components.update(parts)
    bom.register_dependency(release, parts)
    for artifact in artifacts:
        bom.register_dependency(artifact, artifact.components)
    document = json.loads(JsonV1Dot6(bom).output_as_string())
    # The library's own time and serial number would differ at every run.
    del document["metadata"]["timestamp"], document["serialNumber"]
    document["serialNumber"] = uuid.uuid5(uuid.NAMESPACE_OID, json.dumps(document, sort_keys=True)).urn
    return json.dumps(document, indent=2, sort_keys=True) + "\n"


def _artifact(item: Item, version: str) -> Component:
    reference = f"artifact:{item.path}"
    return Component(
        type=ComponentType.CONTAINER if maker_of(item.kind).is_container_image else ComponentType.FILE,
        name=item.path,
        version=version,
        bom_ref=reference,
        hashes=_hashes(item.sha256),
        properties=_properties(kind=[item.kind], target=[item.target], platform=[item.platform]),
        components=[
            Component(type=ComponentType.LIBRARY, name=name, bom_ref=f"{reference}#{name}") for name in item.bundled
        ],
    )


def _material(material: Material) -> Component:
    purl = material.purl
    return Component(
        type=ComponentType.MACHINE_LEARNING_MODEL if purl.type == "huggingface" else ComponentType.LIBRARY,
        group=purl.namespace,
        name=purl.name,
        version=purl.version,
        purl=purl,
        # Two feeds can have different bytes under one name.
        bom_ref=f"{purl} {(material.sha256 or '')[:12]}".strip(),
        hashes=_hashes(material.sha256),
        properties=_properties(pin=material.pins, floating=["true" if material.is_floating else ""]),
    )


def _hashes(sha256: str | None) -> list[HashType]:
    return [HashType(alg=HashAlgorithm.SHA_256, content=sha256)] if sha256 else []


def _properties(**values: Sequence[str]) -> list[Property]:
    return [Property(name=f"shipway:{name}", value=value) for name, some in values.items() for value in some if value]
