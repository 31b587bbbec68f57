"""Learn how a binding's own build compiled, from what it left in the scratch folder and in the log."""

import json
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

import msgspec

from shipway.builders.cmake.compilation import code_options, tools_of
from shipway.builders.cmake.fetch_content.serving import fetched_sources
from shipway.engine.job import Job
from shipway.formats.compiled import ANY_BINARY, Compiled
from shipway.formats.inventory import Tool
from shipway.project.target_spec import TargetSpec
from shipway.system.files import walk

_COMPILING = re.compile(r"(?m)^\s*(\S*(?:cc|\+\+|clang)\S*) .* -c (\S+) -o .*$")


def binding_build(
    job: Job, spec: TargetSpec, scratch: Path, core: Sequence[Compiled]
) -> tuple[list[Compiled], list[Tool]]:
    """Describe what the binding compiled, and the core's static libraries that it linked. Also name its tools."""
    files = [
        Path(path)
        for path in walk(scratch, skip=[".git"])
        if path.endswith(("compile_commands.json", "link.txt", "build.ninja"))
    ]
    log = job.log_path.read_text(encoding="utf-8", errors="replace") if job.log_path.is_file() else ""
    commands, tools = [], []
    for path in (path for path in files if path.suffix == ".json" and (path.parent / "CMakeCache.txt").is_file()):
        entries = json.loads(path.read_bytes().decode(errors="surrogateescape"))
        commands += [each.get("command", "") for each in entries if re.search(r"\.(c|cc|cpp|cxx)$", each["file"])]
        tools += tools_of(path.parent, job)
    # setuptools prints its commands. Those on temporary files only try out a flag.
    printed = [match for match in _COMPILING.finditer(log) if Path(match[2]).parent != Path(tempfile.gettempdir())]
    if printed and not commands:
        commands = [match[0] for match in printed]
        tools += filter(None, [_compiler(job, printed[0][1], scratch)])
    if not commands:
        return [], tools
    text = "\n".join(commands).replace("\\ ", " ")
    fetched = tuple(name for name, folder in fetched_sources(spec, job.step.file_name).items() if folder in text)
    flags = tuple(dict.fromkeys(map(code_options, commands)))
    folders = tuple(sorted(set(re.findall(r"site-packages[/\\]+([\w.-]+)", text))))
    own = Compiled(file=ANY_BINARY, flags=flags, fetched=fetched, python_folders=folders)
    links = log + "".join(path.read_text(errors="replace") for path in files if path.suffix != ".json")

    def is_linked(library: Compiled) -> bool:
        name = re.escape(library.file.removeprefix("lib").rpartition(".")[0])
        has_shared = any(each.file.startswith(library.file.removesuffix("a") + "so") for each in core)
        by_name = not has_shared and re.search(rf"\s-l{name}\s", links)
        return bool(by_name or re.search(rf"install[/\\]\S*{re.escape(library.file)}", links))

    static = (each for each in core if each.file.endswith((".a", ".lib")) and is_linked(each))
    return [own, *(msgspec.structs.replace(each, file=ANY_BINARY) for each in static)], tools


def _compiler(job: Job, program: str, folder: Path) -> Tool | None:
    if not job.executor.find_program(program, job.environment, folder):
        return None
    said = job.ask(program, "--version", cwd=folder).output
    version = re.search(r"\d+\.\d+\.\d+", said)
    return Tool("clang" if "clang" in said else "gcc", version[0] if version else "")
