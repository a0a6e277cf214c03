"""From a function as a profiler spells it to the function in the source."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from benchlake.models.code.commits import TouchedFile
from benchlake.models.code.outlines.languages import is_source
from benchlake.models.code.uses import short_name
from benchlake.models.csit.node_sources import source_spellings
from benchlake.models.profiles.names import is_library_file, stable_function

# Each match is replaced, in this order. Code without a name belongs to the function around it.
_TO_SOURCE = tuple(
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        # V8's nameless functions, accessors, constructors, and receivers that are no class
        (r"^\(anonymous in (.*)\)$", r"\1"),
        (r"^(?:get|set|new|async) |^(?:Object|Module|exports|module\.exports)\.| \[as \w+\]$", ""),
        # Go's closures, method values and type arguments
        (r"(?<=\w)(?:[.-](?:func|gowrap|deferwrap|range)\d+(?:\.\d+)*)+$|-fm$|\[[^\]]*\](?=\.|\)|$)(?<!^)", ""),
        # Python's local functions, lambdas and comprehensions
        (r"\.<(?:locals|lambda|\w+comp|genexpr)>", ""),
        # Rust's closures and trait methods
        (r"::\{+closure[#\d]*\}+", ""),
        (r"<(?:impl .* for )?&?([\w:]+)(?: as .*)?>(?=::)", r"\1"),
        # C++'s lambdas, unnamed namespaces and operators
        (r"::(?:\{lambda|\$_\d|'lambda).*|\(anonymous namespace\)::|\[abi:\w+\]", ""),
        (r"\boperator\b.+", "operator"),
        # Java's lambdas, constructors and inner classes
        (r"lambda\$(\w+?)(?:\$\d+)?$", r"\1"),
        (r"(\w+)(?:\.|::)<init>$", r"\1.\1"),
        (r"(?<=\w)\$\d+(?=\.)", ""),
        (r"(?<=\w)\$(?=\w)", "."),
        # What links a call to a shared library
        (r"@plt$", ""),
    )
)
_SEPARATOR = re.compile(r"[./:()*#\s]+")
_SCRIPT_ENDING = re.compile(r"\.[cm]?[jt]sx?$")
# Ranges are ranked again at each analysis, against the same names.
_CACHED_SYMBOLS = 2**12


class Symbol(NamedTuple):
    """A function or a graph node, as far as its name and file tell."""

    spellings: tuple[str, ...]
    """What the source may call it, without any scope, the likeliest first."""
    scopes: tuple[str, ...]
    """Its packages, namespaces and classes, the outermost first."""
    file: str | None

    @property
    def name(self) -> str:
        return self.spellings[0]


class Definitions(NamedTuple):
    """Where some files define a symbol, as pairs of a path and a function's dotted name."""

    own: frozenset[tuple[str, str]]
    namesakes: frozenset[tuple[str, str]]
    """Functions of that name whose file or class does not fit."""
    paths: frozenset[str]
    """The symbol's files, including those in which it was not found by name."""


@lru_cache(_CACHED_SYMBOLS)
def parse_symbol(name: str, file: str | None = None) -> Symbol:
    """Return the symbol for a name as any profiler spells it."""
    stable = stable_function(name, file)
    text = stable.name if stable else name
    for pattern, replacement in _TO_SOURCE:
        text = pattern.sub(replacement, text)
    *scopes, last = [part for part in _SEPARATOR.split(text) if part] or [name]
    # The whole of a given path tells more than the part that is the same in every run.
    path = file.replace("\\", "/") if file else stable.file if stable else None
    return Symbol(tuple(source_spellings(last)), tuple(scopes), path)


def find_definitions(symbol: Symbol, files: Iterable[TouchedFile]) -> Definitions:
    """Return the functions that fit the symbol best, among the files of a range."""
    fits: dict[tuple[str, str], tuple[int, ...] | None] = {}
    agreements: dict[str, int] = {}
    files = list(files)
    later_paths = {file.old_path: file.path for file in files if file.old_path}
    for file in files:
        path = later_paths.get(file.path, file.path)
        agreements[file.path] = _shared_ending(symbol, path)
        for name in _names_like(symbol, file):
            fits[file.path, name] = _fit(symbol, name, path, agreements[file.path])
    best = max(filter(None, fits.values()), default=None)
    own = frozenset(place for place, fit in fits.items() if fit and fit == best)
    closest = max(agreements.values(), default=0)
    paths = {path for path, _ in own} or {path for path, shared in agreements.items() if shared == closest > 0}
    is_foreign = bool(symbol.file and is_library_file(symbol.file))
    return Definitions(own, frozenset() if is_foreign else frozenset(fits) - own, frozenset(paths))


def _names_like(symbol: Symbol, file: TouchedFile) -> list[str]:
    """Return the file's functions whose last part is a spelling of the symbol. A class stands for its constructor."""
    endings = (*symbol.spellings, f"{symbol.name}.constructor")
    names = (*file.defines, *(function.name for function in file.functions))
    return [name for name in names if name.endswith(endings) and short_name(_as_called(name)) in symbol.spellings]


def _as_called(name: str) -> str:
    return name.removesuffix(".constructor")


def _fit(symbol: Symbol, name: str, path: str, shared_ending: int) -> tuple[int, ...] | None:
    """Return how well a function of the right name fits, as numbers to sort by, or None if it is another function."""
    *scopes, last = _as_called(name).split(".")
    if symbol.file and is_source(symbol.file) and not shared_ending:
        return None
    folders = path.replace("-", "_").rpartition(".")[0].split("/")
    if symbol.scopes and not _scopes_agree(symbol.scopes[-1].replace("-", "_"), scopes, folders, path, shared_ending):
        return None
    found = sum(scope.replace("-", "_") in (*scopes, *folders) for scope in symbol.scopes)
    is_exact = bool(symbol.scopes) and all(scope in symbol.scopes for scope in scopes)
    # A node's function and its inline function are both the node, so a node's spellings are equally good.
    spelling = 0 if "-" in symbol.name else -symbol.spellings.index(last)
    return shared_ending, found, is_exact, spelling


def _scopes_agree(innermost: str, scopes: list[str], folders: list[str], path: str, shared_ending: int) -> bool:
    """True if a symbol whose innermost scope is this can be a function that has these scopes in the source."""
    if scopes and scopes[-1] == innermost:
        return True
    if path.endswith(".go"):
        # Go spells a method with its type, and a function with its folder. A module's top folder may have any name.
        is_in_package = innermost == "main" or len(folders) == 1 or folders[-2] == innermost or shared_ending > 0
        return not scopes and is_in_package and not innermost[0].isupper()
    if scopes:  # some profilers of scripts give the module and leave out the class
        return innermost == folders[-1] and path.endswith((".py", ".js", ".ts")) and not innermost[0].isupper()
    return not innermost[0].isupper() or innermost == folders[-1]


def _shared_ending(symbol: Symbol, path: str) -> int:
    """Return how many of their last parts the symbol's file and a path of the repository share."""
    if not symbol.file:
        return 0
    # A profile names the JavaScript that TypeScript was compiled to.
    given = _SCRIPT_ENDING.sub(".js", symbol.file).split("/")
    own = _SCRIPT_ENDING.sub(".js", path).split("/")
    shared = 0
    while shared < min(len(given), len(own)) and given[-1 - shared] == own[-1 - shared]:
        shared += 1
    # The project may be installed among the libraries, but then a file's name alone proves nothing.
    return 0 if shared == 1 and is_library_file(symbol.file) and len(given) > 2 else shared
