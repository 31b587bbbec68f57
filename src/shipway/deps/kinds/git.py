"""A git repository at a pinned commit, with its submodules."""

import contextlib
import functools
import math
import posixpath
import re
import uuid
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from shipway.deps.base import Purl, Source, leaves_folder, package_url, without_host
from shipway.deps.fetching import Fetch, Fetcher, Missing, Resolution
from shipway.deps.mirror import FILL_AGAIN
from shipway.deps.store import Contents
from shipway.errors import ShipwayError, suggest
from shipway.net.http import HttpError, TransientError, redact, timeout_seconds, with_retries
from shipway.project.lock import Pin, PinnedFile
from shipway.project.platforms import Platform
from shipway.project.schema import InvalidSetting
from shipway.system import git, process
from shipway.system.files import empty_folder, remove
from shipway.system.git import git_environment
from shipway.system.secrets import without_logins

_COMMIT = re.compile(r"[0-9a-f]{40}")
# The same bytes on every host, whatever the user's own git settings are; and no endless wait on a silent server.
_SETTINGS = (
    "core.autocrlf=false",
    "core.eol=lf",
    "core.longpaths=true",
    "gc.auto=0",
    "maintenance.auto=false",
    "http.lowSpeedLimit=1",
)
_TRANSIENT_ERRORS = re.compile(
    r"early EOF|unexpected disconnect|RPC failed|Empty reply|transfer closed|Connection reset|Operation too slow"
    r"|timed out|returned error: (408|429|50[0234])|bytes of \w+ (\w+ )?(were received|are still expected)"
)


class Git(Source, frozen=True, kw_only=True):
    git: str
    """This is the repository's address or local folder, and your git credentials are used. The dep's folder has no
    `.git`, and LFS files stay pointers."""
    ref: str = "HEAD"
    """This is a branch, a tag or a commit. The lock holds the commit."""
    submodules: bool = True
    """This brings the repository's submodules too, recursively."""

    def check(self) -> None:
        for key, value in (("git", self.git), ("ref", self.ref)):
            if not value or value.startswith("-"):
                raise InvalidSetting(key, "is empty or starts with a dash. Correct it.")

    @property
    def identity(self) -> str:
        local = self.git.startswith("file:") or Path(self.git).is_absolute()
        return f"git {Path(self.git).name if local else without_host(self.git)}@{self.ref}"

    @property
    def git_ref(self) -> str | None:
        return self.ref

    @property
    def stated(self) -> Resolution | None:
        return Resolution(revision=self.ref) if _COMMIT.fullmatch(self.ref) else None

    @classmethod
    def purl(cls, pin: Pin, file: PinnedFile | None) -> "Purl | None":
        address = pin.source.removeprefix("git ").partition("@")[0]
        name = address.rstrip("/").removesuffix(".git").rpartition("/")[2]
        return None if file else package_url("generic", name or pin.name, pin.revision)

    def resolve(self, fetch: Fetch, platform: Platform | None) -> Resolution:
        url = self._url(fetch)
        listing = _git(fetch.fetcher.root, "ls-remote", "--", url, about=url)
        refs = {name: commit for commit, _, name in (line.partition("\t") for line in listing.splitlines())}
        for name in (self.ref, f"refs/tags/{self.ref}", f"refs/heads/{self.ref}"):
            if commit := refs.get(f"{name}^{{}}") or refs.get(name):
                return Resolution(revision=commit)
        if re.fullmatch("[0-9a-f]{6,}", self.ref):  # No server expands a short commit.
            with fetch.fetcher.store.scratch() as scratch:
                _git(scratch, "clone", "--quiet", "--bare", "--filter=tree:0", "--", url, ".", about=url)
                if commit := git.ask(scratch, "--git-dir=.", "rev-parse", "--verify", f"{self.ref}^{{commit}}"):
                    return Resolution(revision=commit)
        known = {name.split("/", 2)[-1].removesuffix("^{}") for name in refs}
        raise ShipwayError(f"{redact(url)} has no branch, tag or commit {self.ref}. {suggest(self.ref, known)}")

    def downloads(self, fetcher: Fetcher, pin: Pin) -> tuple[Sequence[PinnedFile], bool]:
        is_mirrored = fetcher.mirror is not None and fetcher.mirror.repository(pin.revision).is_dir()
        return (), is_mirrored or fetcher.store.has(f"git/{pin.revision}")

    def gather(self, fetch: Fetch, pin: Pin) -> Mapping[str, Path]:
        """Fetch the pinned commit and its submodules, and return a one-commit repository for each one's folder."""
        if not _COMMIT.fullmatch(pin.revision):
            raise ShipwayError(f"The pin of {pin.name} is not a commit. Run `shipway lock --update {pin.name}`.")
        return dict(self._gather(fetch, self._url(fetch), pin.revision, "."))

    def _gather(self, fetch: Fetch, url: str, commit: str, place: str) -> Iterator[tuple[str, Path]]:
        make = functools.partial(_obtain, fetch, url, commit)
        repository = fetch.fetcher.store.provide(f"git/{commit}", make, movable=True).folder
        if fetch.fetcher.mirror_to_fill:
            with fetch.fetcher.store.using(f"git/{commit}"):
                _copy_commit(repository, fetch.fetcher.mirror_to_fill.repository(commit), commit)
        yield place, repository
        for path, its_url, its_commit in _submodules(repository, commit) if self.submodules else ():
            if its_url.startswith(("./", "../")):
                server, own_path = re.findall(r"^(\w+://[^/]*|[^/]+@[^/:]+:|)(.*)$", url)[0]
                its_url = server + posixpath.normpath(posixpath.join(own_path.replace("\\", "/"), its_url))
            elif _is_local(its_url) and not _is_local(url):
                raise ShipwayError(
                    f"A submodule of {redact(url)} is a folder on this machine. Set `submodules = false`."
                )
            yield from self._gather(fetch, its_url, its_commit, posixpath.join(place, path))

    def lay_out(self, fetch: Fetch, pin: Pin, gathered: Mapping[str, Path], folder: Path, root: Path) -> None:
        for place, repository in gathered.items():
            if leaves_folder(place) or not (folder / place).resolve().is_relative_to(folder):
                raise ShipwayError(f"The submodule {place} lies outside its repository. Set `submodules = false`.")
            (folder / place).mkdir(parents=True, exist_ok=True)
            with fetch.fetcher.store.scratch() as scratch:
                arguments = (f"--git-dir={repository}", "--work-tree=.", "read-tree", "-u", "--reset", repository.name)
                _git(folder / place, *arguments, about=self.git, GIT_INDEX_FILE=str(scratch / "index"))

    def _url(self, fetch: Fetch) -> str:
        is_path = _is_local(self.git) and not self.git.startswith("file:")
        return (fetch.fetcher.local_roots[-1] / self.git).resolve().as_uri() if is_path else self.git


