"""`init`: adopt the CMake project in this folder, overwriting nothing."""

import tomllib
from pathlib import Path

from shipway.adopt import templates
from shipway.adopt.origin import install_source
from shipway.adopt.survey import Survey, survey
from shipway.errors import UsageError
from shipway.output.display import say
from shipway.plan.options import Options
from shipway.project.toml import read_with_encoding
from shipway.settings.loading import PYPROJECT, read_settings
from shipway.system.files import write_atomically


def init(task: str, options: Options) -> bool:
    root = Path.cwd().resolve()
    found = survey(root)
    source = install_source(root, options.install_from)
    # All is decided before anything is written, so that an error leaves the project as it was.
    files: dict[Path, bytes] = {}
    remarks = []
    for name, whole, addition in (
        ("noxfile.py", templates.noxfile(source), templates.noxfile(source)),
        ("tasks.py", templates.tasks(source), templates.tasks(source) + templates.ADDING_TASKS),
    ):
        path = root / name
        if not path.exists() and not (name == "tasks.py" and (path := root / "tasks/__init__.py").exists()):
            files[root / name] = whole.encode()
        elif f"shipway.{'sessions' if name == 'noxfile.py' else 'tasks'}".encode() not in path.read_bytes():
            lines = addition.partition('"""\n\n')[2]
            remarks.append(f"{path.relative_to(root)} exists, and stays as it is. Add these lines to it:\n\n{lines}")
    if read_settings(root) is None:
        files[root / PYPROJECT] = _with_settings(root / PYPROJECT, found)
    if found.needs_presets:
        files[found.source / "CMakePresets.json"] = templates.PRESETS.encode()
    for path, content in files.items():
        planned, done = ("Would extend", "Extended") if path.exists() else ("Would write", "Wrote")
        say(f"{planned if options.dry_run else done} {path.relative_to(root)}")
        if not options.dry_run:
            _write(path, content)
    for remark in remarks:
        say(remark)
    if not files and not remarks:
        say("This project has adopted Shipway already.")
    say("Next: `nox -l` lists the targets, and `nox -s TARGET` builds and tests one.")
    return True


def _write(path: Path, content: bytes) -> None:
    mode = path.stat().st_mode if path.exists() else None
    write_atomically(path.resolve(), content)
    if mode:
        path.chmod(mode)


def _with_settings(path: Path, found: Survey) -> bytes:
    """Return the file's bytes with the settings appended, in its own encoding and line ends."""
    settings = templates.settings(found)
    if not path.exists():
        return settings.encode()
    text, encoding = read_with_encoding(path)
    separator = "\n" if text.endswith("\n") else "\n\n"
    addition = separator + settings if text.strip() else settings
    try:
        tomllib.loads(text + addition)
    except tomllib.TOMLDecodeError:
        raise UsageError(
            f"{PYPROJECT} has `tool` as an inline table. Add these settings to it:\n\n{settings}"
        ) from None
    return path.read_bytes() + (addition.replace("\n", "\r\n") if "\r\n" in text else addition).encode(encoding)
