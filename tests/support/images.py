"""Images made without an engine, and buildah set up to run them."""

import functools
import hashlib
import io
import json
import subprocess
import tarfile
import tempfile
from pathlib import Path

import pytest

from shipway.packages.image.file import repack
from support.containers import own_storage
from support.project import need

# Prints its argument's file, or else a greeting.
PROGRAM = r"""
    #include <stdio.h>
    int main(int count, char **words) {
        FILE *file = count > 1 ? fopen(words[1], "r") : 0;
        if (count > 1 && !file) return 3;
        for (int letter; file && (letter = getc(file)) != EOF;) putchar(letter);
        return !file && puts("hello") < 0;
    }
"""


@functools.cache
def static_program():
    need("cc")
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["cc", "-static", "-s", "-xc", "-", "-o", f"{folder}/a"], input=PROGRAM.encode(), check=True)
        return Path(folder, "a").read_bytes()


def tar(files):
    """Bytes are a file's content, and a text is a link's target."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.mode = 0o755
            if isinstance(content, str):
                entry.type, entry.linkname = tarfile.SYMTYPE, content
                archive.addfile(entry)
            else:
                entry.size = len(content)
                archive.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()


def saved_image(*layers, architecture="amd64", **defaults):
    """As `docker save` writes it."""
    blobs = {f"{number}/layer.tar": tar(files) for number, files in enumerate(layers)}
    identities = [f"sha256:{hashlib.sha256(blob).hexdigest()}" for blob in blobs.values()]
    config = {"os": "linux", "architecture": architecture, "config": defaults}
    config["rootfs"] = {"type": "layers", "diff_ids": identities}
    documents = {"config.json": config, "manifest.json": [{"Config": "config.json", "Layers": list(blobs)}]}
    return tar(blobs | {name: json.dumps(value).encode() for name, value in documents.items()})


def image_bytes(*layers, labels=None, **details):
    with tempfile.TemporaryDirectory() as folder:
        saved, artifact = Path(folder, "saved"), Path(folder, "artifact")
        saved.write_bytes(saved_image(*layers, **details))
        repack(saved, artifact, labels or {}, 0, Path(folder))
        return artifact.read_bytes()


def buildah(*words):
    done = subprocess.run(["buildah", *map(str, words)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def use_buildah(folder, monkeypatch):
    """With a store of its own. Skips where buildah may not make a container."""
    need("buildah")
    own_storage(folder, monkeypatch)
    monkeypatch.setenv("SHIPWAY_CONTAINER_ENGINE", "buildah")
    (folder / "program").write_bytes(static_program())
    try:
        container = buildah("from", "scratch")
        buildah("copy", "--chmod=755", container, folder / "program", "/")
        buildah("run", "--isolation=chroot", container, "/program")
    except AssertionError as refusal:
        pytest.skip(f"buildah runs nothing here: {refusal}")
    buildah("rm", container)
