"""Tell where the inputs of a step that ran elsewhere would be for this checkout."""

import functools
import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path

from shipway.engine.observing.inputs import FOREIGN_NAMES, GIT_STATE, LISTING
from shipway.engine.roots import SURROUNDING, Replacer, Roots, spellings
from shipway.system.files import STATE_FOLDER
from shipway.system.hashes import MISSING

_SYSTEM_FOLDERS = re.compile(r"/(usr|s?bin|lib\w*|etc|opt|var|run|nix|snap|Applications|Library|System)")
_TOOLS = ("cache", "code of Shipway", "environment of Shipway")


class Relocation:
    def __init__(self, places: Mapping[str, str], roots: Roots, environment: Mapping[str, str]) -> None:
        """`places` says where the roots were."""
        old = {name: Path(path) for name, path in places.items() if name in roots.places}
        self._old, self._new, self._environment = old, roots.places, dict(environment)
        self.text = Replacer(
            {
                was: now
                for name, path in reversed(old.items())
                for was, now in zip(spellings(path), spellings(roots.places[name]), strict=True)
            }
        )
        """Rewrites the paths in a text."""
        self._own = tuple(f"{path}{os.sep}" for name, path in old.items() if name not in SURROUNDING)
        self._above = {str(parent) for path in old.values() for parent in path.parents}
        self._above |= {str(old["project"] / STATE_FOLDER), str(old["build"])}
        self._parents = [os.path.join(parent, "") for parent in old["project"].parents]  # noqa: PTH118
        self._new_parents = [os.path.join(parent, "") for parent in self._new["project"].parents]  # noqa: PTH118
        self._names = functools.cache(self._names_here)
        self._is_absolute = functools.cache(self._is_named_in_full)

    def inputs(self, inputs: Mapping[str, str]) -> dict[str, str] | None:
        """The states that the inputs must have here. None if they cannot all hold."""
        moved: dict[str, str] = {}
        for name, was in inputs.items():
            state = self.text(was) if os.sep in was else was
            for new in self._names(name, was == MISSING and self._is_upward_search(name, inputs)):
                if moved.setdefault(new, state) != state:
                    return None
        return moved

    def _is_upward_search(self, name: str, inputs: Mapping[str, str]) -> bool:
        """Whether a path at the top was also looked for beside the project, as many tools do for their settings."""
        kind, path = name[0], name[1:]
        return bool(self._parents) and kind + self._parents[0] + path.removeprefix(self._parents[-1]) in inputs

    def _names_here(self, name: str, is_upward: bool) -> list[str]:
        return [name[0] + path for path in self._paths(name[0], name[1:], is_upward)]

    def _paths(self, kind: str, path: str, is_upward: bool) -> list[str]:
        same = self.text.at_start(path)
        # Tools look at each folder on the way to a root.
        if path in self._above and kind.lower() not in (LISTING, FOREIGN_NAMES, GIT_STATE):
            return []
        if f"{path}{os.sep}".startswith(self._own):
            return [same]
        parent = next((each for each in self._parents if f"{path}{os.sep}".startswith(each)), None)
        if parent is None or self._old["project"] == self._new["project"]:
            return [same]
        rest = path[len(parent) :]
        if rest and self._is_absolute(parent + rest.partition(os.sep)[0]):
            return [same]
        # Nothing shows whether the step named this file in full, or by its way from the project. So both have to fit.
        parents = self._new_parents
        if is_upward:
            return [same, *(each + rest for each in parents)]
        return [same, os.path.normpath(parents[min(self._parents.index(parent), len(parents) - 1)] + rest)]

    def _is_named_in_full(self, top: str) -> bool:
        """Whether a folder near the project is the system's, a tool's, or one that a variable or a root leads into."""
        is_a_tools = Path(top).name.startswith(".") and Path(top).parent == self._old.get("home folder")
        named = [
            sys.base_prefix,
            *self._environment.values(),
            *(str(path) for name, path in self._new.items() if name in _TOOLS),
        ]
        leads_there = re.compile(rf"(^|[{os.pathsep} =]){re.escape(self.text.at_start(top))}(?![\w.-])")
        return is_a_tools or bool(_SYSTEM_FOLDERS.fullmatch(top)) or any(map(leads_there.search, named))
