"""Call rattler in a process of its own.

rattler never frees the 200 MB that installing a toolchain takes, and aborts its process on some input.
"""

import json
import os
import re
from pathlib import Path
from typing import Any

from shipway.errors import ShipwayError
from shipway.system import child_python

_RUN = "import runpy; runpy.run_path(sys.argv[1], run_name='__main__')"


def ask(function: str, failure: str, **arguments: object) -> Any:
    """Call a function of `rattler_program` and return its answer. If it fails, the error begins with `failure`."""
    request = json.dumps([function, arguments], default=os.fspath)
    said = child_python.capture(_RUN, Path(__file__).with_name("rattler_program.py"), text=request)
    if said.code:
        detail = f"rattler ended with status {said.code}. {said.errors[-2000:]}"
    elif (detail := (reply := json.loads(said.output.splitlines()[-1])).get("error")) is None:
        return reply["answer"]
    detail = re.sub(r"://[^/\s]*@|(?<=/t/)[^/\s]+(?=/)", "***", detail.strip())
    raise ShipwayError(f"{failure}. Check the names, the versions and the channels.\n{detail}")
