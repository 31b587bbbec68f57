"""What `release` and `verify` do, given their options."""

import collections
import contextlib
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from shipway.errors import ShipwayError, UsageError, suggest
from shipway.manifest import DIST, FILE_NAME, SUMS, Manifest, read_manifest
from shipway.pipeline.options import Options
from shipway.pipeline.tasks import say
from shipway.pipeline.workspace import Workspace, open_workspace
from shipway.project import lock
from shipway.project.version import normalise
from shipway.publish import flow
from shipway.publish.publisher import Release
from shipway.release import building, checks, gate
from shipway.release.folder import put_in_place, recover, write_folder, write_manifest
from shipway.release.gathering import Gathered, gather_from
from shipway.release.records import NOTES, make_records
from shipway.system import git
from shipway.system.files import STATE_FOLDER, ignore_in_git, remove, walk
from shipway.system.hashes import digest_of
from shipway.system.locks import Busy, locked
from shipway.system.text import listed, size_text


def verify(task: str, options: Options) -> bool:
    """Needs no project."""
    folder = Path(options.file)
    manifest = read_manifest(folder)
    problems = [*checks.damage(folder, manifest), *checks.wrong_versions(folder, manifest)]
    known = {FILE_NAME, SUMS, ".gitignore", *(item.path for item in (*manifest.artifacts, *manifest.records))}
    if others := sorted({Path(path).relative_to(folder).as_posix() for path in walk(folder)} - known):
        say(f"Not part of the release: {listed(others)}.")
    if untested := [item.path for item in manifest.artifacts if not item.tested]:
        say(f"Not tested: {listed(untested)}.")
    _list("Waived:", manifest.waivers)
    _list("Problems:", problems)
    verdict = "does not verify" if problems else f"verified, {len(manifest.artifacts)} artifacts"
    say(f"{manifest.name} {manifest.version}: {verdict}.")
    return not problems


def release(task: str, options: Options) -> bool:
    if options.overwrite and not options.publish:
        raise UsageError("--overwrite is for publishing. Add --publish.")
    if options.publish and options.offline:
        raise UsageError("--publish needs the network. Leave out --offline.")
    with open_workspace(options) as workspace:
        if options.publish and not workspace.project.settings.publish:
            raise UsageError(f"{workspace.project.key('publish')} is missing, so there is nowhere to publish. Add it.")
        ignore_in_git(state := workspace.project.root / STATE_FOLDER)
        try:
            with locked(state / ".release.running", wait=False):
                return _Releaser(workspace).run()
        except Busy:
            raise ShipwayError("Another release is running in this checkout. Wait for it to end.") from None


