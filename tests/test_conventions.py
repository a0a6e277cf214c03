"""The rules in CONTRIBUTING.md that a program can check, beyond those of ruff and import-linter."""

import ast
import re
from collections import defaultdict

import pytest

from tests.conftest import CHECKOUT

_TYPE_NAME = re.compile(r"_?[A-Z][a-z]\w*")
# An escape, a set of characters, an f-string's field or a parenthesis.
_PATTERN_TOKEN = re.compile(r"\\.|\[(?:\\.|[^\]\\])+\]|(?P<name>\{[A-Z_]+\})|[()]")
_POSSESSIVE = re.compile(r"(?:[*+?]|\{+[\d,]+\}+)\+")


@pytest.fixture(scope="module")
def modules():
    """The syntax tree of each source file, by its path. `rglob` does not follow the links in benchlake/."""
    paths = [path for top in ("benchlake", "dash_app", "etl", "models") for path in (CHECKOUT / top).rglob("*.py")]
    return {path.relative_to(CHECKOUT).as_posix(): ast.parse(path.read_text()) for path in paths}


def defined_names(statement):
    if isinstance(statement, ast.ClassDef):
        return [statement.name]
    return [target.id for target in getattr(statement, "targets", []) if isinstance(target, ast.Name)]


def test_no_two_modules_define_a_type_of_the_same_name(modules):
    homes = defaultdict(set)
    for path, tree in modules.items():
        for name in (name for statement in tree.body for name in defined_names(statement)):
            if _TYPE_NAME.fullmatch(name):
                homes[name.lstrip("_")].add(path)
    assert homes["Alert"] == {"etl/snapshot/alerts.py"}
    assert {name: paths for name, paths in homes.items() if len(paths) > 1} == {}


def test_each_assignment_has_a_line_of_its_own(modules):
    stacked = [
        f"{path}:{node.lineno}"
        for path, tree in modules.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Tuple) and isinstance(node.value, ast.Tuple)
    ]
    assert stacked == []


def possessive_groups(line):
    """Yield each group of a line's patterns that is repeated possessively, and each `{NAME}` that is."""
    starts = []
    for token in _PATTERN_TOKEN.finditer(line):
        if token[0] == "(":
            starts.append(token.start())
        elif token[0] == ")" or token["name"]:
            start = starts.pop() if token[0] == ")" and starts else token.start()
            if _POSSESSIVE.match(line, token.end()):
                yield line[start : token.end()]


def test_only_atomic_groups_are_repeated_possessively(modules):
    """Before 3.11.5, Python loses its place in `(?:ab?c)*+`, and may never end (CPython issue 106052)."""
    assert list(possessive_groups(r"(?:a[)]\)(b))*+ (c)+ {D}{{1,2}}+ e++")) == [r"(?:a[)]\)(b))", "{D}"]
    lines = [(path, line) for path in modules for line in (CHECKOUT / path).read_text().splitlines() if "+" in line]
    assert [(path, group) for path, line in lines for group in possessive_groups(line) if group[:3] != "(?>"] == []
