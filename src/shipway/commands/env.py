"""`env`: print the environment with which plain `cmake --preset` and an IDE work."""

import json
import os
import shlex
from pathlib import Path

from shipway.builders.cmake.core import define_options
from shipway.commands.plan import describe
from shipway.plan.goals import steps_for
from shipway.plan.options import Options
from shipway.plan.planner import Plan
from shipway.plan.workspace import Workspace, open_workspace
from shipway.project.placeholders import fill
from shipway.run.environment import only_target, prepare
from shipway.system.environment import EnvironmentSpec, compose
from shipway.system.process import quote


def env(task: str, options: Options) -> bool:
    with open_workspace(options) as workspace:
        name = only_target(workspace)
        if options.dry_run:
            return describe(workspace, task, [name])
        print(_environment_text(workspace, workspace.plan(name)))
    return True


def _environment_text(workspace: Workspace, plan: Plan) -> str:
    """Return the environment as shell lines or JSON. What is missing is fetched first, with progress on stderr."""
    options = workspace.options
    found = prepare(workspace, "env", plan, steps_for(plan, "env", options))
    own = {name: os.environ[name] for each in found.exports for name in each.names if name in os.environ}
    environment = compose(own, EnvironmentSpec(runs_tests=True), found.exports, plan.secrets) | dict(found.variables)
    if options.json:
        return json.dumps(environment, indent=2, sort_keys=True)
    lines = [_assignment(name, value) for name, value in sorted(environment.items())]
    if (core := plan.cmake) and (preset := core.configure_preset):
        command = ["cmake", "--preset", preset.name]
        command += ["-S", str(core.source)] if core.source == core.presets_folder != Path.cwd() else []
        # Without a folder, CMake would build among the sources.
        command += [] if preset.binary_dir else ["-B", "build"]
        command += [fill(word, found.values) for word in define_options(core.stated_defines)]
        lines += [f"# Then: {' '.join(quote(command).splitlines())}"]
    return "\n".join(lines)


def _assignment(name: str, value: str) -> str:
    if os.name == "nt":
        doubled = value.replace("'", "''")
        return f"${{env:{name}}} = '{doubled}'"
    return f"export {shlex.quote(name)}={shlex.quote(value)}"
