"""Call rattler in a process of its own.

It keeps the 200 MB that installing a toolchain takes, and aborts on some input. Neither should befall a whole run.
"""

import json
import os
import re
import sys
from pathlib import Path
from typing import Any

from shipway.errors import ShipwayError
from shipway.system import process


def ask(function: str, failure: str, **arguments: object) -> Any:
    """What that function of `rattler_program` returns. `failure` is the cause to give if it does not."""
    # -P, since this folder has an http.py. The path goes along, since a noxfile may have added Shipway's packages.
    program = Path(__file__).with_name("rattler_program.py")
    command = [sys.executable, "-P", "-X", f"utf8={sys.flags.utf8_mode}", str(program)]
    request = json.dumps([function, arguments, sys.path], default=os.fspath)
    said = process.capture(command, cwd=Path.cwd(), text=request)
    if said.code:
        detail = f"rattler ended with status {said.code}. {said.errors[-2000:]}"
    elif (detail := (reply := json.loads(said.output.splitlines()[-1])).get("error")) is None:
        return reply["answer"]
    detail = re.sub(r"://[^/\s]*@|(?<=/t/)[^/\s]+(?=/)", "***", detail.strip())
    raise ShipwayError(f"{failure}. Check the names, the versions and the channels.\n{detail}")
