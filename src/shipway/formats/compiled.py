"""How a binary was compiled, as far as its build told."""

import msgspec

ANY_BINARY = "*"


class Compiled(msgspec.Struct, frozen=True, kw_only=True):
    file: str
    """The binary's file name; ANY_BINARY stands for all that a binding's own build compiled."""
    is_module: bool = False
    """Whether it is only ever loaded on demand."""
    build_folder: str = ""
    """The folder of a shared library that is not installed."""
    configuration: str = ""
    flags: tuple[tuple[str, ...], ...] = ()
    """The options that decide its code: a set for each group of C and C++ sources that went into it."""
    static_libraries: tuple[str, ...] = ()
    """The paths of those from outside the build that were linked into it."""
    shared_libraries: tuple[str, ...] = ()
    """The paths of those from outside the build that it links."""
    fetched: tuple[str, ...] = ()
    """The names of the declared content whose sources or headers went into it."""
    python_folders: tuple[str, ...] = ()
    """The folders of site-packages whose sources or headers went into it, such as pybind11."""
