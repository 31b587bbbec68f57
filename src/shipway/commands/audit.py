"""`audit`: check the binaries in any file."""

from pathlib import Path

from shipway.errors import UsageError
from shipway.output.display import say
from shipway.plan.options import Options
from shipway.settings.loading import read_assignments


def audit(task: str, options: Options) -> bool:
    """Needs no project: --set takes the keys of a package's `audit` table."""
    from shipway.audit import policy as auditing
    from shipway.packages.image import audit as image_audit

    path = Path(options.file)
    if not path.is_file():
        raise UsageError(f"{path} is not a file. Name a wheel, an archive, a JAR, a NuGet package or a program.")
    check = image_audit.audit_image if path.name.endswith(".oci.tar") else auditing.audit
    result = check(path, read_assignments(options.set, auditing.AuditSettings), platform=None)
    for finding in result.findings:
        say(str(finding))
    findings = {0: "no findings", 1: "1 finding"}.get(len(result.findings), f"{len(result.findings)} findings")
    say(f"{path.name}: {findings} in {result.binaries} {'binary' if result.binaries == 1 else 'binaries'}.")
    return not result.findings
