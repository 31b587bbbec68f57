"""Expand the ${name}, $env{name} and $penv{name} macros in a preset's values and in includes."""

import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from pathlib import Path

from shipway.builders.cmake.presets.host import Host
from shipway.builders.cmake.presets.limits import MAX_ENVIRONMENT_DEPTH, MAX_EXPANDED_LENGTH
from shipway.builders.cmake.presets.mistakes import Mistake, excerpt
from shipway.builders.cmake.presets.shapes import too_new
from shipway.errors import suggest

# A $ that starts no macro also shields the first character that no namespace continues with,
# so that "$${sourceDir}" is plain text.
_DOLLAR = re.compile(
    r"\$(?:(env|penv|vendor|)\{([^}]*)(\}?)|(?:env?|e|penv?|pe?|vendor?|vend?|ve?|).?)",
    re.DOTALL,
)
_SINCE = {"hostSystemName": 3, "fileDir": 4, "pathListSep": 5, "configurePresetName": 13}
_PRESET_SPECIFIC = ("presetName", "generator", "configurePresetName")


class VendorMacro(Exception):
    """A $vendor{} macro, which only an IDE can expand. It makes its preset unusable, but the file stays valid."""


def project_macros(source: Path, host: Host) -> dict[str, str]:
    return {
        "sourceDir": source.as_posix(),
        "sourceParentDir": source.parent.as_posix(),
        "sourceDirName": source.name,
        "hostSystemName": host.system,
        "pathListSep": host.path_list_separator,
        "dollar": "$",
    }


class Scope:
    """The macros of one preset. `version` is that of its own file, even for values that it inherits."""

    def __init__(self, macros: Mapping[str, str], environment: Mapping[str, str | None], version: int, host: Host):
        self._macros = macros
        self._environment = environment
        self._version = version
        self._host = host
        self._expanded: dict[str, str] = {}
        self._in_progress: list[str] = []

    def expand(self, text: str) -> str:
        return _substitute(text, self._value) if "$" in text else text

    def environment(self) -> dict[str, str | None]:
        expanded: dict[str, str | None] = {}
        for name, text in sorted(self._environment.items()):
            try:
                expanded[name] = text if text is None or "$" not in text else self._variable(name, text)
            except Mistake as mistake:
                raise mistake.under("environment", self._in_progress[-1]) from None
        return expanded

    def _value(self, namespace: str, name: str) -> str:
        if namespace == "vendor":
            raise VendorMacro(f"$vendor{{{excerpt(name)}}}")
        if not namespace:
            if name not in self._macros:
                raise Mistake(f"uses ${{{excerpt(name)}}}, which is not a macro", self._remedy(name))
            if self._version < _SINCE.get(name, 1):
                raise too_new(_SINCE[name], self._version, f"uses ${{{name}}}, which needs")
            return self._macros[name]
        if not name:
            raise Mistake(f"uses ${namespace}{{}} without a name", "Put a variable's name between the braces.")
        if namespace == "env" and (text := self._environment.get(name)) is not None:
            return self._variable(name, text)
        return self._host.variable(name) or ""

    def _remedy(self, name: str) -> str:
        if name.isupper():
            return f"Write $env{{{excerpt(name)}}} for an environment variable; presets cannot read CMake's variables."
        return suggest(name, self._macros)

    def _variable(self, name: str, text: str) -> str:
        if name not in self._expanded:
            if name in self._in_progress:
                cycle = " -> ".join([*self._in_progress[self._in_progress.index(name) :], name])
                remedy = f"Write $penv{{{name}}} for the value in the parent environment."
                raise Mistake(f"depends on itself ({cycle})", remedy)
            if len(self._in_progress) >= MAX_ENVIRONMENT_DEPTH:
                raise Mistake(f"is in a chain of more than {MAX_ENVIRONMENT_DEPTH} $env{{}} macros", "Shorten it.")
            self._in_progress.append(name)
            self._expanded[name] = self.expand(text)
            self._in_progress.pop()
        return self._expanded[name]


def expand_include(text: str, macros: Mapping[str, str], version: int, host: Host) -> str:
    if version < 7:
        return text
    scope = Scope(macros, {}, version, host)

    def value(namespace: str, name: str) -> str:
        macro = f"${namespace}{{{excerpt(name)}}}"
        if namespace == "env":
            raise Mistake(f"uses {macro}, which an include cannot", f"Write $penv{{{excerpt(name)}}}.")
        if namespace == "vendor" or (not namespace and name in _PRESET_SPECIFIC):
            raise Mistake(f"uses {macro}, which only has a value inside a preset", "Write the path without it.")
        if not namespace and name in macros and version < 9:
            raise too_new(9, version, f"uses {macro}, which in an include needs")
        return scope.expand(f"${namespace}{{{name}}}")

    return _substitute(text, value)


def pin_file_dir(text: str, folder: str) -> str:
    """Expand ${fileDir} ahead of inheritance, as CMake does from version 12, though only when it is the sole macro."""
    if "${fileDir}" not in text:
        return text
    macros, rest = _split_macros(text)
    if rest is None or any((namespace, name) != ("", "fileDir") for _, namespace, name in macros):
        return text
    return _substitute(text, lambda namespace, name: folder)


def _substitute(text: str, value: Callable[[str, str], str]) -> str:
    macros, rest = _split_macros(text)
    expanded = ""
    for before, namespace, name in macros:
        expanded += before + value(namespace, name)
        if len(expanded) > MAX_EXPANDED_LENGTH:
            raise Mistake(f"expands to more than {MAX_EXPANDED_LENGTH} characters", "Repeat fewer macros in it.")
    if rest is None:
        raise Mistake(f'has a macro that is never closed, in "{excerpt(text)}"', "Add the }.")
    return expanded + rest


@lru_cache(maxsize=1024)
def _split_macros(text: str) -> tuple[tuple[tuple[str, str, str], ...], str | None]:
    """Each macro as (text before, namespace, name), then the remaining text, or None for an unclosed macro."""
    macros: list[tuple[str, str, str]] = []
    done = 0
    for match in _DOLLAR.finditer(text):
        namespace, name, closed = match.groups()
        if closed:
            macros.append((text[done : match.start()], namespace, name))
            done = match.end()
        elif namespace is not None:
            return tuple(macros), None
    return tuple(macros), text[done:]
