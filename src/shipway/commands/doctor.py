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

_INSTALLERS = {"linux": "sudo apt-get install", "macos": "brew install", "windows": "winget install"}
_PACKAGES = {
    "git": {"linux": "git", "macos": "git", "windows": "Git.Git"},
    "c++": {"linux": "g++"},
    "wine": {"linux": "wine wine64"},
    "qemu": {"linux": "qemu-user"},
    "adb": {"linux": "adb", "macos": "android-platform-tools", "windows": "Google.PlatformTools"},
    "javac": {"linux": "default-jdk-headless", "macos": "openjdk", "windows": "Microsoft.OpenJDK.21"},
    "dotnet": {"macos": "dotnet-sdk", "windows": "Microsoft.DotNet.SDK.10"},
    "engine": {"linux": "podman", "macos": "podman", "windows": "RedHat.Podman"},
}
_AS_A_DEP = {"javac": '["openjdk 21.*", "gradle"]', "dotnet": '"dotnet-sdk 10.*"'}


@dataclass(frozen=True)
class _Problem:
    text: str
    stops_the_build: bool


def doctor(task: str, options: Options) -> bool:
    """Report on each chosen target. With --strict, fail unless every step of each can run."""
    with open_workspace(options) as workspace:
        host = workspace.targets.host
        say(f"{workspace.project.name}, on {host}")
        if not shutil.which("git"):
            say(f"git is missing, so ignored files count as inputs. {_install_hint('git', host)}")
        ready = [
            _report_on(workspace, name)
            for name in workspace.targets.choose(options.target or list(workspace.targets.all))
        ]
    return all(ready) or not options.strict


def _report_on(workspace: Workspace, name: str) -> bool:
    plan = workspace.plan(name)
    problems = list(dict.fromkeys(_problems(workspace, plan)))
    if any(each.stops_the_build for each in problems):
        verdict, problems = "cannot be built here", [each for each in problems if each.stops_the_build]
    else:
        verdict = "can be built, but not every test can run" if problems else "can be built and tested"
    lines = [f"{name} ({plan.spec.platform}): {verdict}", *(f"  {each.text}" for each in problems)]
    download = estimate(workspace.fetcher, plan.pin_requests)
    if download.size or download.unknown:
        known = [size_text(download.size)] if download.size else []
        unknown = [f"{listed(sorted(set(download.unknown)))}, of unknown size"] if download.unknown else []
        lines.append(f"  Shipway will download {' and '.join(known + unknown)}.")
    say("\n".join(["", *lines]))
    return not problems


def _problems(workspace: Workspace, plan: Plan) -> Iterator[_Problem]:
    spec, settings = plan.spec, workspace.project.settings
    if reason := obstacle(plan, workspace.fetcher):
        yield _Problem(
            reason + (f" {_install_hint('engine', spec.host)}" if "container engine" in reason else ""), True
        )
        return
    target = workspace.targets.all[spec.target]
    has_tools = bool(target.container) or any(settings.deps[name].host for name in target.deps)
    if plan.cmake and spec.is_native and not has_tools and (reason := _missing_compiler(spec.host, plan)):
        yield _Problem(reason, True)
    for name in target.packages:
        package = settings.packages[name]
        for program in package.needed_programs:
            if not has_tools and not package.deps and not shutil.which(program):
                dep = f" Or give it a dep with conda = {_AS_A_DEP[program]}." if program in _AS_A_DEP else ""
                yield _Problem(f"The package {name} needs {program}. {_install_hint(program, spec.host)}{dep}", True)
        if package.is_container_image:
            try:
                find_engine(os.environ, spec.root, BUILDERS)
            except ShipwayError:
                yield _Problem(
                    f"The package {name} needs a container engine. {_install_hint('engine', spec.host)}", False
                )
    reasons: dict[str, list[str]] = {}
    for step in plan.expected_steps:
        if step.cannot_run:
            reasons.setdefault(step.cannot_run, []).append(step.name)
    yield from (_Problem(f"{listed(names)}: {reason}", False) for reason, names in reasons.items())
    runner = runner_for(spec, workspace.fetcher.store, target.static)
    if runner.program and not shutil.which(runner.program):
        yield _Problem(f"Its tests need {runner.program}. {_install_hint(runner.name, spec.host)}", False)
    if accelerators := [tag for tag in workspace.targets.tags(spec.target)[1:] if tag != "cpu"]:
        try:
            find_gpu(HOST, os.environ, spec, accelerators, None)
        except CannotRun as error:
            yield _Problem(f"test:native:gpu: {error}", False)


def _missing_compiler(host: Platform, plan: Plan) -> str | None:
    if host.os == "windows":
        finder = Path(os.environ.get("PROGRAMFILES(X86)", ""), "Microsoft Visual Studio/Installer/vswhere.exe")
        if finder.is_file() or any(map(shutil.which, ("cl", "clang", "gcc"))):
            return None
        workload = '--override "--passive --add Microsoft.VisualStudio.Workload.VCTools --includeRecommended"'
        return f"There is no C++ compiler. Run: winget install Microsoft.VisualStudio.2022.BuildTools {workload}"
    stated = plan.cmake.configure_preset.cache_variables if plan.cmake and plan.cmake.configure_preset else {}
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
    remedy = "Run: xcode-select --install" if host.os == "macos" else _install_hint("c++", host)
    return f"There is no C++ compiler. {remedy}"


def _install_hint(program: str, host: Platform) -> str:
    package = _PACKAGES.get(program, {}).get(host.os)
    return f"Run: {_INSTALLERS[host.os]} {package}" if package else "Install it."
