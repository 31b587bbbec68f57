"""The program behind `rattler_process.ask`: one call to rattler, asked for and answered in JSON.

It imports nothing of Shipway's.
"""

import asyncio
import json
import os
import sys
from pathlib import Path
from typing import Any

import rattler
from rattler import PathsJson, package_streaming, shell


async def address(channel: str) -> str:
    return rattler.Channel(channel).base_url


async def solve(
    urls: list[str], subdirs: list[str], specs: list[str], virtual: dict[str, str] | None, cache: str, timeout: int
) -> list[dict[str, Any]]:
    """Solve the specs. If `virtual` is None, take only the newest match of each, without its dependencies."""
    channels, places = [rattler.Channel(url) for url in urls], [rattler.Subdir(name) for name in subdirs]
    wanted = [rattler.MatchSpec(spec, strict=False) for spec in specs]
    gateway = rattler.Gateway(cache_dir=Path(cache), client=rattler.Client.default_client(timeout=timeout))
    records = []
    if virtual is None:
        for spec in wanted:
            found = [each for some in await gateway.query(channels, places, [spec], False) for each in some]
            if not found:
                raise ValueError(f"no package matches {spec}")
            records.append(max(found, key=lambda each: (each.version, each.build_number, each.file_name)))
    else:
        system = [
            rattler.GenericVirtualPackage(
                rattler.PackageName(f"__{name}"), rattler.Version(version), rattler.BuildString("0")
            )
            for name, version in virtual.items()
        ]
        records = await rattler.solve(channels, wanted, gateway, places, virtual_packages=system)
    return [
        {
            "name": f"{each.subdir}/{each.file_name}",
            "version": str(each.version),
            "sha256": each.sha256.hex() if each.sha256 else None,
            "size": each.size,
            "url": each.url,
        }
        for each in records
    ]


async def paths(packages: list[str]) -> list[list[str] | None]:
    """For each archive or unpacked folder, the files that it lists, if that list can be read."""

    def listed(package: Path) -> list[str] | None:
        is_unpacked = package.is_dir()
        read = PathsJson.from_package_directory_with_deprecated_fallback
        try:
            listing = read(package) if is_unpacked else PathsJson.from_package_archive(package)
        except Exception:
            return None
        return [str(entry.relative_path) for entry in listing.paths]

    return [listed(Path(package)) for package in packages]


async def install(packages: list[str], folder: str, prefix: str, subdir: str, cache: str) -> None:
    await rattler.install(
        [await rattler.RepoDataRecord.from_package_archive(Path(path)) for path in packages],
        Path(folder),
        cache_dir=Path(cache),
        platform=rattler.Subdir(subdir),
        execute_link_scripts=False,
        show_progress=False,
        alternative_target_prefix=Path(prefix),
    )


async def extract(folders: dict[str, str]) -> None:
    for package, folder in folders.items():
        package_streaming.extract(Path(package), Path(folder))


async def activation_script(prefix: str, folders: list[str]) -> str:
    variables = shell.ActivationVariables(None, folders, shell.PathModificationBehavior.Prepend)
    return shell.activate(Path(prefix), variables, shell.Shell.cmd_exe if os.name == "nt" else shell.Shell.bash).script


if __name__ == "__main__":
    name, arguments = json.load(sys.stdin)
    try:
        reply = {"answer": asyncio.run(globals()[name](**arguments))}
    except Exception as error:  # rattler's errors have no common base.
        reply = {"error": str(error)}
    print(f"\n{json.dumps(reply)}", flush=True)
    os._exit(0)  # rattler's threads may outlive the interpreter.
