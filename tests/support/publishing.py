"""A small release folder to publish, and a loopback proxy that fails the request that a test chooses."""

import hashlib
import http.client
import re
import tomllib
from urllib.parse import urlsplit

from shipway.formats.manifest import FILE_NAME, SUMS, Built, Item, Manifest
from shipway.formats.report import indented_json
from shipway.project.schema import convert
from shipway.publish import flow
from shipway.publish.base import Release
from support.server import Exchange, Server

COMMIT = "0123456789abcdef0123456789abcdef01234567"


def make_release(folder, files, *, version="1.2.3", commit=COMMIT, notes="Some notes.", overwrite=False):
    """`files` maps a path to (kind, bytes), or to (kind, bytes, more fields of its Item). The root is the parent."""
    items = []
    folder.mkdir(parents=True, exist_ok=True)
    for path, (kind, content, *more) in files.items():
        (folder / path).parent.mkdir(exist_ok=True)
        (folder / path).write_bytes(content)
        fields = {} if kind == "record" else {"target": "main", "platform": "linux-x64", "package": kind}
        fields |= more[0] if more else {}
        items.append(
            Item(path=path, kind=kind, sha256=hashlib.sha256(content).hexdigest(), size=len(content), **fields)
        )
    platforms = {item.target: item.platform for item in items if item.target}
    manifest = Manifest(
        name="demo",
        version=version,
        commit=commit,
        targets=tuple(
            Built(target=target, platform=platform, version=version, commit=commit, dirty=False)
            for target, platform in platforms.items()
        ),
        artifacts=tuple(item for item in items if item.kind != "record"),
        records=tuple(item for item in items if item.kind == "record"),
    )
    (folder / FILE_NAME).write_bytes(indented_json(manifest))
    (folder / SUMS).write_bytes("".join(f"{item.sha256}  {item.path}\n" for item in items).encode())
    return Release(folder=folder, manifest=manifest, root=folder.parent, notes=notes, overwrite=overwrite)


def publisher_from(text, kind):
    """A publisher of that class from the TOML of its table, checked as settings are."""
    return convert({"kind": kind.__struct_config__.tag, **tomllib.loads(text)}, kind, "publish.it")


def publish(publisher, release, dry_run=False):
    """Publish under the name `it`, and give the lines that were said."""
    lines = []
    flow.publish({"it": publisher}, lambda name: release, dry_run, lines.append)
    return lines


def problems(publisher, release):
    return list(flow.problems({"it": publisher}, release))


class _Forwarding(Exchange):
    def do_GET(self):
        self.close_connection = True
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.forward(self)

    do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_GET


class Proxy(Server):
    """`with Proxy(origin) as proxy:` stands for the server at `origin`, also in the addresses that its replies hold.

    `seen` lists each request as (method, path), and `failed` says whether the chosen one has come.
    `refused_writes` is never reset, and has those that the server itself refused, as it does a duplicate.
    """

    def __init__(self, origin):
        super().__init__()
        self.RequestHandlerClass = _Forwarding
        self.origin = origin.rstrip("/")
        self.refused_writes = []
        self.mend()

    def fail(self, number, when="before", *, lasting=True):
        """Fail request `number`, counted from 1 and from now.

        "before" answers 503 in the server's place; "after" lets the server act, and hangs up without its reply.
        While `lasting`, all later requests get 503 too, so that no retry helps: to the server, the client was killed.
        """
        assert when in ("before", "after")
        self.seen, self.failed, self._fault = [], False, (number, when, lasting)

    def mend(self):
        self.fail(0)

    @property
    def writes(self):
        return [(method, path) for method, path in self.seen if method not in ("GET", "HEAD")]

    def forward(self, exchange):
        self.seen.append((exchange.command, exchange.path))
        number, when, lasting = self._fault
        chosen = len(self.seen) == number
        refused = (chosen and when == "before") or (self.failed and lasting)
        self.failed |= chosen
        if refused:
            exchange.reply(503)
            return
        connection = http.client.HTTPConnection(urlsplit(self.origin).netloc, timeout=60)
        headers = {name: value for name, value in exchange.headers.items() if name.lower() not in _NOT_FORWARDED}
        try:
            connection.request(exchange.command, exchange.path, exchange.body or None, headers)
            reply = connection.getresponse()
            body = reply.read()
        finally:
            connection.close()
        if reply.status >= 400 and exchange.command not in ("GET", "HEAD"):
            self.refused_writes.append((exchange.path, reply.status))
        if chosen:
            return
        if re.search("json|html|xml", reply.getheader("Content-Type", "")):
            body = body.replace(self.origin.encode(), self.url().encode())
        headers = {
            name.title(): value.replace(self.origin, self.url())
            for name, value in reply.getheaders()
            if name.lower() not in _NOT_FORWARDED
        }
        if exchange.command != "HEAD":
            headers["Content-Length"] = str(len(body))
        exchange.reply(reply.status, body, headers)


_NOT_FORWARDED = ("host", "connection", "transfer-encoding", "accept-encoding", "date", "server")
