"""Which functions of a file use which names."""

import re
from collections import Counter, defaultdict
from functools import cached_property

from benchlake.models.code.outlines.outline import FileOutline

_IDENTIFIER = re.compile(r"[^\W\d]\w*")
# Compilers inline a few levels of small functions, and a profile then shows only the outermost.
MAX_CALL_DEPTH = 3


def short_name(name: str) -> str:
    """Return a dotted name's last part, which is what a call spells."""
    return name.rpartition(".")[2]


def names_in(code: str) -> frozenset[str]:
    """Return every identifier in a piece of code."""
    return frozenset(_IDENTIFIER.findall(code))


class Uses:
    """The uses of names in one file. It goes by spelling alone, and knows no types."""

    def __init__(self, outline: FileOutline) -> None:
        self._functions = outline.functions

    @cached_property
    def _users(self) -> dict[str, list[str]]:
        users = defaultdict(list)
        for function, code in self._functions.items():
            for name in names_in(code) - {short_name(function)}:
                users[name].append(function)
        return users

    @cached_property
    def _namesakes(self) -> Counter[str]:
        return Counter(map(short_name, self._functions))

    def callers(self, name: str) -> list[str]:
        """Return the functions that use `name`."""
        scope, _, short = name.rpartition(".")
        users = self._users.get(short, [])
        if not scope or self._namesakes[short] < 2:
            return users
        # Of several methods called `new`, a function means that of its own class or of a class that it names.
        return [user for user in users if user.startswith(scope) or short_name(scope) in self._functions[user]]

    def indirect_callers(self, name: str) -> list[str]:
        """Return the functions that use `name` only through others, the nearest first."""
        level = self.callers(name)
        seen = {name, *level}
        found: list[str] = []
        for _ in range(MAX_CALL_DEPTH - 1):
            level = list(dict.fromkeys(user for each in level for user in self.callers(each) if user not in seen))
            seen.update(level)
            found += level
        return found
