"""How big the pinned files are, and how much of them a run would download."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec

from shipway.deps.fetching import Fetch, Fetcher, PinRequest
from shipway.errors import ShipwayError
from shipway.net.http import Address, HttpError, request
from shipway.project.lock import Pin


@dataclass(frozen=True)
class Estimate:
    size: int
    """Bytes of the pinned files that the cache lacks."""
    unknown: tuple[str, ...]
    """The deps whose size only the download will tell."""


def estimate(fetcher: Fetcher, pin_requests: Sequence[PinRequest]) -> Estimate:
    """Estimate the download without using the network, counting a file once however many deps need it."""
    sizes: dict[tuple[str, str], int] = {}
    unknown: dict[str, None] = {}
    for pin_request in pin_requests:
        if pin_request.is_unneeded(fetcher):
            continue
        pin = pin_request.known_pin(fetcher.lock)
        files, is_all = pin_request.source.downloads(fetcher, pin) if pin else ((), False)
        lacking = [file for file in files if not fetcher.local_copy(file)]
        sizes |= {(file.sha256, file.base_name): file.size for file in lacking if file.size is not None}
        if not is_all or any(file.size is None for file in lacking):
            unknown[pin_request.name] = None
    return Estimate(sum(sizes.values()), tuple(unknown))


def with_sizes(fetch: Fetch, pin_request: PinRequest, pin: Pin) -> Pin:
    """The same pin, with each missing size that can be learned without a download. Not learning one is no error."""
    files, may_ask = [], not fetch.fetcher.offline
    for file in pin.files:
        size = file.size
        if size is None and (copy := fetch.fetcher.local_copy(file)):
            size = copy.stat().st_size
        if size is None and may_ask:
            try:
                addresses = fetch.addresses.get(file.name) or pin_request.source.locate(fetch, pin, file)
                size = fetch.sizes[file.name] if file.name in fetch.sizes else _remote_size(addresses)
            except ShipwayError:  # A source that is down would be waited for once per file.
                may_ask = False
        files.append(msgspec.structs.replace(file, size=size))
    return msgspec.structs.replace(pin, files=tuple(files))


def _remote_size(addresses: Sequence[Address]) -> int | None:
    """Ask a server for a file's size with a one-byte GET, since storage with signed addresses refuses HEAD."""
    for address in addresses:
        try:
            with request(address, {"Range": "bytes=0-0", "Accept-Encoding": "identity"}, raw=True) as reply:
                told = reply.headers.get("content-range" if reply.status == 206 else "content-length", "")
                is_page = "html" in reply.headers.get("content-type", "")
        except HttpError as error:
            if error.status is None and address is addresses[-1]:
                raise
            continue
        if not is_page and (size := re.fullmatch(r"(?:bytes 0-0/)?(\d{1,18})", told)):
            return int(size[1])
    return None
