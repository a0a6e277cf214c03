"""Builds commits in work trees of its own, and measures them there."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from etl.agent.processes import Scope, TestError
from etl.bisect.benchmarks import Benchmark, Readings
from etl.bisect.repository import Repository

TREES = 4
"""Both ends, and two commits between."""

T = TypeVar("T")
log = logging.getLogger(__name__)


class Workshop:
    def __init__(self, repository: Repository, folder: Path, benchmark: Benchmark, build: str | None, timeout: float):
        self._repository, self._benchmark, self._build, self._timeout = repository, benchmark, build, timeout
        # Paths are equally long, since their length can move a program's memory, and with it its speed.
        self._trees = [folder / f"tree{number}" for number in range(TREES)]
        self._built: dict[str, Path] = {}
        """The least recently used first."""

    def measure(self, commit: str, read: Callable[[Readings], T]) -> T:
        """Raises TestError. A failure gets a second chance, as it may be the machine's and not the commit's."""
        folder = self.prepare(commit)
        try:
            return read(self._benchmark(folder))
        except TestError:
            return read(self._benchmark(folder))

    def prepare(self, commit: str) -> Path:
        """Where to run this commit, once it is built and warmed up. Raises TestError."""
        tree = self._built.pop(commit, None) or self._make(commit)
        self._built[commit] = tree
        return tree / self._repository.subfolder

    def close(self) -> None:
        for tree in filter(Path.exists, self._trees):
            self._repository.remove_tree(tree)

    def _make(self, commit: str) -> Path:
        log.info("trying %s", self._repository.describe(commit))
        free = [tree for tree in self._trees if tree not in self._built.values()]
        tree = free[0] if free else self._built.pop(next(iter(self._built)))
        self._repository.add_tree(tree, commit)
        folder = tree / self._repository.subfolder
        if self._build:
            with Scope(folder) as scope:
                scope.run(self._build, self._timeout)
        try:
            self._benchmark(folder)
        except TestError:
            self._benchmark(folder)
        return tree
