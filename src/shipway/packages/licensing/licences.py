"""Put into an artifact the licences of the project and of all that it bundles or links in, and note those parts."""

import dataclasses
import fnmatch
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from shipway.binaries.binary import library_stem, unrepaired_name
from shipway.builders.cmake.fetch_content.copies import installed_as_they_are
from shipway.builders.cmake.fetch_content.serving import fetched_licences, fetched_sources
from shipway.builders.hand_over import fetched_licence_folder
from shipway.errors import ShipwayError
from shipway.formats.compiled import ANY_BINARY, Compiled
from shipway.formats.inventory import Part
from shipway.packages.licensing.origins import Origin, among_build_requirements, from_pin, in_dep, on_machine
from shipway.packages.packing import Packer, binaries_in
from shipway.project.licences import licence_files, licence_named_by
from shipway.project.lock import ANY_PLATFORM
from shipway.system.files import walk
from shipway.system.reads import collecting

__all__ = ["add_licences", "licence_files"]


def add_licences(packer: Packer, own: Path | None, others: Path) -> None:
    """Copy the project's licences into the folder `own`, and those of each part into a folder below `others`."""
    context, result = packer.context, packer.job.result
    sources = [context.builder.source, context.spec.root]
    for path in next(filter(None, map(licence_files, sources)), []) if own else ():
        packer.job.reads.add(str(path))
        if own and not (own / path.name).exists():
            own.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, own / path.name)
    parts: dict[str, Part] = {}
    for library, is_bundled, is_certain, found in _origins(packer):
        origin = _as_stated(packer, library, found)
        for name, path in origin.texts:
            (others / origin.name / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, others / origin.name / name)
        if not origin.texts and is_certain:
            result.unlicensed.append(unrepaired_name(library))
        earlier = parts.get(origin.name, Part(name=origin.name))
        shown = [origin.license] if origin.license else [licence_named_by(path) for _, path in origin.texts]
        parts[origin.name] = Part(
            name=origin.name,
            version=origin.version,
            purl=origin.purl,
            files=(*earlier.files, library) if is_bundled else earlier.files,
            licenses=tuple(dict.fromkeys(filter(None, shown))),
            license_files=tuple(f"{origin.name}/{name}" for name, _ in origin.texts),
        )
    result.parts = [parts[name] for name in sorted(parts)]


def _origins(packer: Packer) -> Iterator[tuple[str, bool, bool, Origin]]:
    """Yield each library's name, whether it is bundled, whether it is known to be in the artifact, and its origin."""
    for copy, original in packer.bundled.items():
        yield copy.name, True, True, _origin_of(packer, original)
    compiled, spec, job = packer.shipped(), packer.context.spec, packer.job
    for path in map(Path, dict.fromkeys(path for each in compiled for path in each.static_libraries)):
        if not path.is_relative_to(spec.folder) and (origin := _origin_of(packer, path)):
            # One that lies among the sources may be the project's own, built by another tool.
            yield path.name, False, bool(origin.texts) or not path.is_relative_to(spec.root), origin
    yield from _prebuilt(packer, compiled)
    if packer.site_packages:
        told = [each for each in compiled if each.file == ANY_BINARY]
        used = {folder for each in told for folder in each.python_folders} if told else None
        for origin in among_build_requirements(packer.site_packages, used):
            yield origin.name, False, bool(told), origin
    linked = {name for each in compiled for name in each.fetched}
    pins = {pin.name: pin for result in (*job.before.values(), job.result) for pin in result.fetched}
    own = fetched_sources(spec, job.step.file_name)
    # A binding's build need not tell what it compiled.
    for content, texts_folder, is_assumed in (
        (packer.context.builder.handed_over().fetched, fetched_licence_folder(spec), False),
        (_installed_of(own, spec.install), fetched_licences(spec, job.step.file_name), not compiled),
    ):
        for name, installed in content.items():
            is_inside = name in linked or not packer.packed.isdisjoint(installed)
            if is_inside or is_assumed:
                folder = texts_folder / name
                paths = (path for path in map(Path, sorted(walk(folder))) if path.is_file())
                texts = tuple((path.relative_to(folder).as_posix(), path) for path in paths)
                origin = from_pin(pins[name]) if name in pins else Origin(name=name)
                yield name, False, is_inside and name in pins, dataclasses.replace(origin, texts=texts)


def _prebuilt(packer: Packer, compiled: Sequence[Compiled]) -> Iterator[tuple[str, bool, bool, Origin]]:
    """The same for other people's libraries that the project installs itself: those it links, or has licences for."""
    spec, built = packer.context.spec, {library_stem(each.file) for each in packer.core}
    linked = {library_stem(path): Path(path) for each in compiled for path in each.shared_libraries}
    bundled = {library_stem(copy.name) for copy in packer.bundled}
    for path in binaries_in(spec.install) if packer.context.installed else ():
        if (stem := library_stem(path.name)) not in packer.packed or stem in built | bundled:
            continue
        if original := linked.get(stem):
            origin = _origin_of(packer, original)
            yield path.name, True, bool(origin.texts) or not original.is_relative_to(spec.root), origin
        elif any(fnmatch.fnmatchcase(path.name, pattern) for pattern in packer.package.licenses):
            yield path.name, True, True, Origin(name=stem)


@collecting(None)
def _installed_of(sources: Mapping[str, str], install: Path) -> dict[str, list[str]]:
    return {name: installed_as_they_are(Path(source), install) for name, source in sources.items()}


def _origin_of(packer: Packer, library: Path) -> Origin:
    spec, job = packer.context.spec, packer.job
    for placeholder, value in job.values.items():
        group, _, name = placeholder.partition(".")
        if group == "deps" and library.is_relative_to(root := Path(value)):
            floating = (pin for result in job.before.values() for pin in result.floating)
            with collecting(None):  # The dep's own step stands for its pin.
                pins = [pin for pin in (*packer.context.fetcher.lock.pins, *floating) if pin.name == name]
            sources = {source for result in job.before.values() for source in result.sources}
            pins = [pin for pin in pins if pin.source in sources] or pins
            fitting = [pin for pin in pins if pin.platform in (spec.platform.name, ANY_PLATFORM)]
            return in_dep(library, name, root, fitting or [pin for pin in pins if pin.platform == spec.host.name])
    if not job.executor.shares(str(library)):
        # It is the image's. The host's file of that name may be of another version, under other terms.
        return Origin(name=library_stem(library.name).removesuffix(".a"))
    return on_machine(library, spec.root)


def _as_stated(packer: Packer, library: str, origin: Origin) -> Origin:
    """Let the package's `licenses` take the place of what was found."""
    for pattern, file in packer.package.licenses.items():
        if any(fnmatch.fnmatchcase(name, pattern) for name in (unrepaired_name(library), origin.name)):
            path = packer.context.spec.root / packer.job.fill(file)
            if not path.is_file():
                raise ShipwayError(f"{path} does not exist. Correct the package's `licenses`.")
            packer.job.reads.add(str(path))
            return dataclasses.replace(origin, texts=((path.name, path),))
    return origin
