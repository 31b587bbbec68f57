"""`version`: print the version that a build would get."""

import sys

from shipway.output.display import as_text
from shipway.plan.options import Options
from shipway.plan.workspace import open_workspace


def version(task: str, options: Options) -> bool:
    with open_workspace(options) as workspace:
        print(workspace.version)
        if workspace.version_doubt:
            print(as_text(f"That version may be wrong. {workspace.version_doubt}"), file=sys.stderr)
    return True
