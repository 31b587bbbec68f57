"""The small library as a project that can be released."""

import tarfile

from support.library import FILES, library
from support.releasing import manifest

CORE = FILES["src/answer.c"]
ARCHIVE = 'packages.c.kind = "archive"\n'
TARGET = 'targets.main = {{ packages = ["c"], {} }}\n'


def releasable(root, rules="", files=None, package="", target="has-tests = true", more=""):
    """`rules` are added to its CMakeLists.txt, and `package` and `target` to those tables of its settings."""
    project = library(root).write({".gitignore": "build\ndist\n"})
    project.write({"CMakeLists.txt": f"{project.read('CMakeLists.txt')}\n{rules}\n"} | (files or {}))
    lines = "".join(f"packages.c.{line}\n" for line in package.splitlines())
    project.settings(more + ARCHIVE + lines + TARGET.format(target)).commit()
    return project


def released(project, kind="archive"):
    return next(item for item in manifest(project)["artifacts"] if item["kind"] == kind)


def released_names(project):
    with tarfile.open(project.root / "dist" / released(project)["path"]) as archive:
        return [name.partition("/")[2] for name in archive.getnames()]
