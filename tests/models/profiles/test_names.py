from pathlib import Path

import pytest

from benchlake.models.profiles.names import MAX_NAME_LENGTH, is_library_file, stable_function, without_call_context

NAMES = {
    "command-line-arguments.escape": "main.escape",
    "example.com/shop.Map[go.shape.int,go.shape.[]uint8].func1": "example.com/shop.Map.func1",
    "main.(*Tree[...]).Walk": "main.(*Tree).Walk",
    "runtime.memmove.abi0": "runtime.memmove",
    "parse.constprop.0.isra.0+0x1f": "parse",
    "parse.cold": "parse",
    "memcpy@@GLIBC_2.14": "memcpy",
    "F::operator<(F const&) const [clone .isra.0]": "F::operator<",
    "F::operator()(int) const": "F::operator()",
    "operator new(unsigned long)": "operator new",
    "void* operator new(unsigned long)": "operator new",
    "(anonymous namespace)::leaf(long)": "(anonymous namespace)::leaf",
    "unsigned long (anonymous namespace)::sum<int>(int)": "(anonymous namespace)::sum",
    "void std::sort<int*, main::{lambda(int, int)#1}>(int*, int*)": "std::sort",
    "std::vector<int, std::allocator<int> >::push_back(int&&)": "std::vector::push_back",
    "shop::cart::total::h0123456789abcdef": "shop::cart::total",
    "<alloc::vec::Vec<T> as core::ops::Drop>::drop": "<alloc::vec::Vec as core::ops::Drop>::drop",
    "core[5f2a9c01d3e4b678]::ptr::drop_in_place::<u8>": "core::ptr::drop_in_place",
    "java/util/HashMap.put_[j]": "java.util.HashMap.put",
    "Lio/netty/Loop;.run(Ljava/lang/Str": "io.netty.Loop.run",
    "shop/Cart$$Lambda$14/0x0000000800c03000.apply_[i]": "shop.Cart$$Lambda.apply",
    "shop/Cart$$Lambda$14.1616974404.apply": "shop.Cart$$Lambda.apply",
    "shop/Cart$$Lambda.0x00007f11a8000a00.apply": "shop.Cart$$Lambda.apply",
    "java/lang/invoke/LambdaForm$MH.0x0000000800c04400.invoke": "java.lang.invoke.LambdaForm$MH.invoke",
    "jdk.proxy2.$Proxy17.call": "jdk.proxy2.$Proxy.call",
    "shop.Cart.lambda$sum$12": "shop.Cart.lambda$sum",
    "shop/Cart.<init>:42": "shop.Cart.<init>",
    "0x00007f3a11c04400": "[unknown]",
    "red\x1b[31m\nline": "red [31m line",
}
UNCHANGED = [
    *("net/http.(*Server).Serve", "github.com/Shop/Cart.Total", "main.cold", "main.run.func2", "sha256", "deadbeef"),
    *("enc.<locals>.<listcomp>", "<module>", "(below main)", "(garbage collector)", "get size", "RegExp: a(b|c)"),
    *("memcpy@plt", "process_item", "thread_main", "shop.Cart$1.run"),
]
FILES = {
    "/home/ci/app/src/parse.c": "parse.c",
    "C:\\ci\\app\\parse.c": "parse.c",
    "../../app/parse.c": "parse.c",
    "./src/../src/parse.c": "src/parse.c",
    "/ci/app/shop/__init__.py": "shop/__init__.py",
    "file:///ci/my%20app/my%20page.js": "my page.js",
    "https://localhost:4000/static/page.js?v=12": "page.js",
    "/ci/target/release/deps/bench-0123456789abcdef": "bench",
    "/tmp/perf-4120.map": None,
    "???": None,
}
LIBRARY_FILES = {
    "/ci/.venv/lib/python3.12/site-packages/yaml/parser.py": "site-packages/yaml/parser.py",
    "/opt/python/3.11.7/lib/python3.11/json/encoder.py": "lib/python/json/encoder.py",
    "file:///ci/node_modules/.pnpm/a@1.0.0/node_modules/a/index.js": "node_modules/a/index.js",
    "node:internal/fs": "node:internal/fs",
    "/opt/hostedtoolcache/go/1.22.1/x64/src/sort/sort.go": "go/src/sort/sort.go",
    "/ci/go/pkg/mod/golang.org/toolchain@v0.0.1-go1.23.0.linux-amd64/src/sort/sort.go": "go/src/sort/sort.go",
    "/ci/go/pkg/mod/golang.org/x/text@v0.14.0/width/width.go": "pkg/mod/golang.org/x/text/width/width.go",
    "/ci/.cargo/registry/src/index-6f17d22bba15001f/itoa-1.0.11/src/lib.rs": ".cargo/registry/itoa/src/lib.rs",
    "/rustc/59807616e1fa/library/core/src/ptr/mod.rs": "rustc/library/core/src/ptr/mod.rs",
    "/rust/deps/hashbrown-0.16.1/src/map.rs": "rustc/deps/hashbrown/src/map.rs",
    "/usr/include/c++/12/bits/stl_algo.h": "/usr/include/bits/stl_algo.h",
    "/lib/x86_64-linux-gnu/libstdc++.so.6.0.30": "/usr/lib/libstdc++.so",
}


