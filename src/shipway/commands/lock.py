"""`lock`: pin everything for every platform, from this one host."""

import dataclasses
import fnmatch
import re
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

from shipway.deps.assembly import Assembly
from shipway.deps.fetching import Fetch, Want, stale_lock_text
from shipway.deps.sizes import with_sizes
from shipway.errors import ShipwayError, UsageError, suggest
from shipway.output.display import say
from shipway.plan.options import Options
from shipway.plan.targets import Targets
from shipway.plan.workspace import Workspace, open_workspace
from shipway.project.lock import FILE_NAME, Pin
from shipway.project.platforms import PLATFORMS

Key = tuple[str, str, str]


class _Silent:
    def note(self, line: str) -> None:
        pass

    def progress(self, label: str) -> Callable[[int, int | None], None]:
        return lambda done, total: None


def lock(task: str, options: Options) -> bool:
    with open_workspace(options) as workspace:
        _update_lock(workspace)
    return True


def _update_lock(workspace: Workspace) -> None:
    options, file = workspace.options, workspace.supply.lock
    before = {pin.key: pin for pin in file.pins}
    wants = _wants(workspace, before)
    moving = _to_update(wants, list(options.update))
    pending = [want for key, want in wants.items() if not want.floating and (key not in before or want.name in moving)]
    obsolete = [pin for key, pin in before.items() if _is_obsolete(pin, wants, workspace)]
    required = [want for want in pending if not want.optional]
    if options.strict and not moving and (required or obsolete):
        unused = (
            f"{FILE_NAME} is stale: nothing uses its pin of {obsolete[0].name}. Run `shipway lock`." if obsolete else ""
        )
        raise UsageError(stale_lock_text(required) if required else unused)
    if (options.strict or options.offline) and not moving:
        pending = required
    if options.offline and (unknown := [want for want in pending if not want.stated]):
        raise ShipwayError(
            f"Pinning {', '.join(sorted({want.name for want in unknown}))} needs the network. Leave out --offline."
        )

    def resolve(want: Want) -> Pin | ShipwayError:
        fetch = Fetch(workspace.supply, want.name, _Silent(), afresh=want.name in moving)
        try:
            return with_sizes(fetch, want, fetch.resolve(want))
        except ShipwayError as error:
            return error

    def measure(want: Want) -> Pin:
        return with_sizes(Fetch(workspace.supply, want.name, _Silent()), want, before[want.key])

    # --strict only checks, and a lock without sizes is not stale.
    staying = [want for key, want in wants.items() if key in before and not (want.floating or want.name in moving)]
    to_measure = [] if options.strict or options.offline else staying

    with ThreadPoolExecutor(options.jobs or 4) as threads:
        answers = list(zip(pending, threads.map(resolve, pending), strict=True))
        pins = [pin for pin in threads.map(measure, to_measure) if pin != before[pin.key]]
    pins += [answer for _, answer in answers if isinstance(answer, Pin)]
    failures = [(want, answer) for want, answer in answers if isinstance(answer, ShipwayError)]
    # The old pin of what could not be pinned anew is still the best record of it.
    obsolete = [pin for pin in obsolete if all(want.name != pin.name for want, _ in failures)]
    changes = list(_changes(before, pins, obsolete))
    if not options.dry_run:
        file.update(pins, keep=lambda pin: pin not in obsolete)
    for line in changes:
        say(line)
    # Where Shipway's cross tools are not to be had, the target can still be built on its own platform.
    tolerated = {want.key for want, _ in failures if want.optional or want.name.startswith("cross.")}
    for want, failure in failures:
        if want.key in tolerated:
            say(f"{_label(want.key)}: not pinned, so such a host needs its own. {str(failure).splitlines()[0]}")
    if errors := [f"{_label(want.key)}: {failure}" for want, failure in failures if want.key not in tolerated]:
        raise ShipwayError("\n".join(errors))
    say(f"{FILE_NAME} {'is up to date' if not changes else 'would change' if options.dry_run else 'is written'}.")


