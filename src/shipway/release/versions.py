"""Check that an artifact states the release's version."""

import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

from shipway.errors import ShipwayError
from shipway.packages.base import COMPANIONS, maker_of
from shipway.registry import plugin_failure

_DAMAGE = (OSError, EOFError, ValueError, LookupError, TypeError, AttributeError, RuntimeError, SyntaxError)
_BROKEN_CONTAINER = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError)


def version_problems(file: Path, kind: str, version: str) -> Iterator[str]:
    """Yield a problem for each place in the file that does not state `version`, which is in Python's spelling."""
    try:
        places = [] if kind in COMPANIONS else list(maker_of(kind).stated_versions(file, version))
    except ShipwayError as error:
        yield f"The version of {file.name} cannot be read: {error}"
    except (*_DAMAGE, *_BROKEN_CONTAINER) as error:
        damaged = f"The version of {file.name} cannot be read, since it is damaged or is no {kind}. Build it again."
        yield f"{damaged} If that does not help: {failure}" if (failure := plugin_failure(error)) else damaged
    else:
        for name, stated, expected in places:
            if stated != expected:
                found = f"the version {stated} in {name}, not" if stated else f"no version in {name}, which should have"
                yield f"{file.name} has {found} {expected}. Pass {{version}} to what writes it, and build it again."
