"""Run a generated workflow, unedited, with act.

act opens a socket towards the internet when it starts, so it runs only in a network namespace that has loopback alone.
"""

import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import filelock

from support.project import REPOSITORY, Project, need
from support.sources import fetched

_MARK = "ACT_TEST_PROGRAM"
_PINS = REPOSITORY / "src/shipway/ci/pins.txt"
# What the real actions declare, as far as Shipway may use it.
_INPUTS = {
    "setup-python": ["python-version"],
    "cache": ["key", "restore-keys", "path"],
    "cache/restore": ["key", "restore-keys", "path"],
    "cache/save": ["key", "path"],
    "upload-artifact": ["name", "path", "include-hidden-files", "overwrite"],
    "download-artifact": ["name", "pattern", "path"],
}


def is_alone():
    return _MARK in os.environ


def rerun_alone(request, folder, cache, **more):
    """Get what needs the network, and run the calling test again in a network namespace of its own."""
    need("unshare", "ip", "node")
    tools = Project(folder / "tools").settings(
        'targets.main = { presets = [], deps = "act" }\nsteps.nothing.run = ["true"]\n'
        'deps.act = { conda = "act 0.2.*", host = true }'
    )
    wheels = cache / f"wheels-for-act-{hashlib.sha256(_PINS.read_bytes()).hexdigest()[:12]}"
    with filelock.FileLock(f"{wheels}.lock"):
        if not (wheels / "complete").exists():
            download = ["download", "-q", "--constraint", _PINS, "--dest", wheels, REPOSITORY, "hatchling", "editables"]
            subprocess.run([sys.executable, "-m", "pip", *download], check=True)
            (wheels / "complete").touch()
    variables = {name: value for name, value in os.environ.items() if not re.match("(?i)pip_|uv_|.*_proxy$", name)}
    variables |= {_MARK: str(fetched(tools, "act") / "bin/act"), "PIP_FIND_LINKS": str(wheels), "PIP_NO_INDEX": "1"}
    pytest = [sys.executable, "-m", "pytest", "-q", f"--basetemp={folder}/inner", request.node.nodeid]
    command = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh", *pytest]
    done = subprocess.run(command, cwd=REPOSITORY, env=variables | more, capture_output=True, text=True)
    assert done.returncode == 0 and "1 passed" in done.stdout, done.stdout + done.stderr


def shipway_source(folder):
    """Commit the working tree's Shipway to a repository, and return what `shipway init` would name it by."""
    shutil.copytree(REPOSITORY / "src", folder / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(REPOSITORY / name, folder)
    return f"shipway @ git+file://{folder}@{Project(folder).commit()}"


class Act:
    """All jobs share one Python environment, which the first fills. Their artifacts lie in `artifacts`."""

    def __init__(self, project, folder):
        addresses = subprocess.run(["ip", "-o", "address"], capture_output=True, text=True, check=True).stdout
        assert {line.split()[1] for line in addresses.splitlines()} == {"lo"}
        self.project, self.folder, self.artifacts = project, folder, folder / "artifacts"
        subprocess.run([sys.executable, "-m", "venv", folder / "python"], check=True)
        for name, inputs in _INPUTS.items():
            script = Path(__file__).with_name("actions.py")
            step = {
                "shell": "bash",
                "run": f'{sys.executable} -I {script} {name} {folder} "$GIVEN"',
                "env": {"GIVEN": "${{ toJSON(inputs) }}"},
            }
            action = {"inputs": {each: {} for each in inputs}, "runs": {"using": "composite", "steps": [step]}}
            Project(folder / name).write({"action.yml": json.dumps(action)})

    def run(self, workflow, event, payload, secrets=(), code=0):
        """Return each job's result by its name, and all that the jobs said."""
        shutil.rmtree(self.artifacts, ignore_errors=True)
        self.artifacts.mkdir()
        (self.folder / "event.json").write_text(json.dumps(payload))
        command = [
            *(os.environ[_MARK], event, "--json", "--workflows", workflow, "--eventpath", self.folder / "event.json"),
            *("--container-daemon-socket=-", "--action-offline-mode", "--use-new-action-cache", "--no-cache-server"),
            *("--artifact-server-addr=127.0.0.1", "--cache-server-addr=127.0.0.1", "--secret=GITHUB_TOKEN=none"),
            *(f"--platform={label}=-self-hosted" for label in ("ubuntu-24.04", "gpu")),
            *(f"--secret={each}" for each in secrets),
            *(
                f"--local-repository=actions/{name}@{commit}={self.folder / name}"
                for name, commit in set(re.findall(r"actions/([\w-]+)[/\w]*@(\w+)", self.project.read(workflow)))
                if name in _INPUTS
            ),
        ]
        own = {"HOME": str(self.folder), "XDG_CACHE_HOME": str(self.folder / "cache"), "PIP_COMPILE": "0"}
        variables = os.environ | own | {"ACT_DISABLE_VERSION_CHECK": "1", "PATH": _without_shipway()}
        done = subprocess.run(command, cwd=self.project.root, env=variables, capture_output=True, text=True)
        events = [json.loads(line) for line in (done.stdout + done.stderr).splitlines() if line.startswith("{")]
        said = "\n".join(f"{each.get('jobID')}: {each['msg'].rstrip()}" for each in events)
        assert done.returncode == code, said[-9000:] + done.stderr[-1000:]
        results = {each["jobID"]: each["jobResult"] for each in events if "jobResult" in each}
        return {name: result for name, result in results.items() if result != "skipped"}, said


def _without_shipway():
    folders = os.environ["PATH"].split(os.pathsep)
    return os.pathsep.join(each for each in folders if not Path(each, "shipway").exists())
