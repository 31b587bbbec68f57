"""A real S3 server on loopback: SeaweedFS, with one bucket, a key that writes and a key that only reads."""

import contextlib
import json
import socket
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from obstore.exceptions import BaseError
from obstore.store import S3Store

BUCKET = "results"
_ACTIONS = {"writer": ["Admin", "Read", "List", "Write"], "reader": ["Read", "List"]}


@dataclass(frozen=True)
class S3:
    endpoint: str

    def variables(self, prefix: str, user: str = "writer") -> dict[str, str]:
        login = {"AWS_ACCESS_KEY_ID": f"{user}-key-id", "AWS_SECRET_ACCESS_KEY": f"{user}-secret-key"}
        return {"SHIPWAY_RESULTS": f"s3://{BUCKET}/{prefix}", "AWS_ENDPOINT_URL": self.endpoint, **login}

    @property
    def bucket(self) -> S3Store:
        return S3Store(
            BUCKET,
            endpoint=self.endpoint,
            access_key_id="writer-key-id",
            secret_access_key="writer-secret-key",
            client_options={"allow_http": True},
            retry_config={"max_retries": 0},
        )


@contextlib.contextmanager
def running_s3(weed: Path, folder: Path) -> Iterator[S3]:
    folder.mkdir(parents=True)
    identities = [
        {
            "name": user,
            "credentials": [{"accessKey": f"{user}-key-id", "secretKey": f"{user}-secret-key"}],
            "actions": actions,
        }
        for user, actions in _ACTIONS.items()
    ]
    (folder / "s3.json").write_text(json.dumps({"identities": identities}))
    names = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
    with contextlib.ExitStack() as stack:
        ports = [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in names]
    command = [str(weed), "server", "-s3", f"-dir={folder}", f"-s3.config={folder / 's3.json'}"]
    command += ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-s3.port.iceberg=0"]
    command += ["-master.volumeSizeLimitMB=64", "-volume.max=32", "-volume.minFreeSpace=0", "-master.peers=none"]
    command += [f"-{name}={port}" for name, port in zip(names, ports, strict=True)]
    with (
        (folder / "log").open("wb") as log,
        subprocess.Popen(
            command,
            cwd=folder,
            env={"HOME": str(folder), "WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"},
            stdout=log,
            stderr=log,
        ) as server,
    ):
        try:
            s3, deadline = S3(f"http://127.0.0.1:{ports[0]}"), time.monotonic() + 90
            while not _is_ready(s3):
                if server.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"SeaweedFS did not start:\n{(folder / 'log').read_text()[-2000:]}")
                time.sleep(0.2)
            yield s3
        finally:
            server.kill()


def _is_ready(s3: S3) -> bool:
    """An administrator's first upload makes the bucket."""
    try:
        for name in ("ready", "steady"):  # The second one waits until all volumes are there.
            s3.bucket.put(name, b"yes")
    except (BaseError, FileNotFoundError):
        return False
    return True
