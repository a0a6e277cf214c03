"""Which frames are a test's own, so that its part can be cut out of a profile that covers several tests."""

import re
from collections.abc import Iterable

_PREFIXES = ("Benchmark", "BM_", "bench_", "benchmark_", "test_", "time_")
TEST_FRAME = r"(?:^|[.:])(?:Benchmark(?![a-z])|BM_|bench_|benchmark_|test_|time_)\w*(?:\.func[\d.]+)?$"
"""Matches the name of a function that is a test of Go, pytest, asv, Google Benchmark or the like."""

# What follows a test's function in its id: its parameters, and its mode in JMH.
_PARAMETERS = re.compile(r"[\[({].*")
_WORD = re.compile(r"[A-Za-z_]\w*")
_CLOSURE = re.compile(r"\(anonymous in (.*)\)|(.*?)(?:\.func[\d.]+|-range\d+|\.<locals>\..*|::\{\{closure\}\})+")


def frames_of_tests(test_ids: Iterable[str], names: Iterable[str]) -> dict[str, frozenset[str]]:
    """For each test, those of the functions' names that are the test itself or a closure of it. There may be none.

    A name such as `parse` may as well be of a function that several tests call. It counts only where every test has
    one. A name such as `BenchmarkParse` or `test_parse` always counts.
    """
    by_word: dict[str, set[str]] = {}
    for name in names:
        by_word.setdefault(last_word(name), set()).add(name)
    marked = {test: _frames(test, by_word, is_marked=True) for test in test_ids}
    if len(marked) == 1 or any(marked.values()):
        return marked
    plain = {test: _frames(test, by_word, is_marked=False) for test in marked}
    return plain if all(plain.values()) else marked


def last_word(name: str) -> str:
    """A function's name without its package or class. For a closure, that of the function around it."""
    if closure := _CLOSURE.fullmatch(name):
        name = closure[1] or closure[2]
    return name.replace("::", ".").rpartition(".")[2]


def _frames(test_id: str, by_word: dict[str, set[str]], *, is_marked: bool) -> frozenset[str]:
    """The functions named by the last word of the id that names any. Of namesakes, those whose class the id names."""
    words = _WORD.findall(_PARAMETERS.sub("", test_id))
    marked_words = [word for word in words if re.search(TEST_FRAME, word)]
    if not is_marked:
        tried = words[::-1]
    elif marked_words:
        tried = marked_words[-1:]
    else:
        tried = [prefix + word for word in words[::-1] for prefix in _PREFIXES]
    found = next((by_word[word] for word in tried if word in by_word), set())
    in_common = {name: len(set(_WORD.findall(name)) & set(words)) for name in found}
    return frozenset(name for name in found if in_common[name] == max(in_common.values()))
