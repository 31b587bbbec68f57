"""Turn what was gathered into a manifest and its records."""

import collections
import os
import tempfile
from collections.abc import Collection, Mapping
from pathlib import Path

from shipway.formats.manifest import NOT_CHOSEN, Manifest, options_of
from shipway.plan.workspace import Workspace
from shipway.project import lock
from shipway.release.gathering import Gathered
from shipway.release.records import CHANGELOG, make_records
from shipway.system import git


def manifest_of(
    workspace: Workspace, gathered: Gathered, chosen: Collection[str], absent: Mapping[str, str]
) -> Manifest:
    """Make the manifest of what was gathered. `absent` says why this host left out a chosen target."""
    built = gathered.targets
    present = {each.target for each in built}
    return Manifest(
        name=workspace.project.name,
        version=collections.Counter(each.version for each in built).most_common(1)[0][0],
        commit=collections.Counter(each.commit for each in built).most_common(1)[0][0],
        options=options_of(built),
        targets=tuple(dict.fromkeys(built)),
        absent={
            name: absent.get(name, "It was not gathered.") if name in chosen else NOT_CHOSEN
            for name in workspace.targets.all
            if name not in present
        },
        artifacts=tuple(sorted((item for item, _ in gathered.files), key=lambda item: item.path)),
    )


def records_of(workspace: Workspace, manifest: Manifest) -> dict[str, bytes]:
    """Make the records from the lock and changelog of the release's commit, whatever the working tree has by now."""
    root, commit = workspace.project.root, manifest.commit
    is_of_commit = not workspace.origin and not any(each.dirty for each in manifest.targets)
    if commit and is_of_commit and git.has_commit(root, commit):
        changelog = git.text_at(root, commit, CHANGELOG)
        with tempfile.TemporaryDirectory(prefix="shipway-") as folder:
            if text := git.text_at(root, commit, lock.FILE_NAME):
                Path(folder, lock.FILE_NAME).write_bytes(os.fsencode(text))
            pins = lock.Lock(Path(folder)).pins
    else:
        path, pins = root / CHANGELOG, workspace.fetcher.lock.pins
        changelog = path.read_text(encoding="utf-8-sig", errors="replace") if path.is_file() else None
    return make_records(manifest, pins, workspace.tags_of(commit), changelog and changelog.removeprefix("\ufeff"))
