"""What a case works with: folders, simulated labs, and the number of runs."""

import json
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date
from functools import cache
from pathlib import Path
from typing import TypeVar

from benchmarks.processes import benchlake, python, run
from benchmarks.table import Row

T = TypeVar("T")
CHECKOUT = Path(__file__).resolve().parent.parent
LAST_DAY = date(2026, 12, 31)
LABS = {
    "lab1": "--days 1",
    "lab1-csit": "--days 1 --format csit-lake",
    "lab60": "--days 60 --testbeds 3n-icx 2n-spr",
    "lab130": "--days 130 --releases --reuse-telemetry",
    "lab130-csit": "--days 130 --releases --format csit-lake --reuse-telemetry",
    "lab130-one": "--days 130 --testbeds 3n-icx",
    "lab1300": "--days 1300 --no-telemetry",
}


class UnavailableError(Exception):
    """Something that a case needs is not on this machine."""


class MismatchError(Exception):
    """The work that was measured is not the work that the row claims."""


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise MismatchError(f"{what}: {found!r:.200} instead of {wanted!r:.200}")


def seconds_of(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def shared(name: str) -> Path:
    path = CHECKOUT.parent / "shared" / name
    if not path.exists():
        raise UnavailableError(f"../shared/{name} is absent")
    return path


@dataclass(frozen=True)
class Lab:
    folder: Path

    @property
    def raw(self) -> Path:
        return self.folder / "raw"

    @property
    def results(self) -> int:
        return int(json.loads((self.folder / "truth.json").read_text())["results"])


@dataclass(frozen=True)
class Bench:
    work: Path
    """Kept between runs."""
    scratch: Path
    """Removed after the case."""
    repeat: int

    def lab(self, name: str) -> Lab:
        """Written on first use. truth.json comes last, so an interrupted lab is written again."""
        folder = self.work / name
        if not (folder / "truth.json").exists():
            tool = shared("tools/make_lab.py")
            print(f"Writing {folder}", file=sys.stderr)
            run([*python(), tool, folder, "--end", str(LAST_DAY), *LABS[name].split()])
        return Lab(folder)

    def lake(self, name: str, *options: str) -> Path:
        """A lab's lake, ingested on first use and brought up to date after that. Copy it before changing it."""
        folder = self.work / "-".join([name.replace("lab", "lake"), *(option.strip("-") for option in options)])
        _ingest_once(self.lab(name).raw, folder, options)
        return folder

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def medians(self, *trials: Callable[[], float]) -> list[float]:
        """The trials take turns, so that a busy moment of the machine does not fall on one alone."""
        rounds = [[trial() for trial in trials] for _ in range(self.repeat)]
        return [statistics.median(figures) for figures in zip(*rounds, strict=True)]

    def timed(self, work: Callable[[], T]) -> tuple[float, T]:
        """The median seconds, and the last answer."""
        answers: list[T] = []
        return self.medians(lambda: seconds_of(lambda: answers.append(work())))[0], answers[-1]


@cache
def _ingest_once(raw: Path, lake: Path, options: tuple[str, ...]) -> None:
    run(benchlake("ingest", raw, "--lake", lake, *options))


Case = Callable[[Bench], Iterator[Row]]
