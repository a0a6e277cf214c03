"""Whose code a function is: the project's own, a package's, or the language's. Judged by its name and file alone."""

import sys
from enum import IntEnum

import numpy as np
import polars as pl

from benchlake.models.arrays import Integers
from benchlake.models.profiles.names import GO_LIBRARY, is_library_file


class Owner(IntEnum):
    PROJECT = 0
    PACKAGE = 1
    """An installed package. It may be the project itself, as after `pip install .`."""
    PLATFORM = 2
    """The language's runtime and standard library, the system's libraries and the kernel."""


def _any_of(*patterns: str) -> str:
    return "|".join(f"(?:{pattern})" for pattern in patterns)


# Files are as `names.stable_file` leaves them. Any other library's file is the platform's.
_PACKAGE_FILE = r"(?:^|/)(?:site-packages|node_modules|pkg/mod|\.cargo/registry|gems|vendor|third_party)/"
# glibc's sources, as its debug information names them.
_PLATFORM_FILE = r"(?:^|/)sysdeps/|^(?:malloc|string|stdlib|stdio-common|libio|elf|csu|nptl)/[^/]+\.[cS]$"
_PLATFORM_NAME = _any_of(
    r"^(?:java|javax|jdk|sun|com[./]sun|kotlin|scala)[./]",
    r"^(?:\w+ )?[<&]*(?:std|core|alloc|hashbrown|__gnu_cxx|v8)::|^operator (?:new|delete)",
    r"^runtime[./]",
    r"^\((?:garbage collector|program|idle|root)\)$|^RegExp: |^<built-in |^<method '",
    r"^\[(?:unknown|kernel|vdso|lib)",
    r"^_*(?:GI_+|libc_|int_)?(?:malloc|calloc|realloc|free|mem(?:cpy|move|set|cmp|chr)|str(?:len|n?cmp|n?cpy|chr|str))"
    r"(?:_(?:avx|sse|evex|erms)\w*)?$",
)
_PACKAGE_NAME = r"^org[./](?:openjdk[./]jmh|junit)[./]|^benchmark::|^<?criterion::"
_GO_NAME = rf"^(?:{GO_LIBRARY})(?:/[\w/]+)?\."
# py-spy cuts a path down to the module's, as in `json/encoder.py`. A project's own module may have such a name too.
_SHORT_PYTHON_FILE = rf"^(?:{'|'.join(sorted(sys.stdlib_module_names))}|_pytest|pluggy|pytest_benchmark)(?:/.*)?\.py$"


def owners_of(functions: pl.DataFrame) -> Integers:
    """The Owner of each row of a table with `name` and `file`. What nothing marks as another's is the project's."""
    name = pl.col("name")
    file = pl.col("file")
    library_files = [each for each in functions["file"].drop_nulls().unique() if is_library_file(each)]
    # Folded stacks have no files, and -trimpath leaves only the package's folder.
    is_in_go_root = file.is_null() | file.str.contains(rf"^(?:{GO_LIBRARY})/.*\.(?:go|s)$")
    # Among JavaScript's functions, those without a file are built in, such as `sort`.
    is_built_in = file.is_null() & file.str.contains(r"\.[cm]?js$|^node:").any()
    has_whole_paths = file.str.contains("^(?:lib/python|site-packages)/").any()
    is_platform = pl.any_horizontal(
        file.is_in(library_files),
        file.str.contains(_PLATFORM_FILE),
        name.str.contains(_PLATFORM_NAME),
        name.str.contains(_GO_NAME) & is_in_go_root,
        is_built_in,
    )
    owner = (
        pl.when(file.str.contains(_PACKAGE_FILE) & ~file.str.starts_with("go/src/"))
        .then(Owner.PACKAGE.value)
        .when(is_platform)
        .then(Owner.PLATFORM.value)
        .when((file.str.contains(_SHORT_PYTHON_FILE) & ~has_whole_paths) | name.str.contains(_PACKAGE_NAME))
        .then(Owner.PACKAGE.value)
        .otherwise(Owner.PROJECT.value)
    )
    return functions.select(owner).to_series().to_numpy().astype(np.int64)
