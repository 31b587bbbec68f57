"""Mirror the archives of a `name;url;hash` list as `DIR/host/path`, and write a list that points at them."""

import re
from collections.abc import Callable
from pathlib import Path
from urllib.parse import unquote, urlsplit

from shipway.deps.base import leaves_folder
from shipway.errors import ShipwayError, UsageError
from shipway.net.download import download
from shipway.net.http import Address
from shipway.project.toml import read_text
from shipway.system.files import write_atomically
from shipway.system.hashes import checksum_of

_ALGORITHMS = {40: "sha1", 64: "sha256", 128: "sha512"}


def mirror_list(path: Path, mirror: Path, offline: bool, say: Callable[[str], None]) -> Path:
    """Download a list's archives into the mirror, and return the path of a rewritten list of the same name there."""
    copy = mirror / path.name
    if not path.is_file() or path.resolve() == copy:
        raise UsageError(f"{path} is not a file outside the mirror. Name a list of name;url;hash lines.")
    lines = read_text(path).splitlines()
    if not "".join(lines).strip():
        raise UsageError(f"{path} is empty. Name a list of name;url;hash lines.")
    entries = {index: _parse(line, f"{path}, line {index + 1}", mirror) for index, line in enumerate(lines)}
    claimed: dict[Path, tuple[str, str]] = {}
    for name, _, digest, file in filter(None, entries.values()):
        other, its_digest = claimed.setdefault(file, (name, digest.lower()))
        if len(digest) == len(its_digest) and digest.lower() != its_digest:
            raise UsageError(f"{path}: {other} and {name} differ, and would both be {file}. Correct one of them.")
    problems = []
    for index, entry in entries.items():
        if entry:
            name, url, digest, file = entry
            try:
                if not (file.is_file() and _hash(file, digest) == digest.lower()):
                    if offline:
                        raise ShipwayError(f"{name} is not in the mirror. Run once without --offline.")
                    say(f"Downloading {name}")
                    _download(name, url, digest.lower(), file)
            except ShipwayError as error:
                problems.append(str(error))
            lines[index] = f"{name};{file.as_posix()};{digest}"
    if problems:
        raise ShipwayError("\n".join(problems))
    write_atomically(copy, "".join(f"{line}\n" for line in lines).encode())
    return copy


def _parse(line: str, place: str, mirror: Path) -> tuple[str, str, str, Path] | None:
    if not line.strip() or line.lstrip().startswith("#"):
        return None
    match = re.fullmatch(r"\s*([^;]+?)\s*;\s*([^;]+?)\s*;\s*([0-9a-fA-F]+)[\s;]*", line)
    if not match or len(match[3]) not in _ALGORITHMS:
        raise UsageError(f"{place} is not name;url;hash with a SHA-1, SHA-256 or SHA-512. Correct it.")
    if "://" not in match[2] or match[2].lower().startswith("file:"):
        return None  # Already a local file.
    try:
        parts = urlsplit(match[2]) if re.match(r"(?i)https?://[^/\[\]]+(/|$)", match[2]) else None
    except ValueError:
        parts = None
    if parts is None:
        raise UsageError(f"{place} has an address that is not http(s)://HOST/PATH. Give one, or a local path.")
    relative = f"{parts.hostname}/{unquote(parts.path).lstrip('/')}"
    if ".." in re.split(r"[/\\]", relative) or leaves_folder(relative) or relative.endswith("/") or "\0" in relative:
        raise UsageError(f"{place} has an address that does not name a file. Correct it.")
    return match[1], match[2], match[3], mirror / relative


def _hash(path: Path, like: str) -> str:
    return checksum_of(path, _ALGORITHMS[len(like)])


def _download(name: str, url: str, expected: str, file: Path) -> None:
    unverified = file.with_name(f"{file.name}.unverified")
    download([Address(url)], unverified, what=name)
    if (found := _hash(unverified, expected)) != expected:
        unverified.unlink()
        raise ShipwayError(f"{name} has the hash {found}, and the list says {expected}. Find out why it changed.")
    unverified.replace(file)