def _is_local(url: str) -> bool:
    return url.startswith("file:") or not re.match(r"[^/\\]{2,}:", url)


def _obtain(fetch: Fetch, url: str, commit: str, repository: Path) -> Contents:
    mirrored = fetch.fetcher.mirror and fetch.fetcher.mirror.repository(commit)
    if mirrored and mirrored.is_dir():
        fetch.note(f"Fetching {commit} from {mirrored}")
        try:
            _fetch_commit(repository, mirrored.as_uri(), commit)
            return Contents()
        except process.ProgramMissing:
            raise
        except ShipwayError as error:
            fetch.note(str(error))
            if fetch.fetcher.offline:
                raise ShipwayError(f"{mirrored} of {fetch.name} is damaged. {FILL_AGAIN}") from None
            empty_folder(repository)
    if fetch.fetcher.offline:
        raise Missing([f"commit {commit} of {redact(url)}"])
    fetch.note(f"Fetching {commit} from {redact(url)}")
    _fetch_commit(repository, url, commit)
    return Contents()


def _copy_commit(repository: Path, copy: Path, commit: str) -> None:
    """Copy a commit into the mirror through a temporary folder, so that a kill leaves no partial repository."""
    partial = empty_folder(copy.with_name(f"{uuid.uuid4().hex[:12]}.partial"))
    try:
        _fetch_commit(partial, repository.as_uri(), commit)
        # It names the cache, which is no business of the machines that the mirror goes to.
        remove(partial / "FETCH_HEAD")
        remove(copy)
        partial.rename(copy)
    finally:
        with contextlib.suppress(OSError):
            remove(partial)


def _fetch_commit(repository: Path, url: str, commit: str) -> None:
    _git(repository, "init", "--quiet", "--bare", "--template=", about=url)
    inside = (repository, "--git-dir=.")
    # A mirror is often another user's, and git only trusts a folder that the command line vouches for.
    trusting = ["--upload-pack=git -c safe.directory=* upload-pack"] if url.startswith("file:") else []
    try:
        _git(*inside, "fetch", "--quiet", "--no-tags", "--depth=1", *trusting, "--", url, commit, about=url)
    except HttpError:  # Its retries are spent.
        raise
    except ShipwayError:  # Some servers hand out only whole branches.
        _git(*inside, "fetch", "--quiet", *trusting, "--", url, "+refs/*:refs/remotes/all/*", about=url)
    try:
        _git(*inside, "update-ref", "refs/heads/pinned", f"{commit}^{{commit}}", about=url)
    except ShipwayError:
        raise ShipwayError(
            f"{redact(url)} has no commit {commit}. Correct `ref`, or move the pin with `shipway lock --update`."
        ) from None


def _submodules(repository: Path, commit: str) -> Iterator[tuple[str, str, str]]:
    """Yield the path, address and commit of each submodule."""
    ask = functools.partial(_git, repository, "--git-dir=.", about=commit)
    entries = (line.split(None, 3) for line in ask("ls-tree", "-r", "-z", commit).split("\0") if line)
    objects = {path: (kind, name) for _, kind, name, path in entries if kind == "commit" or path == ".gitmodules"}
    if ".gitmodules" in objects:
        listing = ask("config", "-z", "--list", "--blob", objects[".gitmodules"][1])
        settings = dict(line.partition("\n")[::2] for line in listing.split("\0") if line)
        for key, path in settings.items():
            name = key.removesuffix(".path")
            if name != key and path in objects and settings.get(f"{name}.update") != "none":
                yield path, settings.get(f"{name}.url", ""), objects[path][1]


def _git(folder: Path, *arguments: str, about: str, **variables: str) -> str:
    # A server may count the objects of a big repository for minutes before it sends any.
    stall_limit = f"http.lowSpeedTime={math.ceil(5 * timeout_seconds())}"
    settings = [word for setting in (*_SETTINGS, stall_limit) for word in ("-c", setting)]
    environment = git_environment() | {"GIT_LFS_SKIP_SMUDGE": "1", "LC_ALL": "C"} | variables

    def attempt() -> str:
        answer = process.capture(["git", *settings, *arguments], cwd=folder, environment=environment)
        if answer.code == 0:
            return answer.output
        said = without_logins(" ".join(answer.errors.split()))[:400].rstrip(".")
        if _TRANSIENT_ERRORS.search(answer.errors):
            raise TransientError(f"git failed on {redact(about)}: {said}")
        raise ShipwayError(f"git failed on {redact(about)}: {said}. Check the address and your git credentials.")

    return with_retries(attempt)
