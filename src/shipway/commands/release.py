"""`release`: check the options, and run the release with the checkout locked against another one."""

from shipway.errors import ShipwayError, UsageError
from shipway.plan.options import Options
from shipway.plan.workspace import open_workspace
from shipway.release.releaser import Releaser
from shipway.system.files import STATE_FOLDER, ignore_in_git
from shipway.system.locks import Busy, locked


def release(task: str, options: Options) -> bool:
    if options.overwrite and not options.publish:
        raise UsageError("--overwrite is for publishing. Add --publish.")
    if options.publish and options.offline:
        raise UsageError("--publish needs the network. Leave out --offline.")
    with open_workspace(options) as workspace:
        if options.publish and not workspace.project.settings.publish:
            raise UsageError(f"{workspace.project.key('publish')} is missing, so there is nowhere to publish. Add it.")
        ignore_in_git(state := workspace.project.root / STATE_FOLDER)
        try:
            with locked(state / ".release.mutex", wait=False):
                return Releaser(workspace).run()
        except Busy:
            raise ShipwayError("Another release is running in this checkout. Wait for it to end.") from None
