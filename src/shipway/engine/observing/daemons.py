"""Tell when a process connects to a server on this machine that is not observed, and that may read files for it."""

import os

_UNIX, _IPV4, _IPV6 = 1, 2, 10
# The system's own services, and agents that hold keys: none reads a project's files.
_HARMLESS = (b"nscd", b"/run/systemd/", b"/dev/log", b"/sss/", b"dbus", b"/bus", b"X11", b"wayland", b"pulse")
_HARMLESS_TOO = (b"nvidia", b"agent", b"keyring", b"avahi")
# Wine's server opens files, but only those that its client has just looked up.
_WINE_SERVER = b"/server-"
_DNS = 53
_LISTENING_TCP, _LISTENING_UNIX = b"0A", b"00010000"


class Servers:
    def __init__(self, environment: dict[bytes, bytes]) -> None:
        self._own: set[bytes] = set()
        # A proxy stands for the network.
        proxies = (value for name, value in environment.items() if name.lower().endswith(b"_proxy"))
        ports = (value.rstrip(b"/").rpartition(b":")[2] for value in proxies)
        self._harmless_ports = {_DNS, *(int(port) for port in ports if port.isdigit())}

    def listens(self, pid: int, descriptor: int) -> None:
        """Note a socket of an observed process."""
        self._own.add(os.readlink(b"/proc/%d/fd/%d" % (pid, descriptor))[len(b"socket:[") : -1])

    def foreign(self, pid: int, address: bytes) -> str | None:
        """Return the name of a sockaddr at which only an unobserved process listens."""
        family = int.from_bytes(address[:2], "little")
        if family == _UNIX:
            name = b"@" + address[3:].rstrip(b"\0") if address[2:3] == b"\0" else address[2:].partition(b"\0")[0]
            if any(word in name for word in (*_HARMLESS, *_HARMLESS_TOO)):
                return None
            if name == b"socket" and _WINE_SERVER in os.readlink(b"/proc/%d/cwd" % pid):
                return None
            # A server may have bound the path relative to another folder.
            rows = [row for row in _table(pid, b"unix") if len(row) > 7 and row[3] == _LISTENING_UNIX]
            found = {row[6] for row in rows if os.path.basename(row[7]) == os.path.basename(name)}
        elif _is_loopback(family, address) and (port := int.from_bytes(address[2:4])) not in self._harmless_ports:
            name, rows = b"port %d" % port, [*_table(pid, b"tcp"), *_table(pid, b"tcp6")]
            found = {row[9] for row in rows if row[3] == _LISTENING_TCP and row[1].endswith(b":%04X" % port)}
        else:
            return None
        return os.fsdecode(name) if found and self._own.isdisjoint(found) else None


def _is_loopback(family: int, address: bytes) -> bool:
    if family == _IPV6:
        return address[8:21] == bytes(10) + b"\xff\xff\x7f" or address[8:23] == bytes(15)
    return family == _IPV4 and address[4:5] in (b"\x7f", b"\0")


def _table(pid: int, protocol: bytes) -> list[list[bytes]]:
    try:
        with open(b"/proc/%d/net/%s" % (pid, protocol), "rb") as file:
            return [line.split() for line in file][1:]
    except FileNotFoundError:
        return []
