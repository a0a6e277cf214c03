"""Builds commits in work trees of its own, and measures them there."""

import logging
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from benchlake.etl.testbed.agent.processes import ProcessScope, TestError
from benchlake.etl.testbed.agent.profilers.recording import REPEAT_SECONDS
from benchlake.etl.workflows.measuring.benchmarks import Benchmark, ProfileRequest, Profiles, Readings, readings_of
from benchlake.etl.workflows.measuring.repository import Repository
from benchlake.etl.workflows.measuring.search_paths import exported, search_paths
from benchlake.models.records import Result

TREES = 4
"""Both ends, and two commits between."""

T = TypeVar("T")
log = logging.getLogger(__name__)


class WorktreePool:
    """A few work trees, each with one built commit. The least recently used gives way when another is needed."""

    def __init__(
        self,
        repository: Repository,
        folder: Path,
        benchmark: Benchmark,
        build: str | None,
        timeout: float,
        scripts: Sequence[Path] = (),
    ):
        self.scripts = scripts
        """The files outside the trees that the benchmark and the build name."""
        self._repository = repository
        self._benchmark = benchmark
        self._build = build
        self._timeout = timeout
        # Paths are equally long, since their length can move a program's memory, and with it its speed.
        self._trees = [folder / f"tree{number}" for number in range(TREES)]
        self._built: dict[str, Path] = {}
        """The tree of each built commit, the least recently used first."""

    def measure(self, commit: str, read: Callable[[Readings], T]) -> T:
        """Run the benchmark at `commit`, and return what `read` takes from its readings. Raises TestError."""
        return self._run(self.prepare(commit), lambda results: read(readings_of(results)))

    def results(self, commit: str, tests: Collection[str] | None = None) -> list[Result]:
        """Run the benchmark at `commit`, or at least `tests`, and return its results, failed ones too.

        Raises TestError.
        """
        return self._run(self.prepare(commit), list, tests)

    def profile(
        self,
        commit: str,
        profiler: str,
        tests: Collection[str] | None = None,
        *,
        seconds: float = REPEAT_SECONDS,
        wants_counts: bool = False,
    ) -> Profiles:
        """Run the benchmark at `commit` under a profiler, as `ProfileRequest` describes. Raises TestError."""
        with self._inside(self.prepare(commit)) as folder:
            return self._benchmark.profile(folder, ProfileRequest(profiler, tests, seconds, wants_counts))

    def measure_without_files(self, commit: str, read: Callable[[Readings], T]) -> T:
        """Run the benchmark in an empty tree. Raises TestError, as any benchmark of the commit's code should."""
        tree = self._free_tree()
        self._repository.add_tree(tree, commit, empty=True)
        (tree / self._repository.subfolder).mkdir(parents=True, exist_ok=True)
        return self._run(tree, lambda results: read(readings_of(results)))

    def prepare(self, commit: str) -> Path:
        """This commit's tree, once it is built and warmed up. Raises TestError."""
        tree = self._built.pop(commit, None) or self._check_out_and_build(commit)
        self._built[commit] = tree
        return tree

    def close(self) -> None:
        """Remove the work trees."""
        for tree in filter(Path.exists, self._trees):
            self._repository.remove_tree(tree)

    def _check_out_and_build(self, commit: str) -> Path:
        log.info("trying %s", self._repository.describe(commit))
        tree = self._free_tree()
        self._repository.add_tree(tree, commit)
        if self._build:
            with ProcessScope(tree / self._repository.subfolder) as scope:
                scope.run(self._build, self._timeout)
        self._run(tree, list)  # a warm-up, whose results are not used
        return tree

    def _free_tree(self) -> Path:
        """A tree that holds no built commit. If there is none, the least recently used is given up."""
        free = [tree for tree in self._trees if tree not in self._built.values()]
        return free[0] if free else self._built.pop(next(iter(self._built)))

    def _run(self, tree: Path, read: Callable[[list[Result]], T], tests: Collection[str] | None = None) -> T:
        """Run the benchmark in a tree. A failure is tried once more, as it may be the machine's, not the commit's."""
        with self._inside(tree) as folder:
            try:
                return read(self._benchmark.run(folder, tests))
            except TestError:
                return read(self._benchmark.run(folder, tests))

    @contextmanager
    def _inside(self, tree: Path) -> Iterator[Path]:
        """Export the tree's search paths, and give the folder in which the benchmark runs."""
        with exported(search_paths(self._repository, tree, self.scripts)):
            yield tree / self._repository.subfolder
