"""Where a JAR and its POM state their version."""

import re
from collections.abc import Iterator
from pathlib import Path

from shipway.formats.pom import Pom, maven_version
from shipway.packages.stated_versions import (
    StatedVersion,
    first_match,
    mail_header,
    members_of,
    stated_in_name,
)


def jar_versions(file: Path, version: str) -> Iterator[StatedVersion]:
    spelled = maven_version(version)
    yield stated_in_name(file, spelled)
    for name, content in members_of(file, r"META-INF/(MANIFEST\.MF|maven/[^/]+/[^/]+/pom\.properties)").items():
        if name.endswith(".MF"):
            main = re.split(rb"\r?\n\r?\n", content)[0]
            if stated := mail_header(re.sub(rb"\r?\n ", b"", main), "Implementation-Version"):
                yield StatedVersion(name, stated, spelled)
        # A shaded JAR has these of its dependencies too.
        elif re.match(rf"{re.escape(name.split('/')[3])}-\d", file.name):
            yield StatedVersion(name, first_match(r"(?m)^version\s*=\s*(\S+)", content), spelled)


def pom_versions(file: Path, version: str) -> Iterator[StatedVersion]:
    pom, spelled = Pom(file), maven_version(version)
    yield stated_in_name(file, spelled)
    yield StatedVersion("<version>", pom.get("version") or pom.get("parent", "version"), spelled)
