"""Take the symbols out of a binary, and keep them for debugging."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from shipway.binaries import signature
from shipway.binaries.editing import private_copy
from shipway.binaries.reading import read_binary
from shipway.errors import ShipwayError
from shipway.system import process
from shipway.system.files import remove


def strip(path: Path, symbols: Path | None, *, tools: Mapping[str, str], environment: Mapping[str, str]) -> bool:
    """Strip in place, and return whether `symbols` was written: not where there was nothing to remove.

    `tools` are CMake cache variables. Strip before bundling, since strip can spoil a file that patchelf has edited.
    """
    binary = read_binary(path)
    if binary is None or not binary.has_symbols:
        return False
    if symbols:
        symbols = symbols.absolute()
        symbols.parent.mkdir(parents=True, exist_ok=True)
        remove(symbols)
    with private_copy(path.resolve()) as copy:
        toolbox = _Toolbox(copy, binary.describe(), tools, environment)
        if binary.format == "Mach-O":
            _strip_mach_o(toolbox, symbols)
        else:
            # Without this, binutils stamps a PE file with the present time.
            same_dates = ["--preserve-dates"] if binary.format == "PE" else []
            if symbols:
                toolbox.run("objcopy", [*same_dates, "--only-keep-debug", copy, symbols])
            toolbox.run("strip", [*same_dates, "--strip-all" if binary.format == "PE" else "--strip-unneeded", copy])
            if symbols:
                toolbox.run("objcopy", [*same_dates, f"--add-gnu-debuglink={symbols}", copy])
    if symbols:
        symbols.chmod(0o644)
    return symbols is not None


@dataclass(frozen=True)
class _Toolbox:
    file: Path
    kind: str
    tools: Mapping[str, str]
    environment: Mapping[str, str]

    def run(self, tool: str, arguments: Sequence[str | Path]) -> None:
        if problem := self.attempt(tool, arguments):
            raise ShipwayError(
                f"{self.file.name} ({self.kind}) could not be stripped: {problem}. "
                f"Set CMAKE_{tool.upper()} to the toolchain's {tool}, or install llvm-{tool}."
            )

    def attempt(self, tool: str, arguments: Sequence[str | Path]) -> str | None:
        """Returns what went wrong. In a cross build CMake may have found the host's tool, so LLVM's is tried too."""
        problem = None
        for name in filter(None, (self.tools.get(f"CMAKE_{tool.upper()}"), tool, f"llvm-{tool}")):
            if program := process.find_program(name, self.environment, self.file.parent):
                command = [program, *map(str, arguments)]
                result = process.capture(command, cwd=self.file.parent, environment=self.environment)
                # binutils' strip can decline a foreign file and still exit with 0.
                if result.code == 0 and "Unable to recognise" not in result.errors:
                    return None
                said = result.errors.strip().rpartition("\n")[2].rpartition(": ")[2]
                problem = problem or f"{program} failed ({said or result.code})"
        return problem or f"no {tool} was found"


def _strip_mach_o(toolbox: _Toolbox, symbols: Path | None) -> None:
    # The debug information is in the object files, and dsymutil gathers it. Without it, the names at least are kept.
    if symbols and toolbox.attempt("dsymutil", ["--flat", "--num-threads", "1", toolbox.file, "-o", symbols]):
        shutil.copyfile(toolbox.file, symbols)
    toolbox.run("strip", ["-S", "-x", toolbox.file])
    signature.sign(toolbox.file)
