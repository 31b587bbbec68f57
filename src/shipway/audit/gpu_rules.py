"""The rule that an artifact's own binaries hold code for the GPUs that it is meant for."""

from collections.abc import Collection, Iterator

from shipway.audit.contents import Contents
from shipway.audit.findings import Finding
from shipway.binaries.fatbin import code_named, in_order


def architectures(contents: Contents, own: Collection[str], wanted: Collection[str], stated: bool) -> Iterator[Finding]:
    """Report each of the `own` binaries that has GPU code but lacks a `wanted` architecture.

    No GPU code at all is fine unless the audit's settings `stated` them: not every package of a build has any.
    """
    codes = in_order(filter(None, map(code_named, wanted)))
    holders = {path: held for path in own if (held := contents.binaries[path].gpu_code)}
    if stated and codes and not holders:
        problem = f"none of its own binaries holds GPU code, though {', '.join(codes)} is asked for"
        yield Finding(contents.name, "cuda", problem, "Build it with CUDA, or correct `audit.cuda` or `audit.own`.")
    for path, held in holders.items():
        # sm_90a runs on the same GPU as sm_90.
        usable = held | {code.rstrip("af") for code in held if code.startswith("sm_")}
        if missing := [code for code in codes if code not in usable]:
            problem = f"it lacks GPU code for {', '.join(missing)}, and has {', '.join(in_order(held))}"
            fix = "Add them to its target's CUDA_ARCHITECTURES, or list what it should hold in `audit.cuda`."
            yield Finding(path, "cuda", problem, fix)
