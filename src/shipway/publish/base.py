"""The settings that every kind of publisher has, and what a kind must be able to do."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Literal, get_args

from shipway.errors import ShipwayError, suggest
from shipway.formats.manifest import Item, Manifest
from shipway.packages.base import COMPANIONS, PACKAGE_KINDS
from shipway.project.checks import bytes_in
from shipway.project.schema import InvalidSetting, Table
from shipway.project.version_text import numeric
from shipway.registry import SECOND_FILE_KINDS
from shipway.system.text import size_text

State = Literal["missing", "same", "different"]


def state_of(found: str | None, wanted: str) -> State:
    """Compare the hash of what a destination has, if it has anything, with the release's."""
    if not found:
        return "missing"
    return "same" if found == wanted else "different"


def error_of(check: Callable[..., object], *arguments: object) -> Iterator[str]:
    """Call `check`, and yield its error as a problem if it raises one."""
    try:
        check(*arguments)
    except ShipwayError as error:
        yield str(error)


def check_size(item: Item, limit: int | None) -> None:
    if limit and item.size > limit:
        raise ShipwayError(
            f"{item.name} is {size_text(item.size)}, over the limit of {size_text(limit)}. "
            "Make it smaller, or have the limit raised and set `max-size`."
        )


@dataclass(frozen=True, kw_only=True)
class Release:
    """A verified release folder."""

    folder: Path
    manifest: Manifest
    root: Path
    """The project's folder, where relative paths in the settings start."""
    notes: str
    overwrite: bool = False
    extended: Path | None = None
    """A folder with the joint records, if the destination already has other targets of this release."""
    replaceable: tuple[str, ...] = ()
    """The names of other files that may be replaced unasked."""

    @property
    def values(self) -> dict[str, str]:
        """The placeholders of a publisher's settings."""
        version = self.manifest.version
        return {"version": version, "version_numeric": numeric(version), "commit": self.manifest.commit or "unknown"}

    @property
    def records_folder(self) -> Path:
        return self.extended or self.folder

    def file(self, item: Item) -> Path:
        """Return where an artifact or a record of the release lies on disk."""
        return (self.records_folder if item.kind == "record" else self.folder) / item.path

    def may_replace(self, name: str) -> bool:
        """Whether a different file of that name at the destination may be replaced."""
        is_joint = self.extended is not None and (self.extended / name).is_file()
        return self.overwrite or is_joint or name in self.replaceable


@dataclass(frozen=True, kw_only=True)
class Upload:
    """One file that a destination should have: its state there, and how to send and confirm it."""

    name: str
    state: State
    send: Callable[[], None]
    """Sends the file. It is called for `missing`, and for `different` where overwriting is asked for and allowed."""
    confirm: Callable[[], None] | None
    """Reads the file back, and raises unless it is what was sent. It is None where the protocol has no way to."""
    late: bool = False
    """Whether the destination may take minutes to serve it. Such uploads are sent first, and waited for together."""

    def __post_init__(self) -> None:
        # A plugin's misspelled state must not pass for leave to overwrite.
        if self.state not in get_args(State):
            raise ValueError(f"state is {self.state}, and not one of {', '.join(get_args(State))}")
        if not callable(self.send) or not (self.confirm is None or callable(self.confirm)):
            raise TypeError("send and confirm have to be functions")


@dataclass(frozen=True, kw_only=True)
class Difference:
    """What a publisher has to do so that its destination holds the release."""

    uploads: list[Upload]
    finishing: dict[str, Callable[[], None]] = field(default_factory=dict)
    """The actions to run once every publisher has its files, such as making a draft public, by description."""
    remarks: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class CiAccess:
    """What the CI job that publishes has to be given."""

    secrets: tuple[str, ...] = ()
    permissions: tuple[str, ...] = ()
    """The scopes that the service's own token must be able to write, by GitHub's names."""
    needs: tuple[tuple[str, str], ...] = ()
    """Each variable that the service has to set itself, with the publisher's setting that would take its place."""


