"""The secrets and permissions that the publishers need, which only the publishing job gets."""

from dataclasses import dataclass

from shipway.ci.service import CiService
from shipway.settings import Settings


@dataclass(frozen=True)
class Credentials:
    secrets: list[str]
    permissions: dict[str, str]
    """The permissions that GitHub's own token needs."""


def publishing_credentials(settings: Settings, service: CiService) -> Credentials:
    needs = [each.ci_access(has_identity_tokens=service.has_identity_tokens) for each in settings.publish.values()]
    secrets = dict.fromkeys(name for access in needs for name in access.secrets)
    written = {scope: "write" for access in needs for scope in access.permissions}
    return Credentials(list(secrets), {"contents": "read"} | written)
