"""Install a wheel in a new environment and test it there."""

import dataclasses
import os
import re
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from shipway.deps.fetching import Fetch
from shipway.deps.wheel_choice import numbers_of
from shipway.engine.job import Job
from shipway.engine.step import Step
from shipway.engine.step_spec import Command, StepId
from shipway.errors import ShipwayError
from shipway.packages.base import Package, PackageContext
from shipway.packages.source_copy import SourceCopy
from shipway.packages.verifying import artifact_of, fresh_scratch, stranger_step
from shipway.packages.wheel.cross import ForeignPython
from shipway.project.patterns import is_glob
from shipway.runners.junit import write_cases
from shipway.runners.verdict import judge_command, judge_results
from shipway.system.files import matching, remove
from shipway.system.hashes import signature
from shipway.toolchains.python.environments import Environment, install
from shipway.toolchains.python.interpreters import Interpreter
from shipway.toolchains.python.requirements import Requirements

_REMEDY = "Add tests, name their folder in the package's `tests`, or set `has-tests = false` if it has none."

_IMPORT = "import sys; list(map(__import__, sys.argv[1:]))"
_EMULATED_START = """\
import os, site, sys
site.addsitedir(os.path.dirname(__file__))
sys.modules["_wmi"] = None  # Wine aborts on the query that `platform` would make.
"""
# pytest's own -k would take the text for an expression.
_FILTER_PLUGIN = """\
def pytest_collection_modifyitems(config, items):
    config.hook.pytest_deselected(items=[item for item in items if {text!a} not in item.nodeid])
    items[:] = [item for item in items if {text!a} in item.nodeid]
"""
# pytest puts folders of the source tree on sys.path, where the package's sources would stand in for the wheel.
_IMPORT_GUARD = """\
import os, sys
from importlib.machinery import PathFinder

class InstalledFirst:
    @staticmethod
    def find_spec(name, path=None, target=None):
        return PathFinder.find_spec(name, [os.path.dirname(__file__)]) if name in {names!r} else None

sys.meta_path.insert(0, InstalledFirst)
"""


