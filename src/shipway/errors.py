"""The errors that reach the user as a message: a sentence of cause, and one of remedy."""

import errno
from collections.abc import Iterable


class ShipwayError(Exception):
    """Something went wrong that the user can act on."""

    exit_code = 1


class UsageError(ShipwayError):
    """A mistake in the settings, the presets or the options."""

    exit_code = 2


class Unbuildable(Exception):
    """This host cannot build the target, though another may. The text says why."""


class Exited(ShipwayError):
    """The user's own command has failed, and has had its say."""

    def __init__(self, code: int) -> None:
        super().__init__()
        self.exit_code = code


class Interrupted(ShipwayError):
    def __init__(self, signal: int) -> None:
        super().__init__("The run was interrupted. Run it again to go on from here.")
        self.exit_code = 128 + signal


def suggest(name: str, known: Iterable[str]) -> str:
    """The remedy for a name that is not among the known ones."""
    import difflib

    choices = sorted(known)
    if nearest := difflib.get_close_matches(name, choices, n=1):
        return f"Did you mean {nearest[0]}?"
    if not choices:
        return "There are none to choose from."
    return f"Choose from {', '.join(choices[:30])}{', ...' if len(choices) > 30 else ''}."


def explain_os_error(error: OSError) -> str:
    remedies: dict[int | None, str] = {
        errno.ENOSPC: "Free some disk space; `shipway clean --cache` may help.",
        errno.EACCES: "Check its owner and permissions.",
        errno.EROFS: "Work in a writable folder; SHIPWAY_CACHE moves the cache.",
    }
    place = f"{error.filename}: " if error.filename else ""
    return f"{place}{error.strerror or error}. {remedies.get(error.errno, 'Put that right and run again.')}"
