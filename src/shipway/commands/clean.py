"""`clean`: remove what Shipway and its builds made, or prune the cache."""

from shipway.builders.cmake.staleness.ledger import clean_build
from shipway.deps.prune import prune
from shipway.deps.steps import made_links
from shipway.deps.store import Store
from shipway.engine.leftovers import remove_all_leftovers
from shipway.engine.results.backends import Folder
from shipway.errors import UsageError
from shipway.output.display import choose_display, say
from shipway.plan.options import Options
from shipway.plan.planner import Plan
from shipway.plan.results import local_folder, size_limit
from shipway.plan.workspace import open_workspace
from shipway.run.targets import owning
from shipway.system import git
from shipway.system.files import remove, walk
from shipway.system.hashes import FOLDER
from shipway.system.removal import remove_made
from shipway.system.text import listed, size_text
from shipway.system.tools import cache_folder

_IDLE_DAYS = 30


def clean(task: str, options: Options) -> bool:
    if options.cache:
        _clean_cache(options)
        return True
    if options.days is not None:
        raise UsageError("--days is for the cache. Add --cache.")
    refusals = []
    with open_workspace(options) as workspace:
        for plan in map(workspace.plan, workspace.targets.choose(options.target or list(workspace.targets.all))):
            try:
                _clean_target(plan, options.dry_run)
            except UsageError as error:  # The other targets are still cleaned.
                refusals.append(str(error))
    if refusals:
        raise UsageError("\n".join(refusals))
    return True


def _clean_cache(options: Options) -> None:
    store = Store(cache_folder())
    days = _IDLE_DAYS if options.days is None else options.days
    entries = sorted(prune(store, days, options.dry_run), key=lambda entry: -entry.size)
    gone = "would be removed" if options.dry_run else "removed"
    for entry in entries:
        fate = gone if entry.removed else "in use" if entry.in_use else "kept"
        say(f"{size_text(entry.size):>9}  {entry.name}  last used {entry.idle_days:.0f} days ago, {fate}")
    freed, kept = (sum(entry.size for entry in entries if entry.removed == removed) for removed in (True, False))
    old, recent = Folder(local_folder(store)).prune(size_limit(), days, dry_run=options.dry_run)
    if old or recent:
        say(f"{size_text(old + recent):>9}  results  {size_text(old)} {gone}")
    freed, kept = freed + old, kept + recent
    say(f"{store.root}: {size_text(freed)} {gone}, {size_text(kept)} kept. --days N sets the age; it is {days}.")


def _clean_target(plan: Plan, dry_run: bool) -> None:
    spec, core = plan.spec, plan.cmake
    named = core.configure_preset.binary_dir if core and core.configure_preset else None
    if core and named and any(path.is_relative_to(named.resolve()) for path in (spec.root, core.presets_folder)):
        raise UsageError(
            f"The binaryDir of {spec.target} is {named}, which holds the sources. "
            f"Give its preset another, or remove {spec.folder}, which has all that Shipway built."
        )
    build = core.build if core and not core.build.is_relative_to(spec.folder) else None
    if build and (tracked := git.tracked_files(build)):
        raise UsageError(f"{build} holds files that git tracks ({listed(tracked)}). Give its preset another binaryDir.")
    if not spec.folder.exists():
        return
    if dry_run:
        say(f"{spec.target}: would remove {spec.folder}" + (f", and what was built in {build}" if build else ""))
        return
    with owning(plan, choose_display(spec.root, verbose=False)):
        links = made_links(spec.folder)
        remove_made(links, made_folders=[path for path in links if links[path] == FOLDER], prune=True)
        remove_all_leftovers(spec.folder)
        if core and build:
            clean_build(core)
        remove(spec.folder)
    left = list(walk(build, skip=list(map(str, plan.build_folders)))) if build else []
    say(f"{spec.target}: cleaned" + (f"; left in place, since no build made them: {listed(left)}" if left else ""))
