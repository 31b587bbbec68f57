"""Choose the stores for results, from the settings and the environment."""

import os
import re
from pathlib import Path

from shipway.deps.store import Store
from shipway.engine.results.backends import TOKEN, Folder, Server
from shipway.engine.results.store import ResultStore, Tier
from shipway.errors import UsageError
from shipway.output.ci_services import is_pull_request
from shipway.project.checks import bytes_in
from shipway.project.schema import InvalidSetting
from shipway.settings import Project

_SHARED, _LOCAL, _SIZE, _READ_ONLY = (f"SHIPWAY_RESULTS{ending}" for ending in ("", "_CACHE", "_SIZE", "_READ_ONLY"))
_ADDRESS = re.compile(r"https?://[^/\s?#]+(/[^?#]*)?|s3://[\w.-]+(/[^?#]*)?([?&](endpoint|region)=[^&#\s]+)*")


def local_folder(store: Store) -> Path:
    chosen = os.environ.get(_LOCAL)
    return Path(chosen).expanduser().resolve() if chosen else store.writable / "results"


def size_limit() -> int:
    try:
        return bytes_in(os.environ.get(_SIZE, "").strip() or "5 GB")
    except InvalidSetting as error:
        raise UsageError(f"{_SIZE} {error.problem}") from None


def result_store(project: Project, store: Store, *, offline: bool) -> ResultStore | None:
    """None if results are turned off."""
    chosen = os.environ.get(_SHARED, "").strip()
    source, where = (_SHARED, chosen) if chosen else (project.key("results"), (project.settings.results or "").strip())
    if where == "none":
        return None
    # What a pull request makes must never reach another run, not even on the same machine.
    is_trusted = not is_pull_request(os.environ)
    writes = is_trusted and os.environ.get(_READ_ONLY, "").strip().lower() in ("", "0", "false", "no", "off")
    title = "The results in " + re.sub("://.*@", "://", where)
    shared = None
    if _ADDRESS.fullmatch(where):
        login = "the AWS_ variables" if where.startswith("s3:") else TOKEN
        remedy = f"Check {source} and {login}."
        shared = None if offline else Tier(title, Server(where), writes, remedy)
    elif re.match(r"\w\w+:/", where):
        raise UsageError(
            f"{source} is no place for results. Give a folder, s3://BUCKET/PREFIX, an http(s) address, or none."
        )
    elif where:
        folder = ((Path.cwd() if chosen else project.root) / Path(where).expanduser()).resolve()
        shared = Tier(f"The results in {folder}", Folder(folder), writes, f"Check {source}.")
    return ResultStore(local_folder(store), size_limit(), shared, is_writable=is_trusted)
