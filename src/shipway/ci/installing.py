"""Find the pip arguments with which a CI job installs Shipway. They are those of the project's noxfile."""

import ast
import re
from pathlib import Path

from shipway.adopt.origin import install_source
from shipway.errors import UsageError
from shipway.project.toml import read_text

_REMEDY = 'Write it like SHIPWAY = ["shipway @ git+https://example.org/shipway.git@v1"], or name a folder or a wheel.'


def pip_arguments(root: Path) -> list[str]:
    stated = _arguments_in_noxfile(root / "noxfile.py")
    if stated is None:
        try:
            return [install_source(root, None)]
        except UsageError:
            raise UsageError(f"noxfile.py does not say where a job gets Shipway. {_REMEDY}") from None
    if any(re.fullmatch(r"shipway(\[.*\])?\s*([=<>~!;].*)?", each.strip(), re.IGNORECASE) for each in stated):
        raise UsageError(f"noxfile.py asks for Shipway by name, which an index may give to a stranger. {_REMEDY}")
    return stated


def is_local(arguments: list[str]) -> bool:
    """Whether pip's arguments name a place that only this machine has."""
    return bool(re.match(r"/|[A-Za-z]:[/\\]|\.\.[/\\]|.*\bfile://", arguments[-1]))


def _arguments_in_noxfile(path: Path) -> list[str] | None:
    if not path.is_file():
        return None
    try:
        statements = ast.parse(read_text(path)).body
    except SyntaxError as error:
        raise UsageError(f"noxfile.py, line {error.lineno}: {error.msg}. Correct it.") from None
    for statement in statements:
        if isinstance(statement, ast.Assign) and ast.unparse(statement.targets[0]) == "SHIPWAY":
            try:
                value = ast.literal_eval(statement.value)
            except (ValueError, TypeError):
                value = None
            if not value or not isinstance(value, list) or not all(isinstance(each, str) for each in value):
                raise UsageError(f"SHIPWAY in noxfile.py is not a plain list of pip's arguments. {_REMEDY}")
            return value
    return None
