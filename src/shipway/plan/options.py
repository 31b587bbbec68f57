"""The options of a task, whether they came through nox, invoke or the `shipway` command."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from shipway.builders.cmake.toolchain import compiler_settings
from shipway.system.hashes import digest_of


@dataclass(frozen=True, kw_only=True)
class Options:
    arguments: Sequence[str] = ()
    """The whole command line."""
    target: Sequence[str] = ()
    only: Sequence[str] = ()
    filter: str | None = None
    command: Sequence[str] = ()
    force: bool = False
    strict: bool = False
    offline: bool = False
    dry_run: bool = False
    jobs: int | None = None
    verbose: bool = False
    define: Sequence[str] = ()
    set: Sequence[str] = ()
    host: str | None = None
    json: bool = False
    graph: bool = False
    why: bool = False
    update: Sequence[str] = ()
    mirror: str | None = None
    url_list: Sequence[str] = ()
    cache: bool = False
    days: int | None = None
    file: str = ""
    install_from: str | None = None
    version: str | None = None
    publish: bool = False
    from_: str | None = None
    allow_partial: bool = False
    allow_break: bool = False
    previous: str | None = None
    allow_untested: Sequence[str] = ()
    overwrite: bool = False
    bundle: str | None = None
    provider: str | None = None
    check: bool = False
    matrix: str | None = None
    since: str | None = None

    @property
    def digest(self) -> str:
        """A hash of --set, --define and variables such as CFLAGS, or "" if none of them changes the build."""
        chosen = [list(self.set), list(self.define), compiler_settings(os.environ)]
        return digest_of(*chosen)[:16] if any(chosen) else ""
