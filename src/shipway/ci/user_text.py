"""Keep text from the settings from being evaluated by a CI service, which expands its syntax before any shell does."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence

from shipway.ci.service import CiService
from shipway.errors import UsageError
from shipway.settings import Project
from shipway.settings.ci import SetupAction


def shell_command(arguments: Sequence[str]) -> str:
    """Quote a command for bash so that the CI service evaluates nothing in it.

    Each `$` is within single quotes, so a pair of them after it hides it from the service and not from bash.
    """
    return re.sub(r"\$(?=[{(\[])", "$''", shlex.join(arguments))


def require_plain_names(project: Project, service: CiService, targets: Sequence[str]) -> None:
    """Refuse settings that the service would evaluate. Outside a command, no escape works in every field."""
    for key, texts in _texts(project, targets):
        for text in texts:
            if service.evaluates(text):
                remedy = "Take it out. A setup step gets a secret through its `secrets`."
                raise UsageError(f"{project.key(*key)} has {text}, which {service.name} would evaluate. {remedy}")


def _texts(project: Project, targets: Sequence[str]) -> Iterator[tuple[tuple[str, ...], Sequence[str]]]:
    ci = project.settings.ci
    yield ("targets",), targets
    yield ("ci", "branches"), ci.branches
    yield ("ci", "release"), (*ci.release.tags, *ci.release.runner, ci.release.environment or "")
    for name, target in ci.targets.items():
        yield ("ci", "targets", name), (*target.runner, *target.test_runner)
        for step in target.setup:
            if isinstance(step, SetupAction):
                inputs: Mapping[str, object] = step.inputs | step.secrets
                yield ("ci", "targets", name, "setup"), (step.uses, *inputs, *map(str, inputs.values()))