class Publisher(Table, frozen=True, kw_only=True, tag_field="kind"):
    """A kind of destination for a release."""

    entry_point_group: ClassVar[str | None] = "shipway.publishers"
    password_variable: ClassVar[str | None] = None
    """The variable that holds its password or token, unless the settings name another."""
    token_permission: ClassVar[str] = "packages"
    """The scope that GitHub's own token needs, where that is the password."""
    usual_kinds: ClassVar[tuple[str, ...] | None] = None
    """The kinds of artifact that it takes unless the settings choose. None means all files of the release."""
    can_overwrite: ClassVar[bool] = False
    """Whether an upload can be replaced. Publishers that cannot replace one go last."""
    stages: ClassVar[bool] = False
    """Whether its uploads stay unseen, and can be dropped, until it finishes. They go before those that are final."""
    is_local: ClassVar[bool] = False
    """Whether it can be read without the network."""

    kinds: tuple[str, ...] = ()
    """It takes only these kinds of file, by default all that suit it. They are `wheel`, `sdist`, `nuget`, `jar`, `pom`,
    `sources`, `javadoc`, `aar`, `npm`, `npm-main`, `archive`, `executable`, `file`, `image`, `symbols`, `licenses`,
    `signature` and `record`. The records are the manifest, the checksums, the SBOM, the provenance and the notes."""
    packages: tuple[str, ...] = ()
    """It takes only the files of these packages. The records then stay behind, unless `kinds` names them."""
    targets: tuple[str, ...] = ()
    """It takes only the files of these targets. The records then stay behind, unless `kinds` names them."""
    max_size: str | int | None = None
    """A larger file blocks the release before any upload. Give bytes, or a size such as `250 MB`. The default is 100
    MiB for PyPI, 250 MiB for the public NuGet feed, 2 GiB for `github`, and no limit elsewhere."""

    def __post_init__(self) -> None:
        if self.max_size is not None:
            bytes_in(self.max_size)
        for kind in self.kinds:
            if kind not in (*COMPANIONS, *SECOND_FILE_KINDS) and kind not in PACKAGE_KINDS:
                known = (*COMPANIONS, *SECOND_FILE_KINDS, *PACKAGE_KINDS.names)
                raise InvalidSetting("kinds", f'cannot have "{kind}". {suggest(kind, known)}')
        self.check()

    def check(self) -> None:
        """Check the kind's own settings, and raise `InvalidSetting` for one that is wrong."""

    @property
    def secrets(self) -> tuple[str, ...]:
        """The variables that the settings name for its credentials. No step sees them."""
        return ()

    @property
    def password_variables(self) -> tuple[str, ...]:
        return self.secrets or ((self.password_variable,) if self.password_variable else ())

    @property
    def user_variables(self) -> tuple[str, ...]:
        """The variable that holds its user's name, if it needs one and the settings give none."""
        return ()

    def ci_access(self, *, has_identity_tokens: bool) -> CiAccess:
        """Return what the CI job needs. `has_identity_tokens` says whether the service offers trusted publishing."""
        permissions = (self.token_permission,) if "GITHUB_TOKEN" in self.password_variables else ()
        return CiAccess((*self.password_variables, *self.user_variables), permissions)

    def local_destination(self) -> str | None:
        """Return the folder or address that the settings name, if it is on this machine. CI would send into a void."""
        return None

    @property
    def usual_size_limit(self) -> int | None:
        """The destination's own limit on a file's size in bytes, where it is known."""
        return None

    def can_take(self, item: Item) -> bool:
        """Whether the destination accepts this file. An index takes only its own kind's symbols and signatures."""
        return True

    def check_access(self, project: str, root: Path) -> None:
        """Raise if the address or the credentials are missing. It needs neither the network nor any artifact."""

    def problems(self, release: Release, items: Sequence[Item]) -> Iterator[str]:
        """Yield what else would stop the upload and shows without the network, such as bad metadata."""
        return iter(())

    def known_versions(self, release: Release) -> Sequence[str]:
        """The versions that the destination has, if it can tell. Those of the git tags are tried in any case."""
        return ()

    def read_record(self, release: Release, name: str) -> bytes | None:
        """Fetch a record of this version, such as manifest.json, from the destination. Return None if it has none."""
        return None

    @abstractmethod
    def compare(self, release: Release, items: Sequence[Item]) -> Difference:
        """Ask the destination what it has, and return what is left to do. This must change nothing."""
