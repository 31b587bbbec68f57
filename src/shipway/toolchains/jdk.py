"""Find the JDK, and make it reach the network as the machine's other programs do."""

import contextlib
import hashlib
import re
import ssl
import struct
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from urllib.parse import urlsplit

from shipway.deps.store import Contents, Store
from shipway.engine.job import Job
from shipway.errors import ShipwayError
from shipway.net.http import CERTIFICATE_VARIABLES
from shipway.system.hashes import digest_of
from shipway.system.process import find_program

_PEM = re.compile(r"-----BEGIN CERTIFICATE-----.*?-----END CERTIFICATE-----", re.DOTALL)
_REMEDY = 'Install one, or give the package a dep with conda = ["openjdk 21.*"].'


def java_home(job: Job) -> Path:
    if named := job.environment.get("JAVA_HOME"):
        if not find_program(f"{named}/bin/javac", job.environment, job.folder):
            raise ShipwayError(f"JAVA_HOME is {named}, which is not a JDK. {_REMEDY}")
        return Path(named)
    # On macOS, and with version managers, the program on PATH is a stub that lies outside the JDK.
    if find_program("javac", job.environment, job.folder):
        answer = job.ask("javac", "-J-XshowSettings:properties", "-version", cwd=job.folder)
        if found := re.search(r"java\.home = (.+)", answer.errors):
            home = Path(found[1].strip())
            return home.parent if home.name == "jre" else home
    raise ShipwayError(f"No JDK was found. {_REMEDY}")


def user_home(job: Job) -> Path:
    """The folder that holds .gradle and .m2."""
    return Path(job.environment["HOME"]) if job.executor.identity else Path.home()


def java_variables(job: Job, store: Store) -> dict[str, str]:
    """The variables for Gradle, Maven, their wrappers and every JVM that they start. The user's own options win."""
    home = java_home(job)
    job.reads.add(str(home / "release"))
    properties = {"javax.net.ssl.trustStore": str(_trust_store(job, store, home)), **proxy_properties(job.environment)}
    if job.executor.identity:
        # Java asks the image's accounts and not HOME, and would keep its downloads in a folder that does not last.
        properties["user.home"] = str(user_home(job))
    options = [f'"-D{name}={value}"' for name, value in properties.items()]
    own = job.environment.get("JAVA_TOOL_OPTIONS", "")
    return {"JAVA_HOME": str(home), "JAVA_TOOL_OPTIONS": " ".join([*options, own]).strip()}


def proxy_properties(environment: Mapping[str, str]) -> dict[str, str]:
    """The proxy variables as properties, since Java ignores them. Passwords are left out: a JVM prints its options."""

    def variable(name: str) -> str:
        return environment.get(name) or environment.get(name.upper(), "")

    properties: dict[str, str] = {}
    bypassed = [each for each in re.split(r"[,\s]+", variable("no_proxy")) if each]
    if "*" in bypassed:
        return {}
    for scheme in ("http", "https"):
        name = f"{scheme}_proxy" if variable(f"{scheme}_proxy") else "all_proxy"
        if not (address := variable(name)):
            continue
        try:
            proxy = urlsplit(address if "://" in address else f"http://{address}")
            host, port = proxy.hostname, proxy.port
        except ValueError:
            host = None
        if not host:
            raise ShipwayError(f"{name.upper()} is not a proxy's address. Write it as http://HOST:PORT.")
        if proxy.scheme.startswith("socks"):
            properties |= {"socksProxyHost": host, "socksProxyPort": str(port or 1080)}
        else:
            properties |= {f"{scheme}.proxyHost": host, f"{scheme}.proxyPort": str(port or 80)}
    if properties:
        domains = [each.lstrip("*.") for each in bypassed]
        patterns = ["localhost", "127.*", "[::1]", *(each for domain in domains for each in (domain, f"*.{domain}"))]
        properties["http.nonProxyHosts"] = "|".join(dict.fromkeys(patterns))
        # Maven reads the others only when told to.
        properties["aether.connector.http.useSystemProperties"] = "true"
        properties["aether.transport.apache.useSystemProperties"] = "true"
    return properties


def _trust_store(job: Job, store: Store, home: Path) -> Path:
    """A trust store with the JDK's authorities and the machine's, since a downloaded JDK lacks a company's own."""
    trusted = set(_machine_certificates(job.environment))
    own = next(home.glob("**/lib/security/cacerts"), home / "lib/security/cacerts")

    def make(folder: Path) -> Contents:
        answer = job.ask(home / "bin/keytool", "-list", "-rfc", "-keystore", own, "-storepass", "changeit", cwd=folder)
        listed = map(ssl.PEM_cert_to_DER_cert, _PEM.findall(answer.output))
        (folder / "trusted.jks").write_bytes(key_store({*trusted, *listed}))
        return Contents()

    key = digest_of(sorted(each.hex() for each in trusted), job.hashes.file(str(own)))
    return store.provide(f"trees/java-trust-{key[:16]}", make, movable=True).folder / "trusted.jks"


def _machine_certificates(environment: Mapping[str, str]) -> Iterator[bytes]:
    context = ssl.create_default_context()
    for name in filter(environment.get, CERTIFICATE_VARIABLES):
        path = Path(environment[name])
        if path.is_dir() or name == "SSL_CERT_DIR":
            # OpenSSL would read a folder's files only when it needs them.
            for file in {each.resolve() for each in path.glob("*")}:
                with contextlib.suppress(OSError):
                    context.load_verify_locations(file)
            continue
        try:
            context.load_verify_locations(path)
        except OSError:
            raise ShipwayError(f"{name} is {path}, which is not a readable PEM file. Correct or unset it.") from None
    yield from context.get_ca_certs(binary_form=True)


def key_store(certificates: Collection[bytes]) -> bytes:
    """DER certificates as a JKS file, which every JDK reads. keytool would take a run of its own for each."""

    def text(value: str) -> bytes:
        return struct.pack(">H", len(value)) + value.encode()

    body = struct.pack(">III", 0xFEEDFEED, 2, len(certificates))
    for number, der in enumerate(sorted(certificates)):
        body += struct.pack(">I", 2) + text(f"authority{number}") + bytes(8) + text("X.509")
        body += struct.pack(">I", len(der)) + der
    salt = "changeit".encode("utf-16-be") + b"Mighty Aphrodite"
    return body + hashlib.sha1(salt + body, usedforsecurity=False).digest()
