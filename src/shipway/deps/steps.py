"""The steps that bring deps, models and submodules to a run."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from shipway.binaries.locating import CONDA_PREFIX, library_folders_in
from shipway.deps.assembly import Assembly, Provided
from shipway.deps.fetching import Fetch, Fetcher, Missing
from shipway.deps.installed import System
from shipway.deps.store import Store
from shipway.deps.variables import is_search_path
from shipway.engine.job import Job
from shipway.engine.step import Step
from shipway.engine.step_spec import Command, StepId
from shipway.errors import ShipwayError, UsageError
from shipway.system import git, state
from shipway.system.environment import Exports, merged, variable_name
from shipway.system.files import is_link, link_folder, matching
from shipway.system.hashes import FOLDER, MISSING, digest_of
from shipway.system.removal import ANY_CONTENT, remove_made

SUBMODULES = StepId("fetch", ".gitmodules")


def override_of(name: str) -> Path | None:
    variable = f"SHIPWAY_DEP_{variable_name(name)}"
    if not (chosen := os.environ.get(variable)):
        return None
    folder = Path(chosen).expanduser().resolve()
    if not folder.is_dir():
        raise UsageError(f"{variable} is {chosen}, which is not a folder. Correct it, or unset it.")
    return folder


def fetch_step(assembly: Assembly, group: str, fetcher: Fetcher) -> Step:
    """Plan the step that provides a dep or a model. `group` is `deps` or `models`."""
    name, dep = assembly.name, assembly.dep
    override = override_of(name)

    def action(job: Job) -> None:
        fetch = Fetch(fetcher, name, job)
        if override:
            remark = f"SHIPWAY_DEP_{variable_name(name)} puts {override} in its place"
            remark += ", so the mirror does not get it." if fetcher.mirror_to_fill else "."
            content = job.hashes.listing(override, skip=[str(override / ".git")])
            provided = Provided(override, digest_of(str(override), content), remarks=[remark])
        elif isinstance(dep, System):
            root, version = dep.find(name, fetcher.local_roots)
            marks = [job.hashes.file(str(path)) for path in matching(root, dep.system)]
            remark = f"Found {f'{version} ' if version else ''}in {root}."
            provided = Provided(root, digest_of(str(root), version, marks), remarks=[remark])
        else:
            provided = assembly.provide(fetch)
        export_dep(job, assembly, group, provided)
        job.result.idle = not fetch.worked

    asked = dep.identity if isinstance(dep, System) else "; ".join(part.identity for part in assembly.parts)
    summary = f"the local folder {override}" if override else asked
    config = {"env": [part.env for part in (dep, *assembly.parts)]}
    is_searched_for = isinstance(dep, System)
    return Step(
        id=StepId("fetch", name), role="fetch", always=is_searched_for, action=action, summary=summary, config=config
    )


def export_dep(job: Job, assembly: Assembly, group: str, provided: Provided) -> None:
    """Give the steps that need this one the dep's placeholder and environment."""
    root, result = provided.root, job.result
    result.values = {f"{group}.{assembly.name}": root.as_posix()}
    job.values = {**job.values, **result.values}
    own = Exports({f"{variable_name(assembly.name)}_ROOT": root.as_posix()}, {"CMAKE_PREFIX_PATH": [root.as_posix()]})
    # /usr/bin is on PATH already, and moving it to the front would hide the pinned tools.
    if assembly.platform == assembly.host and str(root / "bin") not in os.defpath.split(os.pathsep):
        # Windows finds libraries on PATH.
        folders = library_folders_in([root], assembly.platform) if os.name == "nt" else [root / "bin"]
        own.paths["PATH"] = [str(folder) for folder in folders if folder.is_dir()] or [str(root)]
    if assembly.platform.os == "windows" and (root / CONDA_PREFIX).is_dir():
        own.paths["CMAKE_PREFIX_PATH"].append((root / CONDA_PREFIX).as_posix())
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
    result.content = provided.digest
    result.remark = " ".join(provided.remarks) or None
    result.floating = provided.floating
    result.sources = [part.identity for part in assembly.parts]


