"""`doctor`: for each target, what this machine can build and test, what it lacks, and how to get that."""

import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from shipway.containers.engines import BUILDERS, find_engine
from shipway.deps.sizes import estimate
from shipway.engine.executor import HOST
from shipway.engine.job import CannotRun
from shipway.errors import ShipwayError
from shipway.output.display import say
from shipway.plan.options import Options
from shipway.plan.planner import Plan
from shipway.plan.readiness import obstacle
from shipway.plan.workspace import Workspace, open_workspace
from shipway.project.platforms import Platform
from shipway.runners.emulators import runner_for
from shipway.runners.gpu import find_gpu
from shipway.system.text import listed, size_text

# By program: Debian's packages, Homebrew's, and winget's.
_PACKAGES: dict[str, tuple[str | None, str | None, str | None]] = {
    "git": ("git", "git", "Git.Git"),
    "c++": ("g++", None, None),
    "wine": ("wine wine64", None, None),
    "qemu": ("qemu-user", None, None),
    "adb": ("adb", "android-platform-tools", "Google.PlatformTools"),
    "javac": ("default-jdk-headless", "openjdk", "Microsoft.OpenJDK.21"),
    "dotnet": (None, "dotnet-sdk", "Microsoft.DotNet.SDK.10"),
    "engine": ("podman", "podman", "RedHat.Podman"),
}
_AS_A_DEP = {"javac": '["openjdk 21.*", "gradle"]', "dotnet": '"dotnet-sdk 10.*"'}


@dataclass(frozen=True)
class _Lack:
    what: str
    stops_the_build: bool


def doctor(task: str, options: Options) -> bool:
    """Report on each chosen target. With --strict, fail unless every step of each can run."""
    with open_workspace(options) as workspace:
        host = workspace.targets.host
        say(f"{workspace.project.name}, on {host}")
        if not shutil.which("git"):
            say(f"git is missing, so ignored files count as inputs. {_install('git', host)}")
        ready = [
            _examine(workspace, name)
            for name in workspace.targets.choose(options.target or list(workspace.targets.all))
        ]
    return all(ready) or not options.strict


def _examine(workspace: Workspace, name: str) -> bool:
    plan = workspace.plan(name)
    lacks = list(dict.fromkeys(_lacks(workspace, plan)))
    if any(lack.stops_the_build for lack in lacks):
        verdict, lacks = "cannot be built here", [lack for lack in lacks if lack.stops_the_build]
    else:
        verdict = "can be built, but not every test can run" if lacks else "can be built and tested"
    lines = [f"{name} ({plan.spec.platform}): {verdict}", *(f"  {lack.what}" for lack in lacks)]
    download = estimate(workspace.fetcher, plan.pin_requests)
    if download.size or download.unknown:
        known = [size_text(download.size)] if download.size else []
        unknown = [f"{listed(sorted(set(download.unknown)))}, of unknown size"] if download.unknown else []
        lines.append(f"  Shipway will download {' and '.join(known + unknown)}.")
    say("\n".join(["", *lines]))
    return not lacks


def _lacks(workspace: Workspace, plan: Plan) -> Iterator[_Lack]:
    spec, settings = plan.spec, workspace.project.settings
    if reason := obstacle(plan, workspace.fetcher):
        yield _Lack(reason + (f" {_install('engine', spec.host)}" if "container engine" in reason else ""), True)
        return
    target = workspace.targets.all[spec.target]
    has_tools = bool(target.container) or any(settings.deps[name].host for name in target.deps)
    if plan.core and spec.is_native and not has_tools and (reason := _no_compiler(spec.host, plan)):
        yield _Lack(reason, True)
    for name in target.packages:
        package = settings.packages[name]
        for program in package.needed_programs:
            if not has_tools and not package.deps and not shutil.which(program):
                dep = f" Or give it a dep with conda = {_AS_A_DEP[program]}." if program in _AS_A_DEP else ""
                yield _Lack(f"The package {name} needs {program}. {_install(program, spec.host)}{dep}", True)
        if package.is_container_image:
            try:
                find_engine(os.environ, spec.root, BUILDERS)
            except ShipwayError:
                yield _Lack(f"The package {name} needs a container engine. {_install('engine', spec.host)}", False)
    reasons: dict[str, list[str]] = {}
    for step in plan.foreseen:
        if step.cannot_run:
            reasons.setdefault(step.cannot_run, []).append(step.name)
    yield from (_Lack(f"{listed(names)}: {reason}", False) for reason, names in reasons.items())
    runner = runner_for(spec, workspace.fetcher.store, target.static)
    if runner.program and not shutil.which(runner.program):
        yield _Lack(f"Its tests need {runner.program}. {_install(runner.name, spec.host)}", False)
    if accelerators := [tag for tag in workspace.targets.tags(spec.target)[1:] if tag != "cpu"]:
        try:
            find_gpu(HOST, os.environ, spec, accelerators, None)
        except CannotRun as error:
            yield _Lack(f"test:native:gpu: {error}", False)


def _no_compiler(host: Platform, plan: Plan) -> str | None:
    if host.os == "windows":
        finder = Path(os.environ.get("PROGRAMFILES(X86)", ""), "Microsoft Visual Studio/Installer/vswhere.exe")
        if finder.is_file() or any(map(shutil.which, ("cl", "clang", "gcc"))):
            return None
        workload = '--override "--passive --add Microsoft.VisualStudio.Workload.VCTools --includeRecommended"'
        return f"There is no C++ compiler. Run: winget install Microsoft.VisualStudio.2022.BuildTools {workload}"
    stated = plan.core.configure_preset.cache_variables if plan.core and plan.core.configure_preset else {}
    for variable, name in (("CMAKE_C_COMPILER", "CC"), ("CMAKE_CXX_COMPILER", "CXX")):
        chosen = stated.get(variable) or os.environ.get(name, "")
        if chosen.strip() and not (shutil.which(chosen) or shutil.which(chosen.split()[0])):
            return (
                f"There is no {chosen}, which {variable if variable in stated else name} names. Install or correct it."
            )
        if chosen.strip() and name == "CXX":
            return None
    if any(map(shutil.which, ("c++", "g++", "clang++", "cc"))):
        return None
    return f"There is no C++ compiler. {'Run: xcode-select --install' if host.os == 'macos' else _install('c++', host)}"


def _install(program: str, host: Platform) -> str:
    commands = "sudo apt-get install", "brew install", "winget install"
    index = ("linux", "macos", "windows").index(host.os)
    package = _PACKAGES.get(program, (None, None, None))[index]
    return f"Run: {commands[index]} {package}" if package else "Install it."
