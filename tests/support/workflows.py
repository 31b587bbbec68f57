"""A project with CI settings, and a stand-in for Azure that runs a generated pipeline's commands."""

import fnmatch
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import yaml

from shipway.commands.init import templates
from support.project import Project, need

SOURCE = "shipway @ git+https://example.org/shipway.git@v1"
CI, RELEASE = ".github/workflows/ci.yml", ".github/workflows/release.yml"
WHEEL_SCRIPT = """
import os, sys, zipfile
version, note, folder = sys.argv[1], sys.argv[2], sys.argv[-1]
os.makedirs(folder, exist_ok=True)
files = {
    "demo.py": f"NOTE = {note!r}",
    f"demo-{version}.dist-info/METADATA": f"Metadata-Version: 2.1\\nName: demo\\nVersion: {version}\\n",
    f"demo-{version}.dist-info/WHEEL": "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n",
    f"demo-{version}.dist-info/RECORD": "",
}
with zipfile.ZipFile(f"{folder}/demo-{version}-py3-none-any.whl", "w") as wheel:
    for name, text in files.items():
        wheel.writestr(name, text)
"""


def adopted(project, settings=None):
    project.write({"noxfile.py": templates.noxfile(SOURCE), "tasks.py": templates.tasks(SOURCE)})
    return project if settings is None else project.settings(settings)


def load(project, name):
    return yaml.safe_load(project.read(name))


class AzurePlayer:
    """Each job runs in a new clone, and jobs share only artifacts. Shipway is installed already, and no runner differs.

    `ran` lists each command as (job, row, variables).
    """

    def __init__(self, project, folder, inputs, secrets):
        need("bash")
        self.project, self.folder, self.inputs, self.secrets = project, folder, inputs, secrets
        self.artifacts, self.outputs, self.ran = {}, {}, []

    def play(self, name):
        for job in load(self.project, name)["jobs"]:
            rows = job.get("strategy", {}).get("matrix", {"only": {}})
            for row in (json.loads(self.outputs[job["job"]]) if isinstance(rows, str) else rows).values():
                clone = self._clone()
                for step in job["steps"]:
                    given = self._filled(step.get("inputs", {}), row)
                    if "bash" in step and "pip install" not in step["bash"]:
                        said = self._run(job["job"], row, clone, step["bash"], row | self._filled(step["env"], row))
                        self.outputs |= dict(re.findall(r"(?m)^##vso\[task.setvariable variable=(\w+);.*?\](.*)", said))
                    elif step.get("task", "").startswith("Download"):
                        pattern = given.get("artifactName") or given["itemPattern"].removesuffix("/**")
                        self._download(pattern, clone.root / given["targetPath"])
                    elif "artifact" in step and not step["artifact"].startswith(("logs", "dist-refused")):
                        given = self._filled(step, row)
                        self._upload(given["artifact"], clone.root / given["publish"])

    def _filled(self, table, row):
        def value(match):
            return (
                (self.secrets | row | {"Build.SourcesDirectory": "."})[match[2]] if match[2] else self.inputs[match[1]]
            )

        pattern = r"\$\{\{ trim\(parameters\.(\w+)\) \}\}|\$\((\w+|Build.SourcesDirectory)\)"
        return {key: re.sub(pattern, value, str(text)) for key, text in table.items()}

    def _clone(self):
        place = self.folder / f"job{len(self.ran)}"
        self.project.git("clone", ".", place)
        return Project(place)

    def _run(self, job, row, clone, command, variables):
        self.ran.append((job, row, variables))
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        done = subprocess.run(
            ["bash", "-eo", "pipefail", "-c", command],
            cwd=clone.root,
            env=os.environ | variables | {"PATH": path},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
        return done.stdout

    def _upload(self, name, path):
        assert name not in self.artifacts
        content = (path.parent, path.name) if path.is_file() else (path,)
        self.artifacts[name] = shutil.make_archive(str(self.folder / name), "zip", *content)

    def _download(self, pattern, folder):
        names = fnmatch.filter(self.artifacts, pattern)
        assert names, pattern
        for name in names:
            shutil.unpack_archive(self.artifacts[name], folder / name if "*" in pattern else folder)
