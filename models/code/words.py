"""How far commits speak of the same things as some names do, by their subjects and paths."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from benchlake.models.code.commits import Commit
from benchlake.models.code.paths import FileRole, role_of

# `parseHTTPHeader`, `ip4base` and `l2bd` have the words parse, http, header, ip4, base, l2 and bd.
_WORD = re.compile(r"(?:[A-Z]+(?![a-z])|[A-Z]?[a-z]+)\d*")
# Words of one letter, and these, say nothing about what code does.
_EMPTY_WORDS = frozenset(
    "an and are bench benchmark by cc com cpp fn for from go hpp in is java js lib main of on or org perf py rs src "  # noqa: SIM905
    "test the to ts with".split()
)
# Enough for the paths and subjects of many ranges.
_CACHED_TEXTS = 2**15


class SharedWords(NamedTuple):
    share: float
    """From 0 to 1: how much of the names the commit mentions. A word that few commits have counts more."""
    words: list[str]
    """The most telling first."""


def shared_words(commits: Sequence[Commit], names: Iterable[str]) -> list[SharedWords]:
    """Return what each commit shares with the names. A word that is only in a few of its many files counts less."""
    wanted = Counter(word for name in names for word in words_of(name))
    mentions = [_mentions(commit, frozenset(wanted)) for commit in commits]
    commits_with = Counter(word for own in mentions for word in own)
    value = {word: count * math.log(1 + len(commits) / max(commits_with[word], 1)) for word, count in wanted.items()}
    total = sum(value.values())
    parts = [{word: value[word] * part / total for word, part in sorted(own.items())} for own in mentions]
    return [SharedWords(sum(own.values()), sorted(own, key=own.__getitem__, reverse=True)) for own in parts]


@lru_cache(_CACHED_TEXTS)
def words_of(text: str) -> frozenset[str]:
    """Return the words of a name, a path or a sentence, in lower case and without a plural's `s`."""
    words = (word.lower() for word in _WORD.findall(text))
    singular = (word.removesuffix("s") if len(word) > len("qos") else word for word in words)
    return frozenset(word for word in singular if len(word) > 1 and word not in _EMPTY_WORDS)


def _mentions(commit: Commit, wanted: frozenset[str]) -> dict[str, float]:
    """Return how much of the commit is about each wanted word, from 0 to 1. The subject speaks for all of it."""
    paths = [file.path for file in commit.files if role_of(file.path) is FileRole.CODE]
    files_with = Counter(word for path in paths for word in wanted & words_of(path))
    in_paths = {word: math.sqrt(count / len(paths)) for word, count in files_with.items()}
    return in_paths | dict.fromkeys(wanted & words_of(commit.subject), 1.0)