def _wants(workspace: Workspace, before: dict[Key, Pin]) -> dict[Key, Want]:
    project, here = workspace.project, workspace.targets.host
    settings = project.settings
    own_platforms = [
        target.platform for target in settings.targets.values() if target.platform and target.platform.conda
    ]
    wants: list[Want] = []
    declared = [here, *settings.hosts]
    for host in dict.fromkeys([*declared, *own_platforms]):
        targets = Targets(project, host)
        for name, target in targets.all.items():
            if host in declared:
                wants += workspace.plan(name, targets).wants
            elif target.platform == host:
                # A target that is cross-built need never be built on its own platform, which may lack the tools.
                is_crossed = any(Targets(project, each).is_buildable(name) for each in declared)
                own = workspace.plan(name, targets).wants
                wants += [dataclasses.replace(want, optional=True) for want in own] if is_crossed else own
    planned = {want.name for want in wants}
    for name, dep in (settings.deps | settings.models).items():
        named = [platform for part in (dep, *dep.all_parts) for platform in part.platforms]
        for platform in filter(dep.serves, named + ([] if name in planned else declared)):
            wants += Assembly(name, dep, platform, here).wants
    # What another host pinned on first use stays, and moves with the rest.
    by_source = {want.key[:2]: want for want in wants if want.platform}
    for name, source, platform_name in before.keys() - {want.key for want in wants}:
        if (name, source) in by_source and platform_name in PLATFORMS:
            wants.append(dataclasses.replace(by_source[name, source], platform=PLATFORMS[platform_name]))
    return {want.key: want for want in sorted(wants, key=lambda want: not want.optional)}


def _to_update(wants: dict[Key, Want], patterns: list[str]) -> set[str]:
    names = {want.name for want in wants.values()}
    moving = set()
    for pattern in patterns:
        found = {name for name in names if fnmatch.fnmatchcase(name, pattern) or name.startswith(f"{pattern}:")}
        if not found:
            raise UsageError(f"--update {pattern} names nothing that is pinned. {suggest(pattern, names)}")
        moving |= {pattern} if pattern in names else found
    return moving


def _is_obsolete(pin: Pin, wants: dict[Key, Want], workspace: Workspace) -> bool:
    if pin.key in wants:
        return wants[pin.key].floating
    if any(want.name == pin.name for want in wants.values()):
        return True
    # Pinned on first use by a host whose Python or targets differ from this one's.
    is_elsewhere = (
        re.fullmatch(r"python3\.\d+", pin.name) or pin.name.partition(":")[0] in workspace.project.settings.packages
    )
    return not (is_elsewhere and pin.name.count(":") + pin.name.count(".") == 1)


def _label(key: Key) -> str:
    return key[0] + (f" ({key[2]})" if key[2] in PLATFORMS else "")


def _changes(before: dict[Key, Pin], pins: list[Pin], obsolete: list[Pin]) -> Iterator[str]:
    replaced = {(pin.name, pin.platform): pin for pin in obsolete}
    for pin in sorted(pins, key=lambda pin: pin.key):
        old = before.get(pin.key) or replaced.pop((pin.name, pin.platform), None)
        if old is None:
            yield f"{_label(pin.key)}: pinned {pin.source}"
        elif not old.pins_the_same(pin):
            was, now = _versions(old), _versions(pin)
            moves = [
                f"{name} {was.get(name, 'none')} -> {now.get(name, 'none')}"
                for name in sorted(was | now)
                if was.get(name) != now.get(name)
            ]
            yield from (f"{_label(pin.key)}: {move}" for move in moves or ["the same versions, in other files"])
        elif old != pin:
            yield f"{_label(pin.key)}: noted the sizes"
    yield from (f"{_label(pin.key)}: removed" for pin in replaced.values())


def _versions(pin: Pin) -> dict[str, str]:
    versions: dict[str, dict[str, None]] = {"revision": {pin.revision: None}} if pin.revision else {}
    for file in pin.files:
        stem = re.split(rf"[-.]{re.escape(file.version)}", file.base_name, flags=re.IGNORECASE)[0]
        versions.setdefault(stem if file.version else file.name, {})[file.version or f"sha256:{file.sha256[:12]}"] = (
            None
        )
    return {name: ", ".join(found) for name, found in versions.items()}
