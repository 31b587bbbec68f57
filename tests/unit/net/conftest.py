from support.server_fixtures import no_back_off, other, server  # noqa: F401
