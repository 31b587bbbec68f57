"""nox sessions: one for each target (`nox -l`). Add your own below."""

import importlib.util
import site
import subprocess
import sys
import zlib
from pathlib import Path

SHIPWAY = ["-e", "."]  # What pip installs.

if not importlib.util.find_spec("shipway"):  # With only nox installed, Shipway goes under .nox/, once.
    home = Path(".nox", f"shipway-{zlib.crc32(ascii([SHIPWAY, sys.version]).encode()):08x}").absolute()
    if not (home / "installed").exists():
        print("Installing Shipway under .nox/", file=sys.stderr)
        python = home / ("Scripts" if sys.platform == "win32" else "bin") / "python"
        if subprocess.call([sys.executable, "-m", "virtualenv", "-q", home]) or subprocess.call(
            [python, "-m", "pip", "install", "-q", *SHIPWAY], stdout=sys.stderr
        ):
            sys.exit(f"Shipway could not be installed from {SHIPWAY[-1]}. Correct SHIPWAY in noxfile.py.")
        (home / "installed").touch()
    (home / ".gitignore").write_text("*")
    site.addsitedir(str(next(home.glob("[Ll]ib/**/site-packages"))))

import nox

import shipway.sessions

shipway.sessions.register()


@nox.session(default=False)
def lint(session: nox.Session) -> None:
    """Check the style of all code, and that imports point down only."""
    session.install("-q", "-e", ".[dev]")
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("lint-imports")


@nox.session(default=False)
def types(session: nox.Session) -> None:
    """Check the source's types."""
    session.install("-q", "-e", ".[dev]")
    session.run("mypy")


@nox.session(default=False)
def docs(session: nox.Session) -> None:
    """Build the manual as a site with search, in build/site."""
    session.install("-q", "-e", ".[dev]")
    session.run("mkdocs", "build", "--strict")


@nox.session(default=False)
def bench(session: nox.Session) -> None:
    """Time Shipway beside hand-written pipelines, CMake's workflows and pixi."""
    session.install("-q", ".")
    session.run("python", "-m", "benchmarks", *session.posargs)
