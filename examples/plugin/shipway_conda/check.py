"""Install a conda package into ./prefix, and load each of its libraries."""

import asyncio
import ctypes
import os
import sys
from pathlib import Path

import rattler


async def install(file: Path, prefix: Path) -> None:
    record = await rattler.RepoDataRecord.from_package_archive(file)
    await rattler.install([record], prefix, cache_dir=prefix.with_name("cache"), show_progress=False)


def main() -> None:
    prefix = Path("prefix").resolve()
    asyncio.run(install(Path(sys.argv[1]), prefix))
    libraries = [
        path for pattern in ("lib*/*.so*", "lib/*.dylib", "Library/bin/*.dll") for path in prefix.glob(pattern)
    ]
    if not libraries:
        sys.exit("The package installs no shared library.")
    for library in sorted(libraries):
        ctypes.CDLL(str(library))
        print(f"Loaded {library.name}", flush=True)
    os._exit(0)  # rattler's threads may outlive the interpreter, and crash it on its way out.


if __name__ == "__main__":
    main()
