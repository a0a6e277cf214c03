"""The rules that give a function the same name and file in every run, wherever its code was checked out.

Profilers add whatever they know to a name: addresses, line numbers, thread ids, how the function was compiled. All of
it can change while the function does not, and would then look like a new function.
"""

import posixpath
import re
from functools import lru_cache
from urllib.parse import unquote

from benchlake.models.profiles.profile import Function

UNKNOWN = "[unknown]"
"""The name of code without a symbol, in no known binary."""
ANONYMOUS = "(anonymous)"
TOP_LEVEL = "(top level)"
"""The name for a script's own statements."""
MAX_NAME_LENGTH = 300
"""Longer names and paths are cut. Without its template arguments, even a C++ name is far shorter."""
MAX_WRITTEN_LENGTH = 4096
"""The rules see only this much of a name, which bounds their time. It leaves room for long template arguments."""

# The profiles of one ingest share most of their names. This is enough for a large program.
_CACHED_NAMES = 2**15
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")

# perf's offset into a function, and the mark of a calling convention on Go's symbols
_OFFSET = re.compile(r"(?:\.abi0)?\+0x[0-9a-f]+$|\.abi0$")

_NOT_A_FUNCTION = re.compile(
    r"""
    \(root\)
    | runtime\.(?:asyncPreempt2?|goexit)    # Go interrupts a function with the first, and ends stacks with the second.
    | [Tt]hread\ \((?:0x)?[0-9A-Fa-f]+\).*  # py-spy --threads
    | process\ \d+:.*                       # py-spy --subprocesses, with the whole command line
    | \[.*tid=\d+\]                         # async-profiler --threads
    | \[self\] | (?:CPU|UNMANAGED_CODE)_TIME  # How pyinstrument and dotnet-trace mark a function's own time
    """,
    re.VERBOSE,
)
_NO_SYMBOL = re.compile(r"(?:0x[0-9a-fA-F]+|[0-9a-f]{12,16}|\?+|\[unknown\]|<unknown>|)")
_SPELLINGS_OF_ANONYMOUS = frozenset({ANONYMOUS, "(anonymous function)", "<anonymous>"})

# Frames that have their file in their name, by profiler.
_NAME_WITH_FILE = tuple(
    map(
        re.compile,
        (
            # V8's map for perf. The mark after the colon says how far the function was optimised.
            r"(?:JS|LazyCompile|Function|Script|Eval):[*~^+]?'?(?P<name>(?:[gs]et )?\S*) (?P<file>.+?)(?::\d+){0,2}",
            # Python's map for perf
            r"py::(?P<name>[^:]+):(?P<file>.+)",
            # py-spy: Python's frames, and those of native code and of scripts without a suffix
            r"(?P<name>\S+) \((?P<file>.+\.py)(?::\d+)?\)",
            r"(?P<name>.+?) \((?P<file>[^()]*\.\w[\w.]{0,20}|<[^()]*>|[^()]+(?=:\d))(?::\d+)?\)",
            # rbspy
            r"(?P<name>.+?) - (?P<file>\S+\.rb|\(unknown\))(?::\d+)?",
        ),
    )
)

