"""`audit`: check the binaries in any file."""

from pathlib import Path

from shipway.audit.policy import AuditSettings
from shipway.errors import UsageError
from shipway.output.display import say
from shipway.packages.base import PACKAGE_KINDS, Package
from shipway.plan.options import Options
from shipway.settings.loading import read_assignments


def audit(task: str, options: Options) -> bool:
    """Audit the file. This works outside any project: --set takes the keys of a package's `audit` table."""
    path = Path(options.file)
    if not path.is_file():
        raise UsageError(f"{path} is not a file. Name a wheel, an archive, a JAR, a NuGet package or a program.")
    kind = next((each for each in PACKAGE_KINDS.usable() if path.name.endswith(each.suffixes)), Package)
    result = kind.audit_file(path, read_assignments(options.set, AuditSettings))
    for finding in result.findings:
        say(str(finding))
    findings = {0: "no findings", 1: "1 finding"}.get(len(result.findings), f"{len(result.findings)} findings")
    say(f"{path.name}: {findings} in {result.binaries} {'binary' if result.binaries == 1 else 'binaries'}.")
    return not result.findings
