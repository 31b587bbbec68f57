"""The steps that bring deps, models and submodules to a run."""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from shipway.deps.assembly import Assembly, Provided
from shipway.deps.kinds import System
from shipway.deps.supply import Fetch, Missing, Supply
from shipway.deps.variables import is_search_path
from shipway.engine.job import Job
from shipway.engine.step import Command, Step
from shipway.errors import ShipwayError, UsageError
from shipway.system import git
from shipway.system.environment import Exports, merged, variable_name
from shipway.system.files import is_link, matching, remove
from shipway.system.hashes import digest_of

SUBMODULES = "fetch:.gitmodules"


def override_of(name: str) -> Path | None:
    variable = f"SHIPWAY_DEP_{variable_name(name)}"
    if not (chosen := os.environ.get(variable)):
        return None
    folder = Path(chosen).expanduser().resolve()
    if not folder.is_dir():
        raise UsageError(f"{variable} is {chosen}, which is not a folder. Correct it, or unset it.")
    return folder


def fetch_step(assembly: Assembly, group: str, supply: Supply) -> Step:
    """`group` is `deps` or `models`."""
    name, dep = assembly.name, assembly.dep
    override = override_of(name)

    def action(job: Job) -> None:
        fetch = Fetch(supply, name, job)
        if override:
            remark = f"SHIPWAY_DEP_{variable_name(name)} puts {override} in its place"
            remark += ", so the mirror does not get it." if supply.filling else "."
            content = job.hashes.listing(override, skip=[str(override / ".git")])
            provided = Provided(override, digest_of(str(override), content), remarks=[remark])
        elif isinstance(dep, System):
            root, version = dep.find(name, supply.root)
            marks = [job.hashes.file(str(path)) for path in matching(root, dep.system)]
            remark = f"Found {f'{version} ' if version else ''}in {root}."
            provided = Provided(root, digest_of(str(root), version, marks), remarks=[remark])
        else:
            provided = assembly.provide(fetch)
        hand_over(job, assembly, group, provided)
        job.result.idle = not fetch.worked

    summary = f"the local folder {override}" if override else "; ".join(part.identity for part in assembly.parts)
    settings = " ".join(value for part in (dep, *assembly.parts) for value in part.env.values())
    return Step(name=f"fetch:{name}", role="fetch", action=action, summary=summary, settings=settings)


def hand_over(job: Job, assembly: Assembly, group: str, provided: Provided) -> None:
    """Give the steps that need this one the dep's placeholder and environment."""
    root, result = provided.root, job.result
    result.values = {f"{group}.{assembly.name}": root.as_posix()}
    job.values = {**job.values, **result.values}
    own = Exports({f"{variable_name(assembly.name)}_ROOT": root.as_posix()}, {"CMAKE_PREFIX_PATH": [root.as_posix()]})
    # /usr/bin is on PATH already, and moving it to the front would hide the pinned tools.
    if assembly.platform == assembly.host and str(root / "bin") not in os.defpath.split(os.pathsep):
        # Windows finds libraries on PATH.
        folders = [root / name for name in (("bin", "lib") if os.name == "nt" else ("bin",)) if (root / name).is_dir()]
        own.paths["PATH"] = list(map(str, folders or [root]))
    settings = Exports(variables={}, paths={})
    for part in (*assembly.parts, assembly.dep):
        for name, value in part.env.items():
            if is_search_path(name):
                settings.paths[name] = list(dict.fromkeys([job.fill(value), *settings.paths.get(name, [])]))
            elif name.endswith("FLAGS") and name in provided.exports.variables:
                settings.variables[name] = f"{provided.exports.variables[name]} {job.fill(value)}"
            else:
                settings.variables[name] = job.fill(value)
    result.exports = merged([own, provided.exports, settings])
    result.digest = digest_of(provided.digest, str(root))
    result.remark = " ".join(provided.remarks) or None
    result.floating = provided.floating


def link_step(name: str, group: str, link: Path, needs: tuple[str, ...]) -> Step:
    def points_there(job: Job) -> bool:
        return is_link(link) and link.resolve() == Path(job.values[f"{group}.{name}"]).resolve()

    def action(job: Job) -> None:
        if link.exists() and not is_link(link):
            raise ShipwayError(f"{link} is in the way of the link to {name}. Remove it, or change `link`.")
        remove(link)
        link.parent.mkdir(parents=True, exist_ok=True)
        root = Path(job.values[f"{group}.{name}"])
        if sys.platform == "win32":  # A junction needs no privilege, and a symlink does.
            import _winapi

            _winapi.CreateJunction(str(root), str(link))
        else:
            link.symlink_to(root, target_is_directory=True)
        job.result.digest = digest_of(str(link), str(root))

    summary = f"link {link} to {{{group}.{name}}}"
    return Step(name=f"link:{name}", action=action, needs=needs, summary=summary, settings=summary, intact=points_there)


def submodules_step(supply: Supply) -> Step | None:
    """Only those that are missing: one that the user has moved to another commit stays there."""
    top = next((folder for folder in (supply.root, *supply.root.parents) if (folder / ".git").exists()), None)
    if top is None or not (top / ".gitmodules").is_file():
        return None

    def action(job: Job) -> None:
        # The sessions of `nox --parallel` share one checkout.
        with supply.store.mutex(f"submodules/{digest_of(str(top))[:16]}"):
            initialise(job)

    def initialise(job: Job) -> None:
        missing = [(owner, path) for owner, path in _empty_submodules(top) if git.ask(owner, "ls-files", "--", path)]
        if missing and supply.offline:
            raise Missing(
                [f"the submodule {path} (a mirror cannot hold it: initialise it first)" for _, path in missing]
            )
        job.environment = git.git_environment()
        for owner, path in missing:
            # Without --force, git leaves a clone empty that was cut short before its checkout.
            job.run(
                Command.of("git", "submodule", "update", "--init", "--force", "--recursive", "--", path, cwd=owner),
                remedy=f"Check the address of the submodule {path}, and your git credentials.",
            )
        job.result.digest = "initialised"
        job.result.idle = not missing

    return Step(name=SUBMODULES, role="fetch", action=action, summary="initialise missing submodules")


def _empty_submodules(top: Path) -> Iterator[tuple[Path, str]]:
    if not (top / ".gitmodules").is_file():
        return
    text = (top / ".gitmodules").read_text(encoding="utf-8-sig", errors="surrogateescape")
    for path in re.findall(r'(?m)^\s*path\s*=\s*"?(.+?)"?\s*$', text):
        if not (top / path).is_dir() or all(each.name == ".git" for each in (top / path).iterdir()):
            yield top, path
        elif (top / path).resolve().is_relative_to(top) and (top / path).resolve() != top:
            yield from _empty_submodules(top / path)
