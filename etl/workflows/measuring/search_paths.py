"""PATH and PYTHONPATH for a work tree, so that its code is found before an installed copy or the user's checkout."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from benchlake.etl.workflows.measuring.repository import Repository

# Where Python projects usually keep their packages.
_SOURCE_FOLDERS = ("", "src", "lib", "python")


def search_paths(repository: Repository, tree: Path, scripts: Sequence[Path]) -> dict[str, str]:
    """The variables to run the benchmark with in this built tree. `scripts` are the files that it names outside."""
    variables = {"PATH": _in_front_of("PATH", _counterparts("PATH", repository, tree))}
    folders = _counterparts("PYTHONPATH", repository, tree)
    # A build that makes its own virtual environment has installed the commit there, perhaps with compiled parts.
    places = dict.fromkeys([tree / repository.subfolder, tree])
    has_own_environment = any(any(place.glob("*/pyvenv.cfg")) for place in places)
    if not has_own_environment:
        folders += filter(_has_python, (place / name for place in places for name in _SOURCE_FOLDERS))
    # Python looks beside a script first, and beside one in the user's checkout lies the checkout's code.
    beside = [path.resolve().parent for path in scripts if path.suffix == ".py"]
    if any(folder.is_relative_to(repository.root) for folder in beside):
        variables["PYTHONSAFEPATH"] = "1"
        folders += [*_in_tree(beside, repository, tree), *beside]
    if folders:
        variables["PYTHONPATH"] = _in_front_of("PYTHONPATH", folders)
    return variables


@contextmanager
def exported(variables: Mapping[str, str]) -> Iterator[None]:
    """Set these environment variables within the block, so that every command that starts there inherits them."""
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(before)


def _in_front_of(variable: str, folders: Sequence[Path]) -> str:
    """The value of a search path such as PATH, with `folders` put first."""
    return os.pathsep.join(filter(None, [*map(str, folders), os.environ.get(variable)]))


def _counterparts(variable: str, repository: Repository, tree: Path) -> list[Path]:
    """The tree's own version of each folder in this variable that lies in the user's checkout."""
    entries = filter(os.path.isabs, os.environ.get(variable, "").split(os.pathsep))
    return _in_tree([Path(entry).resolve() for entry in entries], repository, tree)


def _in_tree(folders: Sequence[Path], repository: Repository, tree: Path) -> list[Path]:
    """The tree's own version of each of these folders that lies in the user's checkout."""
    return [tree / each.relative_to(repository.root) for each in folders if each.is_relative_to(repository.root)]


def _has_python(folder: Path) -> bool:
    """True if it has modules or packages, and none would hide one of the standard library."""
    names = {path.stem for path in folder.glob("*.py")} | {path.parent.name for path in folder.glob("*/__init__.py")}
    return bool(names) and "__init__" not in names and names.isdisjoint(sys.stdlib_module_names)
