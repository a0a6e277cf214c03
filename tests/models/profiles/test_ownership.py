"""Whose code a function is, from its name and path as a profiler writes them."""

import polars as pl
import pytest

from benchlake.models.profiles.names import stable_function
from benchlake.models.profiles.ownership import Owner, owners_of

PROJECT, PACKAGE, PLATFORM = Owner
PROFILES = {
    "python": [
        ("render", "/home/ann/shop/views.py", PROJECT),
        ("put", "/home/ann/shop/queue.py", PROJECT),
        ("dumps", "/usr/lib/python3.11/json/__init__.py", PLATFORM),
        ("_find_and_load", "<frozen importlib._bootstrap>", PLATFORM),
        ("get", "/home/ann/shop/.venv/lib/python3.11/site-packages/requests/api.py", PACKAGE),
    ],
    "py-spy's short paths": [("render", "shop/views.py", PROJECT), ("encode", "json/encoder.py", PACKAGE)],
    "go": [
        ("example.com/shop.Render", "/home/ann/go/src/example.com/shop/render.go", PROJECT),
        ("index.Build", "/home/ann/index/build.go", PROJECT),
        ("strings.Index", "/usr/local/go/src/strings/strings.go", PLATFORM),
        ("sort.Sort", "sort/sort.go", PLATFORM),
        ("encoding/json.Marshal", None, PLATFORM),
        ("runtime.mallocgc", None, PLATFORM),
        ("main.run", None, PROJECT),
        ("github.com/a/b.F", "/home/ann/go/pkg/mod/github.com/a/b@v1.2.3/b.go", PACKAGE),
    ],
    "node": [
        ("render", "file:///home/ann/shop/render.js", PROJECT),
        ("chunk", "file:///home/ann/shop/node_modules/lodash/chunk.js", PACKAGE),
        ("normalize", "node:path", PLATFORM),
        ("sort", None, PLATFORM),
        ("(garbage collector)", None, PLATFORM),
    ],
    "jvm": [
        ("org.shop.Cart.add", None, PROJECT),
        ("java/util/HashMap.get", None, PLATFORM),
        ("org.openjdk.jmh.runner.Runner.run", None, PACKAGE),
    ],
    "c and rust": [
        ("parse", "/home/ann/shop/build/shop", PROJECT),
        ("free_list", None, PROJECT),
        ("qsort", "/usr/lib/x86_64-linux-gnu/libc.so.6", PLATFORM),
        ("__memcpy_avx_unaligned_erms", None, PLATFORM),
        ("do_syscall_64", "[kernel.kallsyms]", PLATFORM),
        ("std::vector<int>::push_back(int const&)", None, PLATFORM),
        ("<alloc::vec::Vec<T> as core::clone::Clone>::clone", None, PLATFORM),
        ("shop::cart::add", None, PROJECT),
        ("serde::de", "/home/ann/.cargo/registry/src/index-1/serde-1.0.1/src/de.rs", PACKAGE),
    ],
}


@pytest.mark.parametrize("language", PROFILES)
def test_each_function_has_its_owner(language):
    rows = PROFILES[language]
    functions = [stable_function(name, file) for name, file, _ in rows]
    owners = owners_of(pl.DataFrame(functions, {"name": pl.String, "file": pl.String}, orient="row"))
    assert dict(zip(functions, owners, strict=True)) == dict(zip(functions, (row[2] for row in rows), strict=True))
