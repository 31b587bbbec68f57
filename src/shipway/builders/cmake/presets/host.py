"""What presets can learn of the machine that reads them: its generators, paths and environment."""

import os
import re
from collections.abc import Mapping

_EVERYWHERE = ("Unix Makefiles", "Ninja", "Ninja Multi-Config", "FASTBuild", "Watcom WMake")
_ONLY_ON = {
    "Linux": ("Green Hills MULTI",),
    "Darwin": ("Xcode",),
    "Windows": (
        *(f"Visual Studio {release}" for release in ("15 2017", "16 2019", "17 2022", "18 2026")),
        *(f"{tool} Makefiles" for tool in ("Borland", "MSYS", "MinGW", "NMake")),
        "NMake Makefiles JOM",
        "Green Hills MULTI",
    ),
}
_UNDER_ANY_IDE = ("Unix Makefiles", "Ninja", "MinGW Makefiles", "NMake Makefiles")
_IDE_PROJECTS = {
    "CodeBlocks": (*_UNDER_ANY_IDE, "NMake Makefiles JOM"),
    "CodeLite": _UNDER_ANY_IDE,
    "Eclipse CDT4": _UNDER_ANY_IDE,
    "Kate": (*_UNDER_ANY_IDE, "Ninja Multi-Config"),
    "Sublime Text 2": _UNDER_ANY_IDE,
}
_ROOT = re.compile(r"//?|")
_WINDOWS_ROOT = re.compile(r"//|\\\\|[/\\]|.:[/\\]?|")


class Host:
    """The machine to plan for, which need not be this one."""

    def __init__(self, system: str, environment: Mapping[str, str]) -> None:
        self.system = system
        self.is_windows = system == "Windows"
        self.path_list_separator = ";" if self.is_windows else ":"
        plain = {*_EVERYWHERE, *_ONLY_ON.get(system, ())}
        with_ide = {f"{ide} - {tool}" for ide, tools in _IDE_PROJECTS.items() for tool in tools if tool in plain}
        self.generators = frozenset(plain | with_ide)
        self._environment = {k.upper(): v for k, v in environment.items()} if self.is_windows else environment

    def variable(self, name: str) -> str | None:
        return self._environment.get(name.upper() if self.is_windows else name)

    def is_absolute(self, path: str) -> bool:
        # This machine's own paths are absolute too, since ${sourceDir} is one whatever the host.
        if self.is_windows or os.name == "nt":
            return path.startswith(("/", "\\")) or path[1:2] == ":"
        return path.startswith("/")

    def folder(self, path: str, base: str) -> str:
        """`path` as CMake spells a folder: absolute, with forward slashes, and without . and .. parts."""
        home = None if self.is_windows else self.variable("HOME")  # CMake for Windows takes ~ as a folder's name.
        if home and path[:2] in ("~", "~/", "~\\"):
            path = home + path[1:]
        path = path if self.is_absolute(path) else f"{base}/{path}"
        root = (_WINDOWS_ROOT if self.is_windows or os.name == "nt" else _ROOT).match(path)
        assert root
        parts: list[str] = []
        for part in path[root.end() :].replace("\\", "/").split("/"):
            if part == "..":
                del parts[-1:]
            elif part not in ("", "."):
                parts.append(part)
        return root[0].replace("\\", "/") + "/".join(parts)
