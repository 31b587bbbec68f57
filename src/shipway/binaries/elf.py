"""Read an ELF file."""

from collections.abc import Iterator
from pathlib import Path

from shipway.binaries import fatbin
from shipway.binaries.binary import Binary, architecture_named
from shipway.binaries.elf_tables import LOAD, Damaged, Tables

_LINKER_SYMBOLS = frozenset(
    (
        "_init",
        "_fini",
        "_edata",
        "_end",
        "_etext",
        "__end__",
        "__bss_start",
        "__bss_start__",
        "__bss_end__",
        "_bss_end__",
    )
)
# memcpy and the like are left out, because compilers emit unchecked calls to them even in fortified code.
_FORTIFIABLE = frozenset(
    (
        *("strcpy", "stpcpy", "strncpy", "strcat", "strncat", "wcscpy", "wcscat", "gets", "fgets", "getwd"),
        *("printf", "fprintf", "sprintf", "snprintf", "vprintf", "vfprintf", "vsprintf", "vsnprintf", "syslog"),
    )
)
_MACHINES = {
    3: "i386",
    8: "mips",
    20: "ppc",
    21: "ppc64",
    22: "s390",
    40: "arm",
    62: "x86_64",
    183: "aarch64",
    243: "riscv",
}
_SHARED = 3
_INTERPRETER, _STACK, _RELRO = 3, 0x6474E551, 0x6474E552
_NEEDED, _SONAME, _RPATH, _BINDS_NOW, _RUNPATH, _FLAGS, _FLAGS_1 = 1, 14, 15, 24, 29, 30, 0x6FFFFFFB
_BIND_NOW, _NOW, _PIE, _EXECUTABLE = 0x8, 0x1, 0x8000000, 0x1


def read(path: Path) -> Binary | None:
    try:
        with path.open("rb") as file:
            return _describe(path, Tables(file))
    except Damaged:
        return None


def _describe(path: Path, file: Tables) -> Binary:
    def texts(wanted: int) -> list[str]:
        return [file.text(value) for tag, value in file.entries if tag == wanted]

    rpath, runpath, name = texts(_RPATH), texts(_RUNPATH), next(iter(texts(_SONAME)), None)
    has_interpreter = any(each.kind == _INTERPRETER for each in file.segments)
    is_program = bool(file.tags.get(_FLAGS_1, 0) & _PIE) or (has_interpreter and name is None)
    imports, exports = set(), set()
    for symbol in file.symbols():
        if not symbol.is_defined:
            imports.add(symbol.name)
        elif not symbol.is_local:
            exports.add(symbol.name)
    return Binary(
        format="ELF",
        architectures=(architecture_named(_MACHINES.get(file.machine, f"machine {file.machine}")),),
        is_library=file.kind == _SHARED and not is_program,
        name=name,
        needed=tuple(texts(_NEEDED)),
        # The loader ignores DT_RPATH where there is a DT_RUNPATH.
        search_paths=tuple(folder for paths in runpath or rpath if paths for folder in paths.split(":")),
        passes_on_paths=bool(rpath) and not runpath,
        symbol_versions=file.needed_versions(),
        exports=tuple(sorted(exports - file.defined_versions() - _LINKER_SYMBOLS)),
        page_size=min((each.alignment for each in file.segments if each.kind == LOAD), default=0),
        calls_dlopen="dlopen" in imports,
        unprotected=frozenset(_unprotected(file, imports)),
        has_symbols=any(each.name.startswith((".symtab", ".debug_", ".zdebug_")) for each in file.sections),
        gpu_code=fatbin.gpu_code(path, [(s.offset, s.size) for s in file.sections if s.name in fatbin.SECTIONS]),
    )


def _unprotected(file: Tables, imports: set[str]) -> Iterator[str]:
    flags = {each.kind: each.flags for each in file.segments}
    if flags.get(_STACK, _EXECUTABLE) & _EXECUTABLE:
        yield "nx"
    if file.kind != _SHARED:
        yield "aslr"
    is_static = _NEEDED not in file.tags and not imports - {""}
    binds_now = file.tags.get(_FLAGS, 0) & _BIND_NOW or file.tags.get(_FLAGS_1, 0) & _NOW or _BINDS_NOW in file.tags
    if not ((binds_now or is_static) and _RELRO in flags):
        yield "relro"
    # The stack protector and fortification can be detected only from a file's imports.
    if not is_static and not imports & {"__stack_chk_fail", "__stack_chk_guard"}:
        yield "stack-protector"
    if imports & _FORTIFIABLE and not any(name.startswith("__") and name.endswith("_chk") for name in imports):
        yield "fortify"
