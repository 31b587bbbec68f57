"""The commands that GitHub Actions and Azure Pipelines read from a job's output."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from shipway.system.text import printable

# The services find commands with .NET's string comparisons, which skip invisible characters.
_HIDDEN = r"[^ -~\n]*+"
_HASH_COMMAND = re.compile(rf"#{_HIDDEN}#(?={_HIDDEN}(?:\[|v{_HIDDEN}s{_HIDDEN}o{_HIDDEN}\[))", re.IGNORECASE)
_COLON_COMMAND = re.compile(rf"(?m)^[^!-~\n]*+:(?={_HIDDEN}:)")


@dataclass(frozen=True)
class Annotation:
    message: str
    title: str
    file: str | None = None
    line: int | None = None
    column: int | None = None
    level: Literal["error", "warning"] = "error"


def without_commands(text: str) -> str:
    """Put a space into anything that either service would read as a command, as Azure cannot switch commands off."""
    return _COLON_COMMAND.sub(r"\g<0> ", _HASH_COMMAND.sub(r"\g<0> ", printable(text)))


def _escaped(value: object, special: str = "", percent: str = "%25") -> str:
    text = without_commands(str(value)).replace("%", percent)
    return "".join(f"%{ord(each):02X}" if each in f"\n{special}" else each for each in text)


class GitHub:
    checkout_variable = "GITHUB_WORKSPACE"
    end_of_fold = "::endgroup::"

    def fold(self, title: str) -> str:
        return f"::group::{_escaped(title)}"

    def annotate(self, annotation: Annotation) -> str:
        given = {"file": annotation.file, "line": annotation.line, "col": annotation.column, "title": annotation.title}
        properties = ",".join(f"{key}={_escaped(value, ':,')}" for key, value in given.items() if value)
        return f"::{annotation.level} {properties}::{_escaped(annotation.message)}"

    def publish(self, summary: Path, environment: Mapping[str, str]) -> str | None:
        """Append the job summary to GitHub's file. Unlike Azure, it needs no command to be printed."""
        if path := environment.get("GITHUB_STEP_SUMMARY"):
            with Path(path).open("ab") as file:
                file.write(b"\n" + summary.read_bytes())
        return None


class Azure:
    checkout_variable = "BUILD_SOURCESDIRECTORY"
    end_of_fold = "##[endgroup]"

    def fold(self, title: str) -> str:
        return f"##[group]{' '.join(without_commands(title).splitlines())}"

    def annotate(self, annotation: Annotation) -> str:
        given = {
            "type": annotation.level,
            "sourcepath": annotation.file,
            "linenumber": annotation.line,
            "columnnumber": annotation.column,
        }
        properties = "".join(f"{key}={_escaped(value, ';]', '%AZP25')};" for key, value in given.items() if value)
        message = _escaped(f"{annotation.title}: {annotation.message}", percent="%AZP25")
        return f"##vso[task.logissue {properties}]{message}"

    def publish(self, summary: Path, environment: Mapping[str, str]) -> str | None:
        return f"##vso[task.uploadsummary]{_escaped(summary, percent='%AZP25')}"


Service = GitHub | Azure


def service_of(environment: Mapping[str, str]) -> Service | None:
    if environment.get("GITHUB_ACTIONS") == "true":
        return GitHub()
    return Azure() if environment.get("TF_BUILD", "").lower() == "true" else None


def is_pull_request(environment: Mapping[str, str]) -> bool:
    event = environment.get("GITHUB_EVENT_NAME", "")
    return event.startswith("pull_request") or environment.get("BUILD_REASON") == "PullRequest"
