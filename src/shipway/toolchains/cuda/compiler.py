"""Find the nvcc that CMake will use, and ask it what it accepts."""

import contextlib
import os
import re
import shlex
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from shipway.binaries.fatbin import code_named, in_order
from shipway.builders.cmake.core import CMakeBuild
from shipway.engine.executor import HOST, Executor
from shipway.system import process

_KEYWORDS = ("all", "all-major", "native", "off", "false", "no", "0")
_ALLOWS_ANY = re.compile(r"-?-allow-unsupported-compiler|-D__NV_NO_HOST_COMPILER_CHECK(=1)?")
_HOST_OPTIONS = ("-ccbin", "--compiler-bindir")
# The words after #error, as GCC, Clang and MSVC each print them.
_REFUSAL = re.compile(r"host_config\.h.*?error.*?\s-{2,3} (.*?)(?: The nvcc flag.*)?$", re.MULTILINE)


class CannotCheck(Exception):
    """A check cannot be made on this machine. That is no failure, since CMake may still succeed."""


@dataclass(frozen=True)
class Nvcc:
    path: Path
    release: str

    @property
    def major(self) -> int:
        return int(self.release.partition(".")[0])


@dataclass
class Compilers:
    """The CUDA compiler and the host compiler of one build."""

    core: CMakeBuild
    variables: Mapping[str, str]
    environment: Mapping[str, str]
    executor: Executor = HOST
    reads: set[str] = field(default_factory=set)
    """The files on which the checks depend, including those that were looked for and not found."""

    def nvcc(self) -> Nvcc:
        spec = self.core.spec
        if spec.platform.os != spec.host.os:
            raise CannotCheck(f"no nvcc builds for {spec.platform} on {spec.host}")
        self._give_up_if_toolchain_file_sets("CMAKE_CUDA_COMPILER")
        names = self._nvcc_names()
        path = next(filter(None, map(self._find, names)), None)
        if path is None:
            raise CannotCheck(f"{names[0]} was not found")
        found = re.search(r"release (\d+\.\d+)", self._ask(path, "--version").output)
        if not found:
            raise CannotCheck(f"{path} does not answer as nvcc does")
        self.reads.add(str(Path(path).resolve().parents[1] / "include/crt/host_config.h"))
        return Nvcc(Path(path), found[1])

    def _nvcc_names(self) -> list[str]:
        preset = self.core.configure_preset
        if self._is_visual_studio:
            toolset = self.variables.get("CMAKE_GENERATOR_TOOLSET") or (preset and preset.toolset) or ""
            if chosen := re.search(r"(?:^|,)cuda=([^,]+)", toolset):
                root = self.environment.get(f"CUDA_PATH_V{chosen[1].replace('.', '_')}", chosen[1])
                return [f"{root}/bin/nvcc", f"{root}/nvcc/bin/nvcc"]
        elif named := self.variables.get("CMAKE_CUDA_COMPILER"):
            return [named.partition(";")[0]]
        elif command := self.environment.get("CUDACXX"):
            return [command.partition(" -")[0]]
        usual = [f"{home}/bin/nvcc"] if (home := self.environment.get("CUDA_PATH")) else []
        return [*usual, "nvcc"] if self._is_visual_studio else ["nvcc", *usual]

    def host_mismatches(self, nvcc: Nvcc) -> Iterator[str]:
        """Report a host compiler that nvcc refuses. nvcc preprocesses an empty file, so its host_config.h decides."""
        if self._is_visual_studio:
            raise CannotCheck("Visual Studio picks the host compiler")
        self._give_up_if_toolchain_file_sets("CMAKE_CUDA_HOST_COMPILER")
        flags = list(self._host_flags())
        named = self.environment.get("CUDAHOSTCXX") or self.variables.get("CMAKE_CUDA_HOST_COMPILER")
        host = self._find(named or ("cl" if os.name == "nt" else "gcc"))
        if named and not host:
            yield f"the CUDA host compiler {named} was not found. Correct CMAKE_CUDA_HOST_COMPILER or CUDAHOSTCXX."
            return
        if named:
            flags.append(f"-ccbin={host}")
        with tempfile.TemporaryDirectory(prefix="cuda-", dir=self.core.spec.folder) as folder:
            source = Path(folder, "empty.cu")
            source.touch()
            answer = self._ask(str(nvcc.path), *flags, "-E", str(source), "-o", str(source.with_suffix(".ii")))
        if not answer.code:
            return
        output = (answer.errors + answer.output).replace("\r", "")
        if not (refusal := _REFUSAL.search(output)):
            lines = [line.strip() for line in output.splitlines() if line.strip()] or [f"exit code {answer.code}"]
            reason = next((line for line in lines if "error" in line), lines[0]).rstrip(".")
            raise CannotCheck(f"nvcc could not try its host compiler ({reason})")
        which = f"the host compiler {host}" if named else "its host compiler"
        yield (
            f'nvcc {nvcc.release} refuses {which}: "{refusal[1].strip()}" Set CMAKE_CUDA_HOST_COMPILER to one that it '
            "supports, or add -allow-unsupported-compiler to CMAKE_CUDA_FLAGS."
        )

    def _host_flags(self) -> Iterator[str]:
        """The flags that choose or allow a host compiler. The other flags may need files that are yet to be made."""
        initial = f"{self.environment.get('CUDAFLAGS', '')} {self.variables.get('CMAKE_CUDA_FLAGS_INIT', '')}"
        compiler = self.variables.get("CMAKE_CUDA_COMPILER") or self.environment.get("CUDACXX", "")
        text = f"{compiler.replace(';', ' ')} {self.variables.get('CMAKE_CUDA_FLAGS', initial)}"
        try:
            words = shlex.split(text.replace("\\", "/"))
        except ValueError:
            words = text.split()
        for before, word in zip(["", *words], words, strict=False):
            if before in _HOST_OPTIONS or word.partition("=")[0] in _HOST_OPTIONS or _ALLOWS_ANY.fullmatch(word):
                yield word

    def architecture_mismatches(self, nvcc: Nvcc, architectures: Sequence[str]) -> Iterator[str]:
        if len(architectures) == 1 and architectures[0].lower() in _KEYWORDS:
            return
        offered = re.findall(r"compute_(\d+)", self._ask(str(nvcc.path), "--list-gpu-arch").output)
        if not offered:
            raise CannotCheck(f"nvcc {nvcc.release} does not list its architectures")
        known = [code.removeprefix("sm_") for code in in_order(f"sm_{number}" for number in offered)]
        for each in architectures:
            if not each[0].isdigit() or not (code := code_named(each)):
                yield f'CMAKE_CUDA_ARCHITECTURES has "{each}", which is no architecture. Write it like 75;90-real.'
            elif (number := re.sub(r"\D", "", code)) not in known:
                other = "an older" if int(number) < int(known[0]) else "another"
                yield (
                    f"nvcc {nvcc.release} cannot compile for the architecture {each}, only for {', '.join(known)}. "
                    f"Take it out of CMAKE_CUDA_ARCHITECTURES, or use {other} toolkit."
                )

    @property
    def _is_visual_studio(self) -> bool:
        return self.core.generator.startswith("Visual Studio")

    def _give_up_if_toolchain_file_sets(self, variable: str) -> None:
        name = self.variables.get("CMAKE_TOOLCHAIN_FILE") or self.environment.get("CMAKE_TOOLCHAIN_FILE")
        if not name:
            return
        path = self.core.source / name
        self.reads.add(str(path))
        with contextlib.suppress(OSError):
            if re.search(rf"(?i)set\s*\(\s*{variable}\s", path.read_text(encoding="utf-8", errors="replace")):
                raise CannotCheck(f"{path.name} sets {variable}")

    def _find(self, name: str) -> str | None:
        root, suffix = self.core.spec.root, ".exe" if os.name == "nt" and not name.endswith(".exe") else ""
        folders = [str(root)] if Path(name).name != name else self.environment.get("PATH", "").split(os.pathsep)
        self.reads.update(str(Path(folder, name + suffix)) for folder in folders if folder)
        return self.executor.find_program(name + suffix, self.environment, root)

    def _ask(self, *arguments: str) -> process.Captured:
        return self.executor.capture(arguments, cwd=self.core.spec.root, environment=self.environment)
