"""Collect targets and artifacts from reports and release folders, wherever they were made."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import astuple, replace

from shipway.errors import ShipwayError, UsageError
from shipway.formats import manifest
from shipway.formats.manifest import Built, Item, read_manifest
from shipway.formats.report import FORMAT as REPORT_FORMAT
from shipway.formats.report import Evidence, Report, is_tested, read_versioned
from shipway.packages.base import maker_of
from shipway.system.files import walk
from shipway.system.hashes import sha256_of

REPORT = "report.json"
_AUDITS = ("not-run", "blocked", "none", "passed", "failed")


@dataclass
class Gathered:
    targets: list[Built] = field(default_factory=list)
    files: list[tuple[Item, Path]] = field(default_factory=list)

    def add_report(self, path: Path, chosen: Collection[str], beside: Iterable[Path] = ()) -> None:
        """Add a target's report. Each artifact is looked for where the run left it, then by name among `beside`."""
        report = read_versioned(path, Report, REPORT_FORMAT)
        if report.target not in chosen:
            return
        made = {artifact.step for artifact in report.artifacts}
        self.targets.append(
            Built(
                target=report.target,
                platform=report.platform,
                version=report.version,
                commit=report.commit,
                dirty=report.dirty,
                options=report.options,
                failed=tuple(step.name for step in report.steps if step.status == "failed"),
                missing=tuple(step for step in report.packages if step not in made),
                overrides=report.overrides,
                clean_copy=report.clean_copy,
                sources=report.sources,
                unlocked=report.unlocked,
                left_out=report.left_out,
                floating=report.floating,
            )
        )
        for artifact in report.artifacts:
            name = artifact.path.rpartition("/")[2]
            places = [path.parent.joinpath(*artifact.path.split("/")[2:]), *(p for p in beside if p.name == name)]
            file = _with_hash(places, artifact.sha256, name, path)
            item = Item(
                path=name,
                kind=artifact.kind,
                sha256=artifact.sha256,
                size=file.stat().st_size,
                target=report.target,
                platform=report.platform,
                package=artifact.package,
                tested=artifact.tested,
                required=tuple(sorted(artifact.required)),
                audit=artifact.audit,
                evidence=_in_order(artifact.evidence),
                bundled=artifact.bundled,
            )
            self._add(item, file)

    def add_release(self, folder: Path, chosen: Collection[str]) -> None:
        found = read_manifest(folder)
        self.targets += [built for built in found.targets if built.target in chosen]
        for item in found.artifacts:
            if item.target in chosen:
                file = _with_hash([folder / item.path], item.sha256, item.name, folder / manifest.FILE_NAME)
                self._add(replace(item, path=item.name), file)

    def _add(self, item: Item, file: Path) -> None:
        """Add a file, merging evidence about the same bytes. Different files of one name both stay, for the gate."""
        for index, (other, its_file) in enumerate(self.files):
            if other.name != item.name:
                continue
            is_shared = maker_of(item.kind).serves_all_platforms(item.name)
            if other.target != item.target and is_shared and item.package == other.package:
                if _rank(item) > _rank(other):
                    self.files[index] = item, file
                return
            if other.sha256 == item.sha256 and other.target == item.target:
                proof = _in_order({*other.evidence, *item.evidence})
                audit = max(other.audit, item.audit, key=lambda each: (*_AUDITS, each).index(each))
                required = _required(other, item)
                tested = is_tested(set(required), proof)
                merged = replace(other, evidence=proof, audit=audit, required=required, tested=tested)
                self.files[index] = merged, its_file
                return
        taken = {other.path.lower() for other, _ in self.files}
        places = (item.name, *(f"{_plain(item.target)}{'+' * count}/{item.name}" for count in range(len(taken) + 1)))
        self.files.append((replace(item, path=next(place for place in places if place.lower() not in taken)), file))


def _in_order(evidence: Iterable[Evidence]) -> tuple[Evidence, ...]:
    """Sort the evidence, so that the manifest does not depend on where or in which order the tests ran."""
    return tuple(sorted(evidence, key=astuple))


def _required(first: Item, second: Item) -> tuple[str, ...]:
    """Merge the required tests of two reports on one file.

    A machine that ran the core's tests knows best which there are: some may need a GPU, or there may be none.
    """
    pair = first, second
    knowing = [item for item in pair if any(each.status == "passed" for each in item.evidence)]
    common = set(first.required) & set(second.required)
    return tuple(sorted(common.union(*(item.required for item in knowing or pair))))


def _rank(item: Item) -> tuple[bool, bool]:
    """Rank duplicates of a file. A failed one ranks highest, so that its failure is not lost."""
    return any(each.status == "failed" for each in item.evidence), item.tested


def _plain(name: str) -> str:
    return "".join(character if character.isalnum() else "_" for character in name)


def _with_hash(places: list[Path], sha256: str, name: str, source: Path) -> Path:
    present = [path for path in places if path.is_file()]
    if found := next((path for path in present if sha256_of(path) == sha256), None):
        return found
    problem = "is not the file that was built and tested" if present else "is not there"
    raise ShipwayError(f"{name}, which {source} lists, {problem}. Copy it again from where it was made.")


def gather_from(folder: Path, chosen: Collection[str]) -> Gathered:
    if not folder.is_dir():
        raise UsageError(f"--from {folder} is not a folder. Name the one with the other machines' results.")
    paths = sorted(map(Path, walk(folder)))
    gathered, seen = Gathered(), False
    for path in paths:
        if path.parent.name.endswith(".partial"):
            continue
        # A build tree or a test environment may hold other tools' files of these names.
        if path.name in (REPORT, manifest.FILE_NAME) and path.read_bytes()[:40].lstrip(
            b"\xef\xbb\xbf{ \t\r\n"
        ).startswith(b'"format"'):
            seen = True
            if path.name == REPORT:
                gathered.add_report(path, chosen, paths)
            else:
                gathered.add_release(path.parent, chosen)
    if not seen:
        raise UsageError(
            f"{folder} holds no {REPORT} or {manifest.FILE_NAME}. "
            "Copy into it the bundle that `shipway test --bundle DIR` makes of each target."
        )
    return gathered
