"""Check and read the values that several tables of the settings have."""

import re
from collections.abc import Iterable

from shipway.project.schema import InvalidSetting

_UNITS = {"": 1, "b": 1, "kb": 10**3, "mb": 10**6, "gb": 10**9, "kib": 2**10, "mib": 2**20, "gib": 2**30}


def check_variable(key: str, name: str | None) -> None:
    if name is not None and not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        raise InvalidSetting(key, "must be the name of an environment variable. Keep the secret itself in that.")


def check_variables(key: str, names: Iterable[str]) -> None:
    for name in names:
        check_variable(key, name.removesuffix("*") if key == "pass-env" else name)


def check_file_name(name: str | None) -> None:
    if name is not None and (not name.strip(".") or set(name) & set("/\\:")):
        raise InvalidSetting("name", "must be a file's name, without a folder. Correct it.")


def bytes_in(size: str | int, key: str = "max-size") -> int:
    found = re.fullmatch(r"(\d+(?:\.\d+)?) ?([a-z]*)", str(size).lower())
    if not found or found[2] not in _UNITS:
        raise InvalidSetting(key, f'cannot be "{size}". Give bytes, or a size such as "50 MB" or "1.5 GiB".')
    return int(float(found[1]) * _UNITS[found[2]])