# Each match is replaced, in this order.
_NAME_RULES = tuple(
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        # How async-profiler and stackcollapse mark compiled, inlined and kernel frames
        (r"_\[[jikw01]\]$", ""),
        # A line of the function, or a symbol's version
        (r":\d+$|@@?[A-Z][A-Z_]*[\d.]+$", ""),
        # The copies of a function that GCC and LLVM specialise or split
        (r"\.(?:isra|constprop|part|lto_priv|llvm|__uniq|cold)\.\d.*| ?\[clone \..*", ""),
        (r"^(?!main\.)(\w+)\.cold$", r"\1"),
        # The hashes in Rust's symbols, demangled or not
        (r"::h[0-9a-f]{16}$|\[[0-9a-f]{8,16}\](?=::)|17h[0-9a-f]{16}(?=E$)", ""),
        # Rust's way to start type arguments, which are removed with C++'s
        (r"::<(?!impl )", "<"),
        # Go's name for a package that was given as a list of files
        (r"^command-line-arguments(?:_test)?\.", "main."),
        # Go's type arguments
        (r"\[(?:\.\.\.|go\.shape\.)(?:.*\]|.*)", ""),
        # A method in Java's map for perf, as in `Ljava/util/HashMap;::put`, and after stackcollapse
        (r"^L?((?:[a-z]\w*/)+[\w$]+)(?:;\.|;::|:\.|:::)([\w$<>]+).*", r"\1.\2"),
        # The numbers and addresses of classes and methods that Java generates
        (r"\$\$Lambda[$/.+][\d$/.+]*(?:x[0-9a-f]+[\d/.]*)?(?=\.\D)", "$$Lambda"),
        (r"[/.+]0x[0-9a-f]{8,}(?:[/.]\d+)?(?=\.)", ""),
        (r"(lambda\$\w+|\$Proxy|Generated\w{1,30}Accessor)(?:\$|(?<=[yr]))\d+\b", r"\1"),
        # Any other address
        (r"(?: at |@)0x[0-9a-fA-F]{6,}", ""),
    )
)
_JAVA_METHOD = re.compile(r"(?:[a-z_]\w*/)+[A-Z][\w$]*\.[\w$<>]+")
# An operator's symbol is one token, so that it is not taken for a bracket.
_BRACKET_OR_TEXT = re.compile(r"operator ?(?:\(\)|<=>|<<=?|>>=?|[<>]=?|->\*?)|->|\w+|.")
_QUALIFIERS = re.compile(r"(?<=\))(?: const| volatile| &&?)+")
_RETURN_TYPE = re.compile(r"(?:(?!operator)[\w:*&]+ )+(?=operator|[\w(][^ ]*(?: namespace\)[^ ]*)?$)")

GO_LIBRARY = (
    "archive|bufio|bytes|cmp|compress|container|context|crypto|database|debug|embed|encoding|errors|expvar|flag|fmt|go|"
    "hash|html|image|index|internal|io|iter|log|maps|math|mime|net|os|path|plugin|reflect|regexp|runtime|slices|sort|"
    "strconv|strings|sync|syscall|testing|text|time|unicode|unique|vendor|weak"
)
"""A pattern for the first part of each import path in Go's standard library."""
# Where other people's code is installed. The start of the path, which differs between machines, is replaced.
_LIBRARY_FOLDERS = tuple(
    (re.compile(pattern), folder)
    for pattern, folder in (
        (r"(?:.*/)?(?:site|dist)-packages/", "site-packages/"),
        (r"(?:.*/)?node_modules/", "node_modules/"),
        (r".*/lib(?:64)?/python\d[\d.]*t?/", "lib/python/"),
        (
            rf"(?:.*/(?:go|golang|go-?\d[^/]*|toolchain@[^/]*|go/\d[^/]*/\w+)|\$GOROOT)/src/(?=(?:{GO_LIBRARY})/)",
            "go/src/",
        ),
        (r".*/pkg/mod/", "pkg/mod/"),
        (r".*/\.?cargo/registry/src/[^/]+/", ".cargo/registry/"),
        (r"/rustc/[0-9a-f]+/|.*/rustlib/src/rust/|/rust/(?=deps/)", "rustc/"),
        (r".*/gems/(?=[^/]+-\d)", "gems/"),
        (r"/usr/(?:local/)?include/(?:c\+\+/[\d.]+/)?", "/usr/include/"),
        (r"/(?:usr/)?lib(?:32|64)?/(?:.*/)?", "/usr/lib/"),
    )
)
# A library's version in its folder or file, and the hash in the name of a binary that cargo built
_VERSION = re.compile(r"(?:@v|-)\d+\.\d+\.\d+[^/]{0,60}(?=/)|(?<=\.so)\.[\d.]+$|-[0-9a-f]{16}$")
_NO_FILE = re.compile(r"\?*|\[unknown\]|\(unknown\)|inlined|//anon|.*\b(?:perf-\d+\.map|jitted-\d+-\d+\.so)")
_ABSOLUTE = re.compile(r"/|[A-Za-z]:/|\.\./")
# These files are known by their folder, which is never the checkout itself.
_NAMED_BY_FOLDER = frozenset({"__init__.py", "__main__.py", "mod.rs"})


def stable_function(name: str, file: str | None = None) -> Function | None:
    """The function that a profiler's frame stands for, or None if it is no function, such as a thread's label."""
    return _stable_function(name[:MAX_WRITTEN_LENGTH], file and file[-MAX_WRITTEN_LENGTH:])


