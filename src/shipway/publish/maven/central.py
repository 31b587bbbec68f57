"""The `maven-central` kind: signed bundles, sent through the Central Portal's Publisher API."""

import functools
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import ClassVar
from urllib.parse import quote

from shipway.archives.pack import write_zip
from shipway.errors import ShipwayError
from shipway.formats.manifest import Item
from shipway.formats.pom import Pom
from shipway.net.http import Address, basic_login
from shipway.net.upload import sha256_at
from shipway.project.checks import check_variables
from shipway.project.schema import InvalidSetting
from shipway.publish.base import Difference, Release, State, Upload
from shipway.publish.maven.modules import Module, missing_parent, modules_of
from shipway.publish.maven.portal import Portal
from shipway.publish.running import sign_beside
from shipway.publish.server import PackageIndex, check_url
from shipway.system import process
from shipway.system.hashes import checksum_of

_REQUIRED = (("name",), ("description",), ("url",), ("licenses", "license", "name"), ("scm", "url"))
_BUNDLE_LIMIT = 10**9
_GPG = ("gpg", "--batch", "--armor", "--detach-sign")


class MavenCentral(PackageIndex, frozen=True, kw_only=True, tag="maven-central"):
    password_variable: ClassVar[str | None] = "MAVEN_PASSWORD"
    usual_kinds: ClassVar[tuple[str, ...]] = ("jar", "aar", "pom", "sources", "javadoc")
    stages: ClassVar[bool] = True

    repository: str | None = None
    """Maven downloads from this address. Without it, a version that is there already is not compared."""
    sign: tuple[str, ...] = _GPG
    """This command writes `{file}.asc`. By default, gpg signs with its default key."""
    credentials: tuple[str, ...] = ()
    """Only the `sign` command sees these variables."""

    def check(self) -> None:
        super().check()
        check_url("repository", self.repository)
        for key in ("url", "sign"):
            if not getattr(self, key):
                raise InvalidSetting(key, "is missing. Central needs the Portal's address, and signatures.")
        check_variables("credentials", self.credentials)

    @property
    def password_variables(self) -> tuple[str, ...]:
        return (*super().password_variables, *self.credentials)

    @property
    def user_variables(self) -> tuple[str, ...]:
        return () if self.user else ("MAVEN_USERNAME",)

    def check_access(self, project: str, root: Path) -> None:
        if not self.secret("MAVEN_PASSWORD") or not (self.user or os.environ.get("MAVEN_USERNAME")):
            raise ShipwayError(
                self.no_credentials("Set MAVEN_USERNAME and MAVEN_PASSWORD to a user token of the Portal")
            )
        if self.sign[0] == "gpg" and not shutil.which("gpg"):
            raise ShipwayError("gpg is not installed, and Central needs signatures. Install it, or set `sign`.")
        if self.sign == _GPG and not process.capture(["gpg", "--batch", "--list-secret-keys"], cwd=root).output.strip():
            raise ShipwayError("gpg has no secret key, and Central needs signatures. Import one, or set `sign`.")

    def problems(self, release: Release, items: Sequence[Item]) -> Iterator[str]:
        modules, found = modules_of(release, items)
        yield from found
        for module in modules:
            name, pom = module.files[-1].name, Pom(release.file(module.files[-1]))
            lacking = [tags[0] for tags in _REQUIRED if not pom.get(*tags)]
            if not any(pom.get("developers", "developer", tag) for tag in ("id", "name", "email", "organization")):
                lacking.append("developers")
            if lacking and not pom.get("parent", "artifactId"):
                yield f"{name} lacks {', '.join(lacking)}, which Central requires. Add that in the build file."
            yield from _dependency_problems(name, pom)
            if not {"sources", "javadoc"} <= {item.kind for item in module.files}:
                yield f"{name} has no sources and javadoc, which Central requires. Set `docs = true` on the package."
            if not any(item.name in (f"{name[:-4]}.jar", f"{name[:-4]}.aar") for item in module.files):
                yield f"Central requires a {name[:-4]}.jar without a classifier. Give the package `targets`."
            if sum(item.size for item in module.files) > _BUNDLE_LIMIT:
                yield f"The files of {name} come to over 1 GB, which Central refuses. Make them smaller."

    def compare(self, release: Release, items: Sequence[Item]) -> Difference:
        login = basic_login(self.user or os.environ["MAVEN_USERNAME"], self.secret("MAVEN_PASSWORD") or "")
        portal = Portal(str(self.url).rstrip("/"), {"Authorization": login["Authorization"].replace("Basic", "Bearer")})
        difference = Difference(uploads=[])
        for module in modules_of(release, items)[0]:
            name, state = module.name, self._state(module) if portal.has(module) else "missing"
            if state == "missing" and module.own_parent and not portal.has(module.own_parent):
                raise ShipwayError(f"{missing_parent(module)}.")
            send = functools.partial(self._send, release, module, portal, name)
            confirm = functools.partial(portal.confirm, name, _hashes(module))
            difference.uploads.append(Upload(name=name, state=state, send=send, confirm=confirm))
            if state == "missing":
                difference.finishing[f"publish {name}"] = functools.partial(portal.publish, name)
            elif not self.repository:
                difference.remarks.append(f"{name} is there, and is not compared, since `repository` is not set")
        return difference

    def _state(self, module: Module) -> State:
        if not self.repository:
            return "same"
        served = {path: sha256_at(Address(f"{self.repository.rstrip('/')}/{quote(path)}")) for path in _hashes(module)}
        if not any(served.values()):
            raise ShipwayError(f"{module.artifact} {module.version} is published, and not served yet. Try again later.")
        return "same" if served == _hashes(module) else "different"

    def _send(self, release: Release, module: Module, portal: Portal, name: str) -> None:
        with tempfile.TemporaryDirectory(prefix="shipway-") as scratch:
            (folder := Path(scratch, "bundle", module.folder, module.version)).mkdir(parents=True)
            for item in module.files:
                file = Path(shutil.copy(release.file(item), folder))
                if sign_beside(self.sign, file, release.root, self.credentials) != [folder / f"{item.name}.asc"]:
                    raise ShipwayError(
                        f"`sign` did not write {item.name}.asc alone. Have it make an armoured signature."
                    )
                for algorithm in ("md5", "sha1"):
                    (folder / f"{item.name}.{algorithm}").write_bytes(checksum_of(file, algorithm).encode())
            write_zip(Path(scratch, "bundle"), bundle := Path(scratch, "bundle.zip"), 0)
            portal.upload(name, bundle)


def _dependency_problems(name: str, pom: Pom) -> Iterator[str]:
    direct, managed = pom.dependencies(), pom.dependencies("dependencyManagement")
    for dependency, version in (*direct, *managed):
        if version.endswith("-SNAPSHOT"):
            yield f"{name} depends on {dependency} {version}, and Central refuses snapshots. Depend on a release."
    if not managed and not pom.get("parent", "artifactId"):
        for dependency in (dependency for dependency, version in direct if not version):
            yield f"{name} gives no version of {dependency}, which Central requires. Add it in the build file."


def _hashes(module: Module) -> dict[str, str]:
    return {f"{module.folder}/{module.version}/{item.name}": item.sha256 for item in module.files}
