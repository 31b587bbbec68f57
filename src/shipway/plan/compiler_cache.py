"""Put a target's compiling steps on the compiler cache."""

import dataclasses
import re
from collections.abc import Mapping

from shipway.formats.report import CacheUse
from shipway.plan.graph_builder import Draft
from shipway.settings import Target
from shipway.toolchains.compiler_cache import DEPS, LAUNCHERS, CompilerCache

_COMPILES = re.compile(r"configure|build|(build|package):.+")


def add_compiler_cache(draft: Draft, target: Target, stated: Mapping[str, str]) -> CacheUse | None:
    """Returns what the report says of the cache before anything is compiled."""
    name = draft.project.settings.compiler_cache
    steps = [step for step in draft.steps if _COMPILES.fullmatch(step)]
    if name == "none" or not steps:
        return None
    if obstacle := _obstacle(draft, target, stated):
        return CacheUse(tool=name, warnings=(obstacle,))
    provider = (name in target.deps and draft.provider("deps", name)) or draft.built_in(f"cache.{name}", DEPS[name])
    cache = CompilerCache(name, draft.site.root, draft.supply.store)
    launcher = draft.add(cache.step(provider))
    # The tool itself may be a dep that is built from source.
    for step in set(steps) - draft.ancestors(launcher):
        draft.steps[step] = dataclasses.replace(draft.steps[step], compiling=cache.compiling)
        draft.order(launcher, step)
    return CacheUse(tool=name)


def _obstacle(draft: Draft, target: Target, stated: Mapping[str, str]) -> str | None:
    if target.container:
        return "Shipway's compiler cache does not work in a container. Name the image's own as a compiler launcher."
    if draft.core and re.search("Visual Studio|Xcode", draft.core.generator):
        return f"{draft.core.generator} takes no compiler launcher, so nothing is cached. Use the Ninja generator."
    if own := next((name for name in LAUNCHERS if stated.get(name)), None):
        return f"The target sets {own}, so Shipway's compiler cache is not used. Remove one of the two."
    return None