@lru_cache(_CACHED_NAMES)
def _stable_function(name: str, file: str | None) -> Function | None:
    name = _OFFSET.sub("", _printable(name))
    if _NOT_A_FUNCTION.fullmatch(name):
        return None
    for pattern in _NAME_WITH_FILE:
        if found := pattern.fullmatch(name):
            name = found["name"] or ANONYMOUS
            file = found["file"]
            break
    file = stable_file(file) if file else None
    name = _stable_name(name)
    if _NO_SYMBOL.fullmatch(name):
        name = f"[{posixpath.basename(file).strip('[]')}]" if file else UNKNOWN
    elif name in _SPELLINGS_OF_ANONYMOUS and file:
        name = anonymous_in(posixpath.basename(file))
    return Function(name[:MAX_NAME_LENGTH], file)


def anonymous_in(place: str) -> str:
    """The name for the anonymous functions of a function or a file. A line number would change with every edit."""
    return f"(anonymous in {place[:MAX_NAME_LENGTH]})"


def without_call_context(name: str) -> str:
    """A function of callgrind's without the depth of its recursion and its callers, as in `walk'2'main`."""
    return re.split(r"(?<=[^<&, ])'", name[:MAX_WRITTEN_LENGTH], maxsplit=1)[0]


@lru_cache(_CACHED_NAMES)
def stable_file(path: str) -> str | None:
    """The part of a path that is the same on every machine and in every checkout.

    Nothing in an absolute path says where the checkout ends, so of the project's own files only the name is kept.
    """
    path = _printable(path).replace("\\", "/").removesuffix(" (deleted)")
    if _NO_FILE.fullmatch(path):
        return None
    if path.startswith(("file://", "http://", "https://")):
        path = "/" + unquote(re.split("[?#]", path)[0]).split("/", 3)[-1]
    path = _printable(posixpath.normpath(path))
    return _VERSION.sub("", _without_local_folders(path))[-MAX_NAME_LENGTH:] or None


def file_of_compiled(source: str, binary: str) -> str:
    """The path by which to know a function, when a profiler gives both.

    It is the source file, unless the binary is the system's. Those have relative paths that look like a project's.
    """
    is_in_library = is_library_file(stable_file(binary[-MAX_WRITTEN_LENGTH:]) or "")
    return source if stable_file(source[-MAX_WRITTEN_LENGTH:]) and not is_in_library else binary


def is_library_file(file: str) -> bool:
    """Whether a stable file is an installed library's, the runtime's or the system's."""
    return file.startswith((*(folder for _, folder in _LIBRARY_FOLDERS), "node:", "<frozen ", "["))


def _without_local_folders(path: str) -> str:
    for pattern, folder in _LIBRARY_FOLDERS:
        if found := pattern.match(path):
            return folder + path[found.end() :]
    if not _ABSOLUTE.match(path):
        return path
    parts = path.split("/")
    return "/".join(parts[-2:]) if parts[-1] in _NAMED_BY_FOLDER else parts[-1]


def _printable(text: str) -> str:
    return _UNPRINTABLE.sub(" ", text).strip()


@lru_cache(_CACHED_NAMES)
def _stable_name(name: str) -> str:
    for pattern, replacement in _NAME_RULES:
        name = pattern.sub(replacement, name)
    # V8 names compiled regular expressions by their text.
    if ("(" in name or "<" in name) and not name.startswith("RegExp:"):
        name = _without_signature(name)
    return name.replace("/", ".") if _JAVA_METHOD.fullmatch(name) else name


def _without_signature(name: str) -> str:
    """The name without parameters, template arguments and return type, which only some profilers print.

    Those brackets follow a word. Others are part of the name, as in `main.(*T).Run` and `<T as Read>::read`.
    """
    kept: list[str] = []
    depth = 0
    for token in _BRACKET_OR_TEXT.findall(_QUALIFIERS.sub("", name)):
        if depth:
            depth += (token in "(<") - (token in ")>")
        elif token in "(<" and kept and (kept[-1][-1].isalnum() or kept[-1].startswith(("operator", "_"))):
            depth = 1
        else:
            kept.append(token)
    short = "".join(kept)
    return_type = _RETURN_TYPE.match(short) if short != name else None
    return short[return_type.end() :] if return_type else short