class _Releaser:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.options, self.root = workspace, workspace.options, workspace.project.root
        targets = workspace.targets
        self.chosen = targets.with_gathered(targets.choose(self.options.target or list(targets.all)))
        for name in self.options.allow_untested:
            if name not in targets.all:
                raise UsageError(f"--allow-untested {name} is not a target. {suggest(name, targets.all)}")
        self.waivers = gate.waivers_given(self.options.allow_partial, self.options.allow_untested)
        self.dist = self.root / DIST
        self.next, self.spare = (self.root / STATE_FOLDER / name for name in (".dist.next", ".dist.last"))
        self.more: list[str] = []
        """Problems that the manifest does not show."""

    def run(self) -> bool:
        options = self.options
        recover(self.dist, self.spare)
        if ready := self._ready_folder():
            return self._conclude(ready, read_manifest(ready))
        absent: dict[str, str] = {}
        if options.from_:
            gathered = gather_from(Path(options.from_), self.chosen)
        else:
            plans, absent = building.survey(self.workspace, self.chosen)
            if options.dry_run:
                say("This was a dry run, so nothing was built.")
                if options.publish:
                    say(f"{DIST}/ has no passing release of this version, commit, targets and options to compare.")
                return True
            if not plans:
                raise ShipwayError("This host can build none of the targets. Gather other machines' with --from.")
            gathered = building.build(self.workspace, plans)
        try:
            return self._assemble(gathered, absent)
        finally:
            remove(self.next)

    def _ready_folder(self) -> Path | None:
        """A finished release that is to be used as it is."""
        options = self.options
        if options.from_:
            folder = Path(options.from_).resolve()
            return (
                folder
                if (folder / FILE_NAME).is_file() and (options.publish or folder == self.dist.resolve())
                else None
            )
        if not options.publish or options.force:
            return None
        with contextlib.suppress(UsageError):
            last = read_manifest(self.dist)
            commit, dirty = git.commit_and_dirty(self.root, but=(lock.FILE_NAME, DIST))
            made_for = {*last.absent, *(built.target for built in last.targets)}
            wanted = self.workspace.version, commit, options.digest, set(self.chosen)
            is_fit = last.waivers or all(each.waiver in self.waivers for each in gate.problems(last, self.chosen))
            if (last.version, last.commit, last.options, made_for) == wanted and is_fit:
                self.more += ["The tree is dirty. Commit or ignore what `git status` shows."] * dirty
                say(f"{DIST}/ holds this release already, so it is not built again. --force rebuilds it.")
                return self.dist
        return None

    def _assemble(self, gathered: Gathered, absent: dict[str, str]) -> bool:
        workspace, built = self.workspace, gathered.targets
        if not built:
            raise ShipwayError(f"{self.options.from_} holds none of {listed(self.chosen)}. Check the targets' names.")
        digests = sorted({each.options for each in built})
        manifest = Manifest(
            name=workspace.project.name,
            version=collections.Counter(each.version for each in built).most_common(1)[0][0],
            commit=collections.Counter(each.commit for each in built).most_common(1)[0][0],
            options=digests[0] if len(digests) == 1 else digest_of(digests)[:16],
            targets=tuple(dict.fromkeys(built)),
            absent={
                name: absent.get(name, "It was not gathered.")
                for name in self.chosen
                if all(each.target != name for each in built)
            },
            artifacts=tuple(sorted((item for item, _ in gathered.files), key=lambda item: item.path)),
        )
        manifest = replace(manifest, waivers=self._waived(manifest))
        records = make_records(manifest, workspace.supply.lock.pins, self.root)
        manifest = write_folder(self.next, manifest, gathered.files, records)
        is_tolerated = bool(self.options.from_) and self.options.allow_partial
        failed = any(map(gate.has_failed, manifest.artifacts)) or (
            any(each.failed for each in built) and not is_tolerated
        )
        if failed or any(checks.wrong_versions(self.next, manifest)):
            _list("What would block publishing:", self._blockers(self.next, manifest))
            say(f"The release failed, and {DIST}/ is as it was.")
            return False
        if self.options.dry_run:
            return self._conclude(self.next, manifest)
        put_in_place(self.next, self.dist, self.spare)
        for item in manifest.artifacts:
            say(f"{item.sha256}  {DIST}/{item.path}  {size_text(item.size)}, {'' if item.tested else 'not '}tested")
        return self._conclude(self.dist, manifest)

    def _waived(self, manifest: Manifest) -> tuple[str, ...]:
        found = gate.problems(manifest, self.chosen)
        return tuple(f"{each.waiver}: {each.cause}" for each in found if each.waiver in self.waivers)

    def _release(self, folder: Path, manifest: Manifest) -> Release:
        notes = (folder / NOTES).read_text(encoding="utf-8", errors="replace") if (folder / NOTES).is_file() else ""
        return Release(folder=folder, manifest=manifest, root=self.root, notes=notes, overwrite=self.options.overwrite)

    def _blockers(self, folder: Path, manifest: Manifest) -> list[str]:
        blockers = [str(each) for each in gate.problems(manifest, self.chosen) if each.waiver not in self.waivers]
        if self.options.version and (version := normalise(self.options.version, "--version")) != manifest.version:
            blockers.append(f"The artifacts have the version {manifest.version}, not {version}. Build them again.")
        if extra := [built.target for built in manifest.targets if built.target not in self.chosen]:
            blockers.append(
                f"The folder also holds {listed(extra)}. A release folder is sent whole, so choose those too."
            )
        if damage := list(checks.damage(folder, manifest)):
            return [*blockers, *self.more, *damage]
        publishers = flow.problems(self.workspace.project.settings.publish, self._release(folder, manifest))
        return [*blockers, *self.more, *checks.wrong_versions(folder, manifest), *publishers]

    def _conclude(self, folder: Path, manifest: Manifest) -> bool:
        options, title = self.options, f"{manifest.name} {manifest.version}"
        blockers, waived = self._blockers(folder, manifest), self._waived(manifest)
        _list("Waived:", waived)
        if not options.publish:
            _list("What would block publishing:", blockers)
            ending = "not ready to publish" if blockers else "ready to publish"
            say(f"{title} is {ending}. Nothing has left this machine.")
            return not (blockers and options.strict)
        if blockers:
            _list("Nothing was published:", blockers)
            return False
        recorded = replace(manifest, waivers=waived)
        rewrites = recorded != manifest and not options.dry_run
        if rewrites:
            write_manifest(folder, recorded)
        try:
            flow.publish(self.workspace.project.settings.publish, self._release(folder, recorded), options.dry_run, say)
        except flow.Refused as refusal:
            if not rewrites:
                raise
            write_manifest(folder, manifest)
            raise ShipwayError(f"{refusal}\nThe waivers differ from those that {FILE_NAME} records.") from None
        say(f"{title} {'was not published: this was a dry run' if options.dry_run else 'is published'}.")
        return True


def _list(title: str, lines: Sequence[str]) -> None:
    if lines:
        say("\n".join([title, *(f"  - {line}" for line in lines)]))
