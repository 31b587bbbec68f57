"""The `develop:NAME` step: a kept environment with the binding installed for editing, on the installed core."""

import dataclasses
import os
import shlex
from pathlib import Path

from shipway.binaries.locating import library_folders_in
from shipway.builders.cmake.fetch_content.serving import with_declared_content
from shipway.deps.python_index import uv
from shipway.engine.job import Job
from shipway.engine.step import Step
from shipway.engine.step_spec import Command, StepId
from shipway.packages.packing import enter_core
from shipway.packages.wheel.build import WheelBuild
from shipway.packages.wheel.cmake_options import preset_options
from shipway.packages.wheel.stamp import announce_version
from shipway.packages.wheel.toolchain import visual_studio_variables
from shipway.system import access, state
from shipway.system.environment import EnvironmentSpec
from shipway.system.files import empty_folder
from shipway.system.reads import collecting
from shipway.toolchains.python.environments import Environment
from shipway.toolchains.python.requirements import Requirements


def develop_step(name: str, build: WheelBuild, for_tests: Requirements) -> Step:
    package, spec, version = build.package, build.context.spec, build.interpreter.version
    # The debugger should find the sources where they are.
    context = dataclasses.replace(build.context, reproducible=False)
    build = dataclasses.replace(build, context=context)
    step_id, home = StepId("develop", name), spec.folder / "develop" / name
    environment = Environment(home / "venv", context.fetcher)
    installing = uv("pip", "install", "--python", environment.python, "--no-index", "--no-config", "--no-cache")
    installing += ["--no-deps", "--no-build-isolation", "--reinstall", "--editable", str(build.project.folder)]

    def keep_environment(job: Job) -> None:
        """Make it anew only for another Python, so that what the user has added stays."""
        base = build.interpreter.path(job)
        made_with = [str(base), job.hashes.file(str(base))]
        if job.forced or state.load(home / "python.json", list[str]) != made_with or not environment.python.exists():
            (home / "python.json").unlink(missing_ok=True)
            environment.create(job, base, None, version)
            # Without one of its own, `pip install` would run the next pip on PATH, and change that one's environment.
            job.run(Command.of(environment.python, "-I", "-m", "ensurepip", "--default-pip", cwd=home))
            state.save(home / "python.json", made_with)
        for requirements in (build.requirements, for_tests):
            environment.add(job, requirements, version)

    def action(job: Job) -> None:
        # A build folder that is kept would go by the times of the core's headers, which an install copies.
        scratch = empty_folder(home / "build")
        keep_environment(job)
        enter_core(job, context)
        environment.enter(job)
        announce_version(job)
        job.environment |= visual_studio_variables(context.builder.variables(), job.environment)
        prefixes = filter(None, job.environment.get("CMAKE_PREFIX_PATH", "").split(os.pathsep))
        tools = [root for step in context.tools for root in job.before[step].values.values()]
        folders = library_folders_in([each for each in prefixes if each not in tools], spec.platform)
        defines, variables = build.options(job, build.project.folder, "wheel", scratch, None)
        variables |= _finding(job, environment, [*folders, *context.builder.linked_folders()])
        command = Command.of(*installing, *build.config_settings(scratch, defines), cwd=spec.root)
        with job.compiling(spec.root), build.sharing_jobs(job):
            job.run(command, variables)
        # Python reads these where they lie, so an edit to one that the build did not open needs no new build.
        for path, use in job.observation.accesses.items():
            if path.endswith(".py") and use & access.STATUS and not use & access.READ:
                job.observation.accesses[path] = use & ~access.STATUS | access.PRESENCE
        state.save(home / "installed.json", _installed(job, environment))
        job.result.values, job.result.exports = {"python": str(environment.python)}, environment.exports

    step = Step(
        id=step_id,
        action=action,
        needs=(*context.deps, *context.built, *context.installed, *build.needs, for_tests.step_name),
        summary=f"install the requirements for building and testing into {environment.folder}",
        commands=(Command.of(*installing, cwd=spec.root),),
        env_spec=EnvironmentSpec(variables={**context.env, **package.env}),
        config={"defines": build.defines, "preset's options": preset_options(context), "version": "{version}"},
        inputs=package.inputs,
        files=(build.project.path,),
        tracked_outputs=lambda job: state.load(home / "installed.json", dict[str, str]),
    )
    return with_declared_content(step, context.fetcher)


def _finding(job: Job, environment: Environment, folders: list[Path]) -> dict[str, str]:
    """Let the binding find its libraries without any variable, as it has to when an IDE starts that Python."""
    if os.name == "nt":
        lines = [
            f"import os; os.path.isdir({str(each)!a}) and os.add_dll_directory({str(each)!a})\n" for each in folders
        ]
        (environment.site_packages / "_shipway.pth").write_text("".join(lines), encoding="ascii")
        return {}
    flags = [shlex.quote(f"-Wl,-rpath,{folder}") for folder in folders]
    return {"LDFLAGS": " ".join([*flags, job.environment.get("LDFLAGS", "")]).strip()}


@collecting(None)
def _installed(job: Job, environment: Environment) -> dict[str, str]:
    """The files that show the environment to be there, with the binding in it."""
    records = [path.with_name("RECORD") for path in environment.site_packages.glob("*.dist-info/direct_url.json")]
    return {str(path): job.hashes.entry(str(path)) for path in (environment.python, *records)}
