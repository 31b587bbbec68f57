"""Pin a declaration, and bring a local copy of it into the cache."""

import dataclasses
import filecmp
import hashlib
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from shipway.builders.cmake.fetch_content.declaration import Declaration
from shipway.deps.base import DEP_KINDS, Source
from shipway.deps.fetching import Fetch, Missing, PinRequest
from shipway.deps.store import Contents
from shipway.errors import ShipwayError
from shipway.project.licences import is_licence
from shipway.project.lock import DECLARED, Pin
from shipway.system import git
from shipway.system.files import walk
from shipway.system.hashes import checksum_of, digest_of


@dataclass(frozen=True)
class LocalCopy:
    pin: Pin
    is_stated: bool
    """Whether the declaration itself gives all of the pin."""
    path: Path
    """The file, or a repository with the commit and those of all its submodules."""
    submodules: tuple[str, ...] = ()


def local_copy(fetch: Fetch, declaration: Declaration, source: Source, replaced: Collection[Pin]) -> LocalCopy:
    """Fetch what is declared. Other pins of its name may be for other targets, so only the `replaced` ones go."""
    lock = fetch.fetcher.lock
    others = tuple(pin.source for pin in lock.pins if pin.name == fetch.name and pin not in replaced)
    request = PinRequest(fetch.name, source, stated=source.stated, siblings=others)
    was_pinned = lock.find(*request.key) is not None
    pin = fetch.pin(request)
    gathered = source.gather(fetch, pin)
    if pin.revision:
        repository = _one_repository(fetch, gathered, source.git_ref or "")
        names = tuple(name for each in gathered.values() for name in _submodule_names(each))
        return LocalCopy(pin, bool(source.stated), repository, names)
    (file,) = gathered.values()
    if declaration.digest and (found := _hash(file, declaration.digest[0])) != declaration.digest[1]:
        if not fetch.fetcher.strict:
            lock.update([], keep=lambda other: other.key != pin.key)
            if was_pinned:  # The declaration has changed its hash, and kept its address.
                return local_copy(dataclasses.replace(fetch, afresh=True), declaration, source, replaced)
        raise ShipwayError(
            f"{file.name} has the {declaration.digest[0]} {found}, and {declaration.name} declares "
            f"{declaration.digest[1]}. Check the address, and correct its URL_HASH."
        )
    return LocalCopy(pin, bool(source.stated), file)


def from_cache(fetch: Fetch, pin: Pin) -> bool:
    """Take a pin's content from the cache or a mirror, since the lock has no address. Returns whether it was there."""
    assert pin.name.startswith(DECLARED)
    kind = "git" if pin.revision else "url"
    address = "file:///nowhere"
    source = DEP_KINDS.load(kind)(**{kind: address if pin.revision else (address,)})  # type: ignore[arg-type]
    try:
        source.gather(dataclasses.replace(fetch, fetcher=dataclasses.replace(fetch.fetcher, offline=True)), pin)
    except Missing:
        return False
    return True


def _hash(file: Path, algorithm: str) -> str:
    if algorithm not in hashlib.algorithms_guaranteed:
        raise ShipwayError(f"URL_HASH names the algorithm {algorithm}, which CMake does not have. Correct it.")
    return checksum_of(file, algorithm)


def _one_repository(fetch: Fetch, gathered: Mapping[str, Path], ref: str) -> Path:
    """Join the cache's one-commit repositories, each of which is named for its commit."""
    commits = [each.name for each in gathered.values()]
    # A build may ask `git describe --tags` for the version.
    tags = [f"{commits[0]}:refs/tags/{ref}"] if re.fullmatch(r"[\w-]*\d\.\d[\w.+-]*", ref) else []

    def make(folder: Path) -> Contents:
        commands: list[tuple[str, ...]] = [("init", "--quiet", "--bare", "--template=")]
        commands += [("--git-dir=.", "symbolic-ref", "HEAD", f"refs/heads/pinned-{commits[0]}")]
        for each in gathered.values():
            wanted = [f"{each.name}:refs/heads/pinned-{each.name}", *(tags if each.name == commits[0] else ())]
            options = (
                "--quiet",
                "--update-shallow",
                "--no-auto-gc",
                "--upload-pack=git -c safe.directory=* upload-pack",
            )
            commands += [("--git-dir=.", "fetch", *options, each.as_uri(), *wanted)]
        if any(git.ask(folder, *command) is None for command in commands):
            raise ShipwayError(f"git cannot copy {fetch.name} within the cache. Run `shipway clean --cache --days 0`.")
        return Contents()

    return fetch.fetcher.store.provide(f"git/joined-{digest_of(commits, tags)[:24]}", make, movable=True).folder


def _submodule_names(repository: Path) -> list[str]:
    keys = git.ask(repository, "--git-dir=.", "config", "--blob", f"{repository.name}:.gitmodules", "--name-only", "-l")
    return re.findall(r"(?m)^submodule\.(.+)\.url$", keys or "")


def installed_as_they_are(source: Path, install: Path) -> list[str]:
    """The names of the installed files that are copies of these sources, such as headers."""
    by_name = {path.name: path for path in map(Path, walk(install)) if path.is_file() and not is_licence(path.name)}
    namesakes = (path for path in map(Path, walk(source, skip=[".git"])) if path.name in by_name and path.is_file())
    copies = (
        path for path in namesakes if path.stat().st_size and filecmp.cmp(path, by_name[path.name], shallow=False)
    )
    return sorted({path.name for path in copies})
