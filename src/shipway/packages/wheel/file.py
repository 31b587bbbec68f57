"""Edit the contents of a built wheel, and update its RECORD."""

import base64
import contextlib
import csv
import re
from collections.abc import Iterator
from pathlib import Path

from shipway.archives.pack import write_zip
from shipway.archives.unpack import unpack
from shipway.packages.packing import Packer
from shipway.system.files import remove, walk
from shipway.system.hashes import sha256_of


@contextlib.contextmanager
def opened(packer: Packer, wheel: Path) -> Iterator[Path]:
    """Unpack a wheel into a folder, and pack it again with a new RECORD when the block ends."""
    top = packer.scratch / "opened"
    remove(top)
    unpack(wheel, top, name=wheel.name, strip_top=False)
    yield top
    record = next(top.glob("*.dist-info/RECORD"))
    with record.open("w", encoding="utf-8", newline="") as file:
        rows = csv.writer(file, lineterminator="\n")
        for path in sorted(map(Path, walk(top))):
            digest = base64.urlsafe_b64encode(bytes.fromhex(sha256_of(path))).decode().rstrip("=")
            facts = ("", "") if path == record else (f"sha256={digest}", path.stat().st_size)
            rows.writerow([path.relative_to(top).as_posix(), *facts])
    write_zip(top, wheel, packer.job.epoch, rank=lambda name: ".dist-info/" in name)


def retagged(packer: Packer, wheel: Path, platform: str) -> Path:
    """Give a wheel the target's platform tag, since a build backend tags it for the machine that it runs on."""
    stem, _, current = wheel.stem.rpartition("-")
    if current in ("any", platform):
        return wheel
    with opened(packer, wheel) as top:
        metadata = next(top.glob("*.dist-info/WHEEL"))
        lines = re.sub(r"(?m)^(Tag: .*-).*$", rf"\g<1>{platform}", metadata.read_text(encoding="utf-8")).splitlines()
        metadata.write_bytes("".join(f"{line}\n" for line in dict.fromkeys(lines)).encode())
    return wheel.rename(wheel.with_name(f"{stem}-{platform}.whl"))
