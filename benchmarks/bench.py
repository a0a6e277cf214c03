"""What a case works with: folders, simulated labs, and the number of runs."""

import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TypeVar

from benchmarks.labs import CHECKOUT, FULL, Lab
from benchmarks.processes import benchlake, python, run
from benchmarks.table import Row

T = TypeVar("T")


class UnavailableError(Exception):
    """Something that a case needs is not on this machine."""


class MismatchError(Exception):
    """The work that was measured is not the work that the row claims."""


def expect(what: str, found: object, wanted: object) -> None:
    """Fail the case unless `found` equals `wanted`."""
    if found != wanted:
        raise MismatchError(f"{what}: {found!r:.200} instead of {wanted!r:.200}")


def seconds_of(work: Callable[[], object]) -> float:
    """Do the work once, and return its wall time."""
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def shared(name: str) -> Path:
    """Return the path of public data that is kept beside the checkout, or skip the case.

    A clone has no such data, so only a case in `suites.EXTRA_CASES` may ask for it.
    """
    path = CHECKOUT.parent / "shared" / name
    if not path.exists():
        raise UnavailableError(f"it needs ../shared/{name}, which is not part of the repository")
    return path


@dataclass(frozen=True)
class Bench:
    """What is passed to each case."""

    work: Path
    """The labs and their lakes, which are kept between runs."""
    scratch: Path
    """Removed after the case."""
    repeat: int
    size: str = FULL

    def amount(self, full: int, *, small: int) -> int:
        """Return the one of two numbers that is for this run's `--size`."""
        return full if self.size == FULL else small

    def lab(self, name: str) -> Lab:
        """Return a lab of `labs.LABS`, which is written on first use."""
        lab = Lab(self.work / name)
        if not lab.truth_file.exists():
            print(f"Writing {lab.folder}", file=sys.stderr)
            # In a process of its own, because it forks, and this one may have started polars' threads.
            run(python("-m", "benchmarks.labs", name, "--work", self.work.parent, "--size", self.size))
        return lab

    def lake(self, name: str, *options: str) -> Path:
        """Return a lab's lake, which is ingested with those options on first use, and brought up to date after that.

        Other cases read it too, so copy it before changing it.
        """
        folder = self.work / "-".join([name.replace("lab", "lake"), *(option.strip("-") for option in options)])
        _ingest_once(self.lab(name).raw, folder, options)
        return folder

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def medians(self, *trials: Callable[[], float]) -> list[float]:
        """Run each trial `repeat` times, and return the median of each one's figures.

        The trials take turns, so that a busy moment of the machine does not fall on one alone.
        """
        rounds = [[trial() for trial in trials] for _ in range(self.repeat)]
        return [statistics.median(figures) for figures in zip(*rounds, strict=True)]

    def timed(self, work: Callable[[], T]) -> tuple[float, T]:
        """Do the work `repeat` times, and return the median seconds and the last answer."""
        answers: list[T] = []
        (seconds,) = self.medians(lambda: seconds_of(lambda: answers.append(work())))
        return seconds, answers[-1]


@cache
def _ingest_once(raw: Path, lake: Path, options: tuple[str, ...]) -> None:
    with tempfile.TemporaryDirectory() as nothing:
        # With a period, an ingest lists the whole source. A lake that has had one needs only a current snapshot.
        is_loaded = options and (lake / "snapshot/current.json").exists()
        run(benchlake("ingest", nothing if is_loaded else raw, "--lake", lake, *options))


Case = Callable[[Bench], Iterator[Row]]
