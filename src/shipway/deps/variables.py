"""Distinguish search paths, such as PATH, from variables that name one folder, such as CUDA_PATH."""

import re

_LISTS = re.compile(
    r"(C|CLASS|INFO|LIB|MAN|PYTHON|WINE)?PATH|(\w+_)?(LIBRARY|INCLUDE|FRAMEWORK)_PATH"
    r"|(ACLOCAL|CMAKE_\w+|COMPILER|LD_RUN|NODE|PKG_CONFIG)_PATH",
    re.IGNORECASE,
)


def is_search_path(name: str) -> bool:
    """Whether a dep's value goes in front of the variable's, rather than in its place."""
    return _LISTS.fullmatch(name) is not None