@pytest.mark.parametrize(("written", "name"), [*NAMES.items(), *zip(UNCHANGED, UNCHANGED, strict=True)])
def test_a_name_loses_only_what_changes_by_itself(written, name):
    assert stable_function(written) == (name, None)
    assert stable_function(name) == (name, None)


@pytest.mark.parametrize(("written", "file"), [*FILES.items(), *LIBRARY_FILES.items()])
def test_a_file_loses_its_machines_folders(written, file):
    assert stable_function("f", written) == ("f", file)
    assert stable_function("f", file) == ("f", file)
    assert is_library_file(file or "") == (written in LIBRARY_FILES)


@pytest.mark.parametrize(
    ("written", "function"),
    [
        ("dumps (json/__init__.py:238)", ("dumps", "json/__init__.py")),
        ("escape (/ci/my app (2)/html.py:3)", ("escape", "html.py")),
        ("escape (html.py)", ("escape", "html.py")),
        ("<module> (<string>:1)", ("<module>", "<string>")),
        ("<module> (pytest:8)", ("<module>", "pytest")),
        ("0x7f3a11c04400 (libc.so.6)", ("[libc.so]", "libc.so")),
        ("py::escape:/ci/app/html.py", ("escape", "html.py")),
        ("LazyCompile:~escape /ci/app/html.js:4", ("escape", "html.js")),
        ("JS:* /ci/app/html.js:4:17", ("(anonymous in html.js)", "html.js")),
        ("block in total - /ci/app/cart.rb:12", ("block in total", "cart.rb")),
    ],
)
def test_a_file_within_a_name_is_taken_out(written, function):
    assert stable_function(written) == function


@pytest.mark.parametrize("label", ["(root)", "runtime.asyncPreempt.abi0", "thread (0x7F3A): Main", "[main tid=41]"])
def test_some_frames_are_no_functions(label):
    assert stable_function(label) is None


def test_callgrinds_context_is_cut_but_not_a_rust_lifetime():
    assert without_call_context("walk(int)'2'main") == "walk(int)"
    assert without_call_context("Parser<'a, 'b>::next'main") == "Parser<'a, 'b>::next"


def test_long_names_are_cut():
    assert [len(text) for text in stable_function("x" * 10**6, "y" * 10**6)] == [MAX_NAME_LENGTH] * 2


def rows_of_the_manual(heading):
    page = (Path(__file__).parents[3] / "docs/profile-formats.md").read_text()
    section = page.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    rows = [
        [cell.strip(" `") or None for cell in line.split("|")[1:-1]] for line in section.split("\n") if "| `" in line
    ]
    assert rows
    return rows


def test_the_manuals_examples():
    for written, name, file in rows_of_the_manual("Names"):
        assert stable_function(written) == (name, file)
    for path, file in rows_of_the_manual("Files"):
        assert stable_function("f", path).file == file
