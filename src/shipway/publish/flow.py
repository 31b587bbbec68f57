"""Publish: compare what is there with what should be, and upload the difference."""

from collections.abc import Callable, Iterator, Mapping

from shipway.errors import ShipwayError, explain_os_error
from shipway.formats.manifest import FILE_NAME, SUMS, Item
from shipway.project.checks import bytes_in
from shipway.publish.base import Difference, Publisher, Release, Upload, check_size, error_of
from shipway.registry import returned
from shipway.system.hashes import sha256_of

_WORDS = {"missing": "would upload", "same": "already there", "different": "would replace"}


class Refused(ShipwayError):
    """Publishing was refused before anything was sent."""


def items_for(publisher: Publisher, release: Release) -> list[Item]:
    """List the files for a publisher. The manifest comes last, so that a destination that has it has everything."""
    manifest = release.manifest
    own = [
        Item(path=name, kind="record", sha256=sha256_of(path), size=path.stat().st_size)
        for name in (SUMS, FILE_NAME)
        if (path := release.records_folder / name).is_file()
    ]
    items = (*manifest.artifacts, *manifest.records, *own)
    return [
        item for item in items if takes(publisher, item.kind, item.package, item.target) and publisher.can_take(item)
    ]


def takes(publisher: Publisher, kind: str, package: str = "", target: str = "") -> bool:
    """Whether the publisher's settings choose such a file."""
    kinds = publisher.kinds or publisher.usual_kinds
    if kind == "record":
        return kind in kinds if kinds else not (publisher.packages or publisher.targets)
    choices = ((kind, kinds), (package, publisher.packages), (target, publisher.targets))
    return all(not chosen or value in chosen for value, chosen in choices)


def problems(publishers: Mapping[str, Publisher], release: Release, *, with_access: bool = True) -> Iterator[str]:
    """Yield what would stop each publisher, as far as that shows without the network."""
    for name, publisher in publishers.items():
        items = items_for(publisher, release)
        limit = publisher.usual_size_limit if publisher.max_size is None else bytes_in(publisher.max_size)
        for item in items:
            yield from (f"{name}: {problem}" for problem in error_of(check_size, item, limit))
        if items:
            found = (
                *(error_of(publisher.check_access, release.manifest.name, release.root) if with_access else ()),
                *publisher.problems(release, items),
            )
            yield from (f"{name}: {problem}" for problem in dict.fromkeys(found))


def publish(
    publishers: Mapping[str, Publisher],
    release_for: Callable[[str], Release],
    dry_run: bool,
    say: Callable[[str], None],
) -> None:
    """Send each publisher what it lacks. `release_for` gives the release as the publisher of that name gets it."""
    differences = _compare(publishers, release_for, say)
    awaited = []
    for name in sorted(differences, key=lambda name: (not publishers[name].can_overwrite, not publishers[name].stages)):
        for remark in differences[name].remarks:
            say(f"{name}: {remark}")
        for upload in differences[name].uploads:
            what = f"{name}: {upload.name}"
            if dry_run or upload.state == "same":
                say(f"{what}: {_WORDS[upload.state]}")
                continue
            _do(what, upload.send)
            if upload.late:
                say(f"{what}: sent, and may take minutes to be served")
                awaited.append((what, upload))
            else:
                _confirm(what, upload, say)
    for what, upload in awaited:
        _confirm(what, upload, say)
    # A release page announces the packages, so it goes public after the indexes list them.
    for name in sorted(differences, key=lambda name: publishers[name].can_overwrite):
        for what, finish in differences[name].finishing.items():
            if not dry_run:
                _do(f"{name}: {what}", finish)
            say(f"{name}: {what}: {'would be done' if dry_run else 'done'}")


def _confirm(what: str, upload: Upload, say: Callable[[str], None]) -> None:
    if upload.confirm:
        _do(what, upload.confirm)
    done = "uploaded" if upload.state == "missing" else "replaced"
    say(f"{what}: {done}, and {'read back' if upload.confirm else 'cannot be read back'}")


def _do(what: str, action: Callable[[], None]) -> None:
    try:
        action()
    except (ShipwayError, OSError) as error:
        cause = explain_os_error(error) if isinstance(error, OSError) else error
        raise ShipwayError(f"{what}: {cause}\nRun the same command again to go on.") from None


def _compare(
    publishers: Mapping[str, Publisher], release_for: Callable[[str], Release], say: Callable[[str], None]
) -> dict[str, Difference]:
    """Compare with every destination, and raise all refusals together, before anything is sent."""
    differences, refusals = {}, []
    for name, publisher in publishers.items():
        try:
            if not (items := items_for(publisher, release := release_for(name))):
                say(f"{name}: the release has no file for it")
                continue
            differences[name] = returned(publisher.compare(release, items), Difference, f"`compare` of {name}'s kind")
        except ShipwayError as error:
            refusals.append(f"{name}: {error}")
            continue
        remedy = "Give --overwrite to replace it" if publisher.can_overwrite else "It cannot be replaced"
        for upload in differences[name].uploads:
            if upload.state == "different" and not (release.may_replace(upload.name) and publisher.can_overwrite):
                refusals.append(f"{name}: another {upload.name} is there already. {remedy}; or release a new version.")
    if refusals:
        raise Refused("\n".join(["Nothing was published:", *(f"  - {each}" for each in refusals)]))
    return differences