@dataclass(frozen=True, kw_only=True)
class WheelTest:
    package: Package
    context: PackageContext
    made: str
    """The step that makes the wheel or the sdist."""
    interpreter: Interpreter
    requirements: Requirements
    dependencies: str
    """Where the wheel's own dependencies come from: `pinned`, `index` or `none`."""
    foreign: ForeignPython | None = None
    """The Python to test on under an emulator."""
    beside: tuple[str, ...] = ()
    """The steps that make the project's other wheels that it requires."""

    @property
    def needs(self) -> tuple[str, ...]:
        foreign = [self.foreign.step_name] if self.foreign else []
        return self.interpreter.step_name, *foreign, self.requirements.step_name, self.made, *self.beside

    def wheel_step(self, step_id: StepId, folder: Path, paths: tuple[str, ...], custom: tuple[str, ...]) -> Step:
        spec = self.context.spec
        optional = self.package.may_have_no_tests(self.context)
        files = [
            file
            for path in paths
            for file in (matching(spec.root, path) if is_glob(path) else ()) or [spec.root / path]
        ]
        files = [Path(os.path.normpath(file)) for file in files]
        # Tests name their data relative to the folder from which their project runs them.
        home = folder if all(file.is_relative_to(folder) for file in files) and not custom else spec.root
        copy = SourceCopy(self.context, spec.scratch(step_id.file_name), home)
        options = ["-p", "no:cacheprovider", f"--rootdir={folder}", "--junitxml={junit}", *map(str, files)]
        words = custom or ("{python}", "-m", "pytest", *options)
        if words[0] in ("python", "pytest"):
            words = ("{python}", *(words[1:] if words[0] == "python" else ("-m", *words)))
        command = Command.of(*words, cwd=copy.folder)
        command = self.context.runner.launched(command) if words[0] == "{python}" else command

        def action(job: Job) -> None:
            missing = [str(path) for path in files if not custom and not signature(str(path))]
            if missing and not optional:
                raise ShipwayError(f"{missing[0]} does not exist, so no test passed. {_REMEDY}")
            self.enter(job)
            if custom or (files and not missing):
                copy.make(job, with_build=False)
                _remove_modules(copy.folder, [copy.of(file) for file in files if file.is_relative_to(home)], words)
            if job.test_filter:
                reporting = dataclasses.replace(command, arguments=(*command.arguments, "--junitxml={junit}"))
                if not custom and (missing or not files):
                    write_cases(job.junit_path, job.step.name, [])
                code = 0 if job.junit_path.exists() else job.attempt(reporting)
                judge_results(job, "pytest", code, [job.junit_path], remedy=_REMEDY)
                return
            if custom:
                judge_command(job, command, remedy=_REMEDY)
            elif files and not missing:
                judge_results(
                    job, "pytest", job.attempt(command), [job.junit_path], remedy=_REMEDY, may_be_empty=optional
                )
            if not (job.result.tests and job.result.tests.passed):
                importing = self._import_command(artifact_of(job, self.made, self.context), copy.scratch / "work")
                judge_command(job, importing, remedy=_REMEDY)

        return stranger_step(
            step_id,
            self.package,
            self.context,
            action,
            needs=self.needs,
            summary="install the wheel in a new virtual environment",
            commands=[command],
            tests=paths,
            config={"dependencies": self.dependencies},
            values={"python": "{python}"},
            emulated=True,
            takes_filter=words[1:3] == ("-m", "pytest"),
        )

    def import_alone(self, job: Job, scratch: Path, wheel: Path) -> Command:
        """Install the wheel in a new environment. Returns the command that imports all of it there."""
        self._install(job, scratch, wheel)
        return self._import_command(wheel, scratch / "work")

    def enter(self, job: Job) -> None:
        wheel = artifact_of(job, self.made, self.context)
        self._install(job, fresh_scratch(job, self.context), wheel)
        job.values = {**job.values, "file": str(wheel)}

    def _install(self, job: Job, scratch: Path, wheel: Path) -> None:
        (scratch / "work").mkdir()
        options: list[str | Path] = ["--no-cache", *(["--no-deps"] if self.dependencies == "none" else []), wheel]
        options += [artifact_of(job, step, self.context) for step in self.beside]
        if self.foreign:
            folder = self._install_beside(job, self.foreign, scratch / "site-packages", options)
        else:
            environment = Environment(scratch / "venv", self.context.fetcher)
            environment.create(job, self.interpreter.path(job), self.requirements, self.interpreter.version)
            environment.borrow_bytecode(job, self.interpreter.path(job), self.requirements)
            environment.install(job, options, index=self.dependencies == "index")
            environment.enter(job)
            folder = environment.site_packages
        guard = _IMPORT_GUARD.format(names=_top_level(wheel))
        (folder / "_shipway_installed_first.py").write_text(guard, encoding="utf-8")
        (folder / "_shipway.pth").write_text("import _shipway_installed_first\n", encoding="utf-8")
        job.environment["PYTHONDONTWRITEBYTECODE"] = "1"
        if job.test_filter:
            (folder / "_shipway_filter.py").write_text(_FILTER_PLUGIN.format(text=job.test_filter), encoding="ascii")
            job.environment["PYTEST_ADDOPTS"] = f"{job.environment.get('PYTEST_ADDOPTS', '')} -p _shipway_filter"

    def _install_beside(self, job: Job, python: ForeignPython, folder: Path, options: list[str | Path]) -> Path:
        """Install the wheel into a folder for the emulated Python. The host's uv does it, since emulation is slow."""
        fetcher = self.context.fetcher
        files = self.requirements.files(Fetch(fetcher, self.requirements.name, job), python.version)
        place: list[str | Path] = [
            "--target",
            folder,
            "--python-version",
            numbers_of(python.version),
            "--python-platform",
            python.uv_platform,
        ]
        base = self.interpreter.path(job)
        for arguments, index in (
            (["--no-deps", *files, *self.requirements.unpinned], bool(self.requirements.unpinned)),
            (options, self.dependencies == "index"),
        ):
            if len(arguments) > 1:
                install(job, fetcher, base, [*place, *arguments], index=index)
        (folder / "sitecustomize.py").write_text(_EMULATED_START, encoding="utf-8")
        job.values = {**job.values, "python": str(python.program(job))}
        job.environment |= {"PYTHONPATH": str(folder), "PYTHONNOUSERSITE": "1", "PYTHONUTF8": "1"}
        self.context.runner.find_libraries(job, [python.root(job) / "Library/bin"])
        return folder

    def _import_command(self, wheel: Path, cwd: Path) -> Command:
        """Return the command that imports the packages and each extension module, which they may load only later."""
        if not (names := _top_level(wheel)):
            raise ShipwayError(f"{wheel.name} holds nothing to import. Check its install() rules and its packages.")
        command = Command.of("{python}", "-c", _IMPORT, *dict.fromkeys([*names, *_extensions(wheel)]), cwd=cwd)
        return self.context.runner.launched(command)


def _remove_modules(folder: Path, tests: Sequence[Path], words: Sequence[str]) -> None:
    """Empty the working folder of what Python would import from there, in place of what the wheel may lack."""
    for path in folder.iterdir():
        is_module = path.suffix in (".py", ".so", ".pyd") or (path / "__init__.py").is_file()
        is_named = any(re.match(rf"(\./)?{re.escape(path.stem)}\b", word) for word in words[1:])
        if is_module and not is_named and not any(test.is_relative_to(path) for test in tests):
            remove(path)


def _extensions(wheel: Path) -> Iterator[str]:
    with zipfile.ZipFile(wheel) as archive:
        for name in archive.namelist():
            found = re.fullmatch(r"((?:[^\W\d]\w*/)*([^\W\d]\w*))(\.[\w-]+)?\.(so|pyd)", name)
            if found and f"PyInit_{found[2]}".encode() in archive.read(name):
                yield found[1].replace("/", ".")


def _top_level(wheel: Path) -> list[str]:
    """The names that the wheel makes importable."""
    with zipfile.ZipFile(wheel) as archive:
        matches = (
            re.fullmatch(r"([^\W\d]\w*)(/.*\.py|\.py|(/.*)?\.[\w-]+\.(so|pyd)|\.pyd)", n) for n in archive.namelist()
        )
        return sorted({match[1] for match in matches if match})
