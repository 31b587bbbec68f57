"""Run an sccache server of the build's own, and read what it counted."""

import contextlib
import json
import os
import re
import socket
import sys
import threading
import time
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from shipway.errors import ShipwayError
from shipway.formats.report import CacheUse
from shipway.system import process
from shipway.toolchains.compiler_cache.tool import Tool, Unusable
from shipway.toolchains.python.interpreters import running_base

# This is as long as sccache itself waits for its server.
_START_SECONDS = 10
_REMOTE_KINDS = ("azure", "cos", "gcs", "gha", "memcached", "oss", "redis", "s3", "webdav")
_LOCAL_VARIABLES = ("SCCACHE_DIR", "SCCACHE_CACHE_SIZE", "SCCACHE_LOCAL_RW_MODE")
_FOR_CLIENTS = ("SCCACHE_RECACHE", "SCCACHE_NO_CACHE", "SCCACHE_EXTRAFILES", "SCCACHE_C_CUSTOM_CACHE_BUSTER")
_ADDRESSES = ("SCCACHE_SERVER_UDS", "SCCACHE_SERVER_PORT")
_FIRST_WITH_READ_ONLY = (0, 16)


@dataclass(kw_only=True)
class Sccache(Tool):
    _client: dict[str, str] = field(default_factory=dict)
    _server: threading.Thread | None = None

    def start(self) -> dict[str, str]:
        settings = self._users_settings()
        variables = {name: value for name, value in self.environment.items() if name.startswith("SCCACHE_")}
        local = {name: value for name, value in variables.items() if name in _LOCAL_VARIABLES}
        stores = settings.setdefault("cache", {})
        disk = stores.setdefault("disk", {})
        disk.setdefault("dir", str(self.local_store))
        # Any of these variables makes sccache forget the file's whole table.
        local = {"SCCACHE_DIR": disk["dir"], "SCCACHE_CACHE_SIZE": str(disk.get("size", "10G"))} | local
        local.setdefault("SCCACHE_LOCAL_RW_MODE", disk.get("rw_mode", "READ_WRITE"))
        settings.pop("basedirs", None)
        variables.pop("SCCACHE_BASEDIRS", None)
        if self.read_only:
            variables |= {f"SCCACHE_{kind.upper()}_RW_MODE": "READ_ONLY" for kind in _REMOTE_KINDS}
            for kind in stores.keys() & _REMOTE_KINDS:
                stores[kind]["rw_mode"] = "READ_ONLY"
        if self.read_only and self._version() < _FIRST_WITH_READ_ONLY:
            self.warnings.append("This sccache cannot keep a store read-only, so it used none. Use 0.16 or later.")
        elif not self.remote_failed and self._serve(settings, variables | local):
            return self._client
        else:
            self.remote_failed = True
            self.warnings.append(
                "sccache could not use its remote store or its settings, and went on with the local store. "
                "Check the address and credentials; `sccache --start-server` says why."
            )
        if not self._serve({}, local):
            raise Unusable("sccache did not start, so nothing was cached. `sccache --start-server` says why.")
        return self._client

    def finish(self) -> CacheUse:
        counts: dict[str, Any] = {}
        try:
            with contextlib.suppress(ShipwayError, ValueError, KeyError):
                counts = json.loads(self._ask("--show-stats", "--stats-format=json"))["stats"]
            if self._server and not self._server.is_alive():
                # A client that finds no server starts one.
                with contextlib.suppress(ShipwayError):
                    self._ask("--stop-server")
        finally:
            self._stop()
        troubles = ["cache_timeouts", "cache_read_errors"]
        if not self.read_only:
            troubles.append("cache_write_errors")
        if any(map(counts.get, troubles)):
            self.warnings.append("sccache could not always read or write its store. Check its address and credentials.")
        if counts.get("dist_errors"):
            self.warnings.append("sccache compiled here what it could not distribute. See `sccache --dist-status`.")
        hits, misses = (sum(counts.get(key, {}).get("counts", {}).values()) for key in ("cache_hits", "cache_misses"))
        refused = ("requests_not_cacheable", "requests_unsupported_compiler", "non_cacheable_compilations")
        return CacheUse(tool="sccache", hits=hits, misses=misses, uncacheable=sum(counts.get(k, 0) for k in refused))

    def _users_settings(self) -> dict[str, Any]:
        path = Path(self.project, self.environment.get("SCCACHE_CONF") or self._default_settings_path())
        try:
            text = path.read_text(encoding="utf-8")
            settings: dict[str, Any] = json.loads(text) if path.suffix == ".json" else tomllib.loads(text)
            if not all(isinstance(table, dict) for table in settings.get("cache", {}).values()):
                raise ValueError
        except FileNotFoundError:
            return {}
        except (OSError, ValueError, AttributeError):
            self.warnings.append(f"{path} cannot be read as sccache's settings, so it was left out. Correct it.")
            return {}
        return settings

    def _default_settings_path(self) -> Path:
        home = Path(self.environment.get("HOME", ""))
        places = {
            "win32": Path(self.environment.get("APPDATA", ""), "Mozilla/sccache/config"),
            "darwin": home / "Library/Application Support/Mozilla.sccache",
        }
        usual = Path(self.environment.get("XDG_CONFIG_HOME") or home / ".config", "sccache")
        return places.get(sys.platform, usual) / "config"

    def _version(self) -> tuple[int, ...]:
        return tuple(map(int, re.findall(r"\d+", self._ask("--version"))[:2]))

    def _ask(self, *arguments: str) -> str:
        environment = self._plain_environment() | self._client
        return process.capture([self.program, *arguments], cwd=self.project, environment=environment).output

    def _plain_environment(self) -> dict[str, str]:
        return {name: value for name, value in self.environment.items() if not name.startswith("SCCACHE_")}

    def _serve(self, settings: dict[str, Any], variables: dict[str, str]) -> bool:
        """Start a server at its own address, so the user's is left alone. Only the server gets the credentials."""
        for name, content in (("server.json", settings), ("client.json", {})):
            (self.folder / name).write_text(json.dumps(content, default=str), encoding="utf-8")
        address = self._address()
        # Its direct mode, like ccache's, misses a new header that hides an old one.
        shared = address | {"SCCACHE_DIRECT": "false", "SCCACHE_DIR": variables["SCCACHE_DIR"]}
        self._client = shared | {name: self.environment[name] for name in _FOR_CLIENTS if name in self.environment}
        self._client |= {"SCCACHE_CONF": str(self.folder / "client.json"), "SCCACHE_IGNORE_SERVER_IO_ERROR": "1"}
        self._client["SCCACHE_IDLE_TIMEOUT"] = "5"
        environment = self._plain_environment() | {k: v for k, v in variables.items() if k not in _ADDRESSES} | shared
        environment |= {"SCCACHE_START_SERVER": "1", "SCCACHE_NO_DAEMON": "1", "SCCACHE_IDLE_TIMEOUT": "0"}
        environment["SCCACHE_CONF"] = str(self.folder / "server.json")
        guard = [running_base(), "-I", "-S", Path(__file__).with_name("guard.py"), environment["SCCACHE_CONF"]]

        def serve() -> None:
            with contextlib.suppress(ShipwayError):
                process.capture([*map(str, guard), self.program], cwd=self.project, environment=environment)

        self._server = threading.Thread(target=serve, daemon=True)
        self._server.start()
        deadline = time.monotonic() + _START_SECONDS
        while self._server.is_alive() and time.monotonic() < deadline:
            if _is_listening(address):
                return True
            time.sleep(0.02)
        self._stop()
        return False

    def _address(self) -> dict[str, str]:
        path = os.fsencode(self.folder / "socket")
        if sys.platform != "win32" and len(path) < 100:  # A socket's path has to be short.
            return {"SCCACHE_SERVER_UDS": os.fsdecode(path)}
        with socket.create_server(("127.0.0.1", 0)) as probe:
            return {"SCCACHE_SERVER_PORT": str(probe.getsockname()[1])}

    def _stop(self) -> None:
        (self.folder / "server.json").unlink(missing_ok=True)
        if self._server:
            self._server.join()


def _is_listening(address: dict[str, str]) -> bool:
    with contextlib.suppress(OSError):
        if sys.platform != "win32" and "SCCACHE_SERVER_UDS" in address:
            with socket.socket(socket.AF_UNIX) as client:
                client.connect(address["SCCACHE_SERVER_UDS"])
        else:
            socket.create_connection(("127.0.0.1", int(address["SCCACHE_SERVER_PORT"])), timeout=1).close()
        return True
    return False