def link_step(name: str, group: str, link: Path, needs: tuple[str, ...], store: Store, *, is_in_build: bool) -> Step:
    def points_there(job: Job) -> bool:
        return is_link(link) and link.resolve() == Path(job.values[f"{group}.{name}"]).resolve()

    def action(job: Job) -> None:
        root = Path(job.values[f"{group}.{name}"])
        if points_there(job):
            return
        # Only Shipway links into its cache, so such a link is its own even when the record is gone.
        is_into_cache = is_link(link) and link.resolve().is_relative_to(store.root)
        remove_made({str(link): ANY_CONTENT if is_into_cache else made_links(job.folder).get(str(link), MISSING)})
        if os.path.lexists(link):
            raise ShipwayError(f"{link} is in the way of the link to {name}. Remove it, or change `link`.")
        made = {str(folder): FOLDER for folder in link.parents if not folder.exists()}
        link.parent.mkdir(parents=True, exist_ok=True)
        link_folder(link, root)
        made[str(link)] = job.hashes.entry(str(link))
        record = job.folder / "state" / f".link.{name}.json"
        state.save(record, (state.load(record, dict[str, str]) or {}) | made)

    summary = f"link {link} to {{{group}.{name}}}"
    return Step(
        id=StepId("link", name),
        action=action,
        needs=needs,
        summary=summary,
        config={"link": summary},
        tracked_outputs=lambda job: {str(link): job.hashes.entry(str(link))} if points_there(job) else None,
        sharing="on-demand" if is_in_build else "never",
    )


def made_links(folder: Path) -> dict[str, str]:
    """The links that the steps of the target with this state folder have made, and the folders for them."""
    records = (state.load(path, dict[str, str]) or {} for path in folder.glob("state/.link.*.json"))
    return {link: entry for record in records for link, entry in record.items()}


def submodules_step(fetcher: Fetcher) -> Step | None:
    """Plan the step that initialises missing submodules. One that the user moved to another commit stays there."""
    top = fetcher.repository
    if top is None or not (top / ".gitmodules").is_file():
        return None

    def action(job: Job) -> None:
        def run(arguments: Sequence[str], owner: Path, remedy: str) -> None:
            job.run(Command.of(*arguments, cwd=owner), remedy=remedy)

        job.environment = git.git_environment()
        job.result.idle = not initialise_submodules(top, fetcher, run)

    return Step(id=SUBMODULES, role="fetch", action=action, summary="initialise missing submodules")


def initialise_submodules(top: Path, fetcher: Fetcher, run: Callable[[Sequence[str], Path, str], None]) -> bool:
    """Initialise the missing submodules, and return whether there were any.

    `run` takes a command, its folder and the remedy for its failure.
    """
    # The sessions of `nox --parallel` share one checkout.
    with fetcher.store.mutex(f"submodules/{digest_of(str(top))[:16]}"):
        missing = [(owner, path) for owner, path in _empty_submodules(top) if git.ask(owner, "ls-files", "--", path)]
        if missing and fetcher.offline:
            raise Missing(
                [f"the submodule {path} (a mirror cannot hold it: initialise it first)" for _, path in missing]
            )
        for owner, path in missing:
            # Without --force, git leaves a clone empty that was cut short before its checkout.
            command = ["git", "submodule", "update", "--init", "--force", "--recursive", "--", path]
            run(command, owner, f"Check the address of the submodule {path}, and your git credentials.")
    return bool(missing)


def _empty_submodules(top: Path) -> Iterator[tuple[Path, str]]:
    if not (top / ".gitmodules").is_file():
        return
    text = (top / ".gitmodules").read_text(encoding="utf-8-sig", errors="surrogateescape")
    for path in re.findall(r'(?m)^\s*path\s*=\s*"?(.+?)"?\s*$', text):
        if not (top / path).is_dir() or all(each.name == ".git" for each in (top / path).iterdir()):
            yield top, path
        elif (top / path).resolve().is_relative_to(top) and (top / path).resolve() != top:
            yield from _empty_submodules(top / path)
