"""Take a release from the sources or the bundles to dist/, through the gate, and to the publishers."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path

from msgspec.structs import replace

from shipway.errors import ShipwayError, UsageError, suggest
from shipway.formats.manifest import DIST, FILE_NAME, NOT_CHOSEN, Item, Manifest, read_manifest
from shipway.formats.report import verdict
from shipway.output.display import say, say_list
from shipway.plan.planner import Plan
from shipway.plan.snapshot import Snapshot
from shipway.plan.workspace import Workspace
from shipway.project.version_text import normalise
from shipway.publish import flow
from shipway.publish.base import Release
from shipway.publish.running import sign_beside
from shipway.release import checks, gate, joining, page, preflight
from shipway.release.compatibility import breaks
from shipway.release.extending import extended
from shipway.release.folder import edited_records, put_in_place, write_folder, write_manifest
from shipway.release.gathering import REPORT, Gathered, gather_from, manifest_of
from shipway.release.records import NOTES, records_of
from shipway.run.clean_copy import clean_copy, snapshot_of
from shipway.run.targets import run_targets
from shipway.system.files import STATE_FOLDER, ignore_in_git, remove, write_atomically
from shipway.system.hashes import digest_of
from shipway.system.replacing import recover
from shipway.system.secrets import masked
from shipway.system.text import listed, size_text


class Releaser:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.options, self.root = workspace, workspace.options, workspace.project.root
        self.chosen = _chosen(workspace)
        for name in self.options.allow_untested:
            if name not in workspace.targets.all:
                raise UsageError(f"--allow-untested {name} is not a target. {suggest(name, workspace.targets.all)}")
        self.waivers = gate.waivers_given(
            self.options.allow_partial, self.options.allow_untested, self.options.allow_break
        )
        if self.options.previous:  # A mistake should show before the build.
            read_manifest(Path(self.options.previous))
        self.dist = self.root / DIST
        self.next, self.spare = (self.root / STATE_FOLDER / name for name in (".dist.next", ".dist.last"))
        self._reports: dict[str, str] = {}
        self._findings: page.Findings | None = None

    def run(self) -> bool:
        path = self.root / STATE_FOLDER / page.FILE_NAME
        if not self.options.dry_run:  # Whatever ends this run, the last one's page must not stand for it.
            path.unlink(missing_ok=True)
        try:
            return self._run()
        except ShipwayError as error:
            if self._findings:
                self._findings.verdict, self._findings.blockers = (
                    "failed",
                    [*self._findings.blockers, masked(str(error))],
                )
            raise
        finally:
            if self._findings and not self.options.dry_run:
                ignore_in_git(path.parent)
                write_atomically(path, page.release_page(self._findings).encode())
                say(f"Report: {path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path}")

    def _run(self) -> bool:
        recover(self.dist, self.spare)
        if ready := self._ready_folder():
            return self._conclude(ready, read_manifest(ready))
        try:
            if self.options.from_:
                gathered = gather_from(Path(self.options.from_).resolve(), self.chosen)
                # Only the test of a joined file needs the sources.
                with (
                    clean_copy(self.workspace) if self._joinable(gathered) else nullcontext(self.workspace) as workspace
                ):
                    return self._assemble(workspace, gathered, {})
            if self.options.dry_run:
                return self._dry_run()
            with clean_copy(self.workspace) as copy:
                return self._build(copy)
        finally:
            remove(self.next)

    def _dry_run(self) -> bool:
        plans, absent = preflight.plan_targets(self.workspace, self.chosen)
        blockers = self._expected_blockers(self.workspace, snapshot_of(self.workspace), plans, absent)
        say_list("What would block publishing:", blockers)
        say("This was a dry run, so nothing was built.")
        if self.options.publish:
            say(f"{DIST}/ has no passing release of these sources, targets and options to compare.")
        return True

    def _build(self, copy: Workspace) -> bool:
        assert copy.origin
        self.chosen = _chosen(copy)  # Without those that only the user's own presets have.
        plans, absent = preflight.plan_targets(copy, self.chosen)
        if not plans:
            raise ShipwayError("This host can build none of the targets. Gather other machines' with --from.")
        blockers = self._expected_blockers(copy, copy.origin.snapshot, plans, absent)
        if blockers and self.options.publish:
            say_list("Nothing was built or published:", blockers)
            return False
        if edited := edited_records(self.dist):
            raise ShipwayError(f"{self.dist / edited[0]} is in the way, and it was edited, or git tracks it. Move it.")
        if copy.fetcher.repository is None:
            say(f"The project has no commit, so all its files are released. Their hash is {copy.origin.sources[:12]}.")
        for problem in blockers:
            say(f"This is only a rehearsal. {problem}")
        # It is for the gate, and not for --strict, to decide whether tests that did not run matter.
        run_targets(dataclasses.replace(copy, options=dataclasses.replace(copy.options, strict=False)), "test", plans)
        gathered = Gathered()
        for plan in plans:
            gathered.add_report(plan.spec.folder / REPORT, [plan.spec.target])
            # The next run of the target writes report.html again.
            kept = copy.origin.results_of(plan.spec.target) / "report.release.html"
            write_atomically(kept, (plan.spec.folder / "report.html").read_bytes())
            self._reports[plan.spec.target] = f"{kept.parent.name}/{kept.name}"
        return self._assemble(copy, gathered, absent)

    def _expected_blockers(
        self, workspace: Workspace, snapshot: Snapshot, plans: Sequence[Plan], absent: Mapping[str, str]
    ) -> list[str]:
        found = preflight.problems(workspace, snapshot, plans, absent)
        unwaived = [str(each) for each in found if each.waiver not in self.waivers]
        return [*unwaived, *preflight.access_problems(workspace, plans)]

    def _ready_folder(self) -> Path | None:
        """Return the folder of a finished release that is to be used as it is, if there is one."""
        options = self.options
        if options.from_:
            folder = Path(options.from_).resolve()
            is_finished = (folder / FILE_NAME).is_file()
            return folder if is_finished and (options.publish or folder == self.dist.resolve()) else None
        if not options.publish or options.force:
            return None
        try:
            last = read_manifest(self.dist)
        except UsageError:
            return None
        made_for = [built.target for built in last.targets] + [n for n, why in last.absent.items() if why != NOT_CHOSEN]
        is_same_choice = set(made_for) == set(self.chosen) if options.target else NOT_CHOSEN not in last.absent.values()
        if not is_same_choice or (last.version, last.options) != (self.workspace.version, options.digest):
            return None
        if {built.sources for built in last.targets} != {snapshot_of(self.workspace).digest()}:
            return None
        # If it was made with waivers, the gate says which of them have to be given again.
        problems = gate.problems(last, made_for)
        problems += joining.unjoined(self.workspace.project.settings, last)
        if not all(each.waiver and (last.waivers or each.waiver in self.waivers) for each in problems):
            return None
        self.chosen = list(dict.fromkeys(made_for))
        say(f"{DIST}/ holds this release already, so it is not built again. --force rebuilds it.")
        return self.dist

    def _assemble(self, workspace: Workspace, gathered: Gathered, absent: Mapping[str, str]) -> bool:
        if not gathered.targets:
            raise ShipwayError(f"{self.options.from_} holds none of {listed(self.chosen)}. Check the targets' names.")
        for name, parts in self._joinable(gathered).items():
            joining.join(workspace, gathered, name, parts)
        manifest = manifest_of(workspace, gathered, self.chosen, absent)
        manifest = replace(manifest, waivers=self._waived(manifest))
        manifest = write_folder(self.next, manifest, gathered.files, records_of(workspace, manifest), self._sign)
        is_tolerated = bool(self.options.from_) and self.options.allow_partial
        failed = any(map(gate.has_failed, manifest.artifacts)) or (
            any(each.failed for each in gathered.targets) and not is_tolerated
        )
        if failed or any(checks.wrong_versions(self.next, manifest)):
            self._findings = page.Findings(manifest=manifest, reports=self._reports)
            self._findings.blockers = self._blockers(self.next, manifest)
            say_list("What would block publishing:", self._findings.blockers)
            cause = "a step did" if failed else "an artifact states another version"
            say(f"The release failed, since {cause}, and {DIST}/ is as it was.")
            return False
        if self.options.dry_run:
            return self._conclude(self.next, manifest)
        put_in_place(self.next, self.dist, self.spare)
        for item in manifest.artifacts:
            state = verdict(item.tested, item.audit, item.evidence)
            say(f"{item.sha256}  {DIST}/{item.path}  {size_text(item.size)}, {state}")
        return self._conclude(self.dist, manifest)

    def _joinable(self, gathered: Gathered) -> dict[str, list[tuple[Item, Path]]]:
        return joining.joinable(self.workspace.project.settings, gathered, allow_partial=self.options.allow_partial)

    def _sign(self, sums: Path) -> None:
        if (settings := self.workspace.project.settings).sign:
            sign_beside(settings.sign, sums, self.root, settings.credentials)

    def _waived(self, manifest: Manifest) -> tuple[str, ...]:
        found = gate.problems(manifest, self.chosen)
        return tuple(f"{each.waiver}: {each.cause}" for each in found if each.waiver in self.waivers)

    def _release(self, folder: Path, manifest: Manifest) -> Release:
        notes = (folder / NOTES).read_text(encoding="utf-8", errors="replace") if (folder / NOTES).is_file() else ""
        return Release(folder=folder, manifest=manifest, root=self.root, notes=notes, overwrite=self.options.overwrite)

    def _blockers(self, folder: Path, manifest: Manifest) -> list[str]:
        blockers = [str(each) for each in gate.problems(manifest, self.chosen) if each.waiver not in self.waivers]
        blockers += map(str, preflight.tag_problem(self.workspace, manifest.commit, manifest.version))
        blockers += map(str, joining.unjoined(self.workspace.project.settings, manifest))
        if self.options.version and (version := normalise(self.options.version, "--version")) != manifest.version:
            blockers.append(f"The artifacts have the version {manifest.version}, not {version}. Build them again.")
        if extra := [built.target for built in manifest.targets if built.target not in self.chosen]:
            blockers.append(
                f"The folder also holds {listed(extra)}. A release folder is sent whole, so choose those too."
            )
        if damage := list(checks.integrity_problems(folder, manifest)):
            return [*blockers, *damage]
        # A machine that only gathers is not meant to have the credentials.
        with_access = self.options.publish or not self.options.from_
        release = self._release(folder, manifest)
        publishers = flow.problems(self.workspace.project.settings.publish, release, with_access=with_access)
        return [*blockers, *checks.wrong_versions(folder, manifest), *publishers]

    def _conclude(self, folder: Path, manifest: Manifest) -> bool:
        options, title = self.options, f"{manifest.name} {manifest.version}"
        blockers, waived = self._blockers(folder, manifest), self._waived(manifest)
        findings = self._findings = page.Findings(manifest=manifest, reports=self._reports)
        # A damaged folder is compared with nothing.
        found = (
            []
            if blockers and any(checks.integrity_problems(folder, manifest))
            else breaks(self.workspace, self._release(folder, manifest), findings)
        )
        blockers += [str(each) for each in found if each.waiver not in self.waivers]
        waived += tuple(f"{each.waiver}: {each.cause}" for each in found if each.waiver in self.waivers)
        findings.blockers, findings.waived = blockers, [*waived, *gate.skipped_rules(manifest)]
        findings.verdict = "not ready to publish" if blockers else "ready to publish"
        say_list("Waived:", findings.waived)
        if not options.publish:
            say_list("What would block publishing:", blockers)
            say(f"{title} is {findings.verdict}. Nothing has left this machine.")
            return not (blockers and options.strict)
        if blockers:
            say_list("Nothing was published:", blockers)
            return False
        recorded = replace(manifest, waivers=waived)
        rewrites = recorded != manifest and not options.dry_run
        if rewrites:
            write_manifest(folder, recorded)
        try:
            self._publish(self._release(folder, recorded))
        except flow.Refused as refusal:
            if not rewrites:
                raise
            write_manifest(folder, manifest)
            raise ShipwayError(f"{refusal}\nThe waivers differ from those that {FILE_NAME} records.") from None
        findings.verdict = "published"
        say(f"{title} {'was not published: this was a dry run' if options.dry_run else 'is published'}.")
        return True

    def _publish(self, release: Release) -> None:
        publishers = self.workspace.project.settings.publish

        def release_for(name: str) -> Release:
            folder = self.root / STATE_FOLDER / ".records" / digest_of(name)[:12]
            return extended(
                release, publishers[name], folder, functools.partial(records_of, self.workspace), self._sign
            )

        flow.publish(publishers, release_for, self.options.dry_run, say)


def _chosen(workspace: Workspace) -> list[str]:
    targets = workspace.targets
    released = list(filter(targets.is_released, targets.all))
    for name in targets.choose(workspace.options.target) if workspace.options.target else ():
        if name not in released:
            raise UsageError(f"{name} is never part of a release. If it should be, set `release = true` on it.")
    if targets.all and not released:
        raise UsageError("No target is part of a release. Set `release = true` on one.")
    return targets.with_gathered(targets.choose(workspace.options.target or released))
