"""Put a target's compiling steps on the compiler cache."""

import dataclasses
import re
from collections.abc import Mapping

from shipway.deps.base import packages_from
from shipway.formats.report import CacheUse
from shipway.plan.graph_builder import GraphBuilder
from shipway.settings import Target
from shipway.toolchains.compiler_cache import DEPS, LAUNCHERS, CompilerCache

_COMPILES = ("configure", "build", "develop", "package")


def add_compiler_cache(graph: GraphBuilder, target: Target, stated: Mapping[str, str]) -> CacheUse | None:
    """Make the compiling steps use the cache, and return its entry for the report, with no counts yet."""
    name = graph.project.settings.compiler_cache
    steps = [name for name, step in graph.steps.items() if step.id.phase in _COMPILES]
    if name == "none" or not steps:
        return None
    if obstacle := _obstacle(graph, target, stated):
        return CacheUse(tool=name, warnings=(obstacle,))
    own = graph.provider("deps", name) if name in target.deps else None
    provider = own or graph.built_in(f"cache.{name}", packages_from(*DEPS[name], host=True))
    cache = CompilerCache(name, graph.spec.root, graph.fetcher.store)
    launcher = graph.add(cache.step(provider))
    # The tool itself may be a dep that is built from source.
    for step in set(steps) - graph.ancestors(launcher):
        graph.steps[step] = dataclasses.replace(graph.steps[step], compiling=cache.compiling)
        graph.order(launcher, step)
    return CacheUse(tool=name)


def _obstacle(graph: GraphBuilder, target: Target, stated: Mapping[str, str]) -> str | None:
    if target.container:
        return "Shipway's compiler cache does not work in a container. Name the image's own as a compiler launcher."
    if graph.cmake and re.search("Visual Studio|Xcode", graph.cmake.generator):
        return f"{graph.cmake.generator} takes no compiler launcher, so nothing is cached. Use the Ninja generator."
    if own := next((name for name in LAUNCHERS if stated.get(name)), None):
        return f"The target sets {own}, so Shipway's compiler cache is not used. Remove one of the two."
    return None
