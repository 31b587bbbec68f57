"""Whether this machine has what a planned target needs and Shipway cannot download."""

import os

from shipway.containers.engines import find_engine
from shipway.containers.steps import IMAGE
from shipway.deps.fetching import Fetcher
from shipway.errors import ShipwayError
from shipway.plan.planner import Plan


def obstacle(plan: Plan, fetcher: Fetcher) -> str | None:
    """Why the target cannot be built here, and what would help."""
    try:
        for name, dep in plan.installed.items():
            dep.find(name, fetcher.local_roots)
        if any(step.id.subject == IMAGE.subject for step in plan.steps):
            find_engine(os.environ, plan.spec.root)
    except ShipwayError as error:
        return str(error)
    return plan.problem
