"""Which major versions of CUDA, cuDNN and TensorRT the deps provide and need, and whether those agree."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from shipway.audit.contents import LIBRARY_NAME
from shipway.binaries.reading import DamagedBinary, read_binary
from shipway.project.platforms import Platform

# These are the libraries that carry their product's version. cuRAND and cuFFT have version numbers of their own.
_PRODUCTS = {
    "CUDA": r"lib(?:cudart|cublas|cublaslt)\.so\.(\d+)[.\d]*|(?:cudart|cublas|cublaslt)64_(\d\d)\d?\.dll",
    "cuDNN": r"libcudnn\.so\.(\d+)[.\d]*|cudnn64_(\d+)\.dll",
    "TensorRT": r"libnv(?:infer\w*|onnxparser)\.so\.(\d+)[.\d]*|nv(?:infer\w*?|onnxparser)_(\d+)\.dll",
}
_MAX_DEPTH = 3  # As in nvidia/cu13/lib and targets/x86_64-linux/lib.
_WITHOUT_LIBRARIES = re.compile(r"include|share|src|docs?|samples|stubs|sysroot|python[\d.]*|\..*")
_SHARED_PREFIXES = ("/", "/usr", "/usr/local")


@dataclass(frozen=True)
class Use:
    """A major version of CUDA, cuDNN or TensorRT that a dep or the toolkit provides or needs."""

    who: str
    verb: Literal["provides", "needs"]
    product: str
    major: int
    file: Path


def uses_in(dep: str, root: Path, platform: Platform) -> Iterator[Use]:
    who = f"the dep {dep}"
    # What else is installed in a prefix of the whole machine is no part of the dep.
    is_shared = root.as_posix() in _SHARED_PREFIXES
    for path in _libraries(root):
        if path.name.lower().endswith(".dll") != (platform.os == "windows"):
            continue
        if provided := _product_of(path.name):
            yield Use(who, "provides", *provided, path)
        elif not is_shared and not path.is_symlink():
            for needed in _needed_by(path, platform):
                if product := _product_of(needed):
                    yield Use(who, "needs", *product, path)
    # TensorRT links its CUDA runtime statically, so only a wheel's name tells which.
    for path in sorted(root.glob("tensorrt*.dist-info/METADATA")):
        if found := re.search(r"_cu(\d\d)[_-]", path.parent.name):
            yield Use(who, "needs", "CUDA", int(found[1]), path.parent)


def _libraries(root: Path) -> Iterator[Path]:
    for folder, folders, files in os.walk(root):
        is_deepest = len(Path(folder).relative_to(root).parts) >= _MAX_DEPTH
        folders[:] = [] if is_deepest else sorted(name for name in folders if not _WITHOUT_LIBRARIES.fullmatch(name))
        paths = (Path(folder, name) for name in sorted(files) if LIBRARY_NAME.fullmatch(name))
        yield from filter(Path.is_file, paths)


def _product_of(library: str) -> tuple[str, int] | None:
    for product, pattern in _PRODUCTS.items():
        if found := re.fullmatch(pattern, library.lower()):
            return product, int(found[1] or found[2])
    return None


def _needed_by(library: Path, platform: Platform) -> Sequence[str]:
    try:
        binary = read_binary(library)
    except DamagedBinary:  # It may be a library that the build never uses.
        return ()
    return binary.needed if binary and binary.runs_on(platform) else ()


def group_uses(uses: Sequence[Use]) -> dict[str, list[list[Use]]]:
    """Group the uses by product, then by dep and verb. The groups that provide a product come first."""
    grouped: dict[str, dict[tuple[str, str], list[Use]]] = {}
    for use in sorted(uses, key=lambda use: use.verb == "needs"):
        grouped.setdefault(use.product, {}).setdefault((use.who, use.verb), []).append(use)
    return {product: list(groups.values()) for product, groups in grouped.items()}


def version_mismatches(uses: Sequence[Use]) -> Iterator[str]:
    """Report each group whose major version differs from its product's first. One with several fits any of them."""
    for product, (first, *others) in group_uses(uses).items():
        for other in others:
            if not {use.major for use in first} & {use.major for use in other}:
                yield (
                    f"{describe(other)}, but {describe(first)}. Change one of them, so that both are for "
                    f"{product} {other[0].major} or both for {product} {first[0].major}."
                )


def describe(group: Sequence[Use]) -> str:
    use, majors = group[0], sorted({use.major for use in group})
    return f"{use.who} {use.verb} {use.product} {' and '.join(map(str, majors))} ({use.file.name})"
