"""Time every reading command, page, API call and `Lake` method once, on lakes of three sizes side by side.

A lake that is under --work is used as it is. Exits with 1 if a cell failed.
"""

import argparse
import multiprocessing
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir
from functools import partial
from pathlib import Path

import psutil

from benchlake import Lake
from benchmarks import table
from benchmarks.bench import Bench, seconds_of
from benchmarks.interfaces import Subjects, choose_subjects
from benchmarks.labs import add_lab_options, labs_folder
from benchmarks.processes import benchlake, free_port, high_water_megabytes, run, seconds_and_megabytes, serving
from benchmarks.site import fetch

FOLDERS = {"demo": "demo/lake", "lab130": "lake130", "lab1300": "lake1300"}
FAILED = "**failed**"
REGRESSION_FOUND = 3  # an exit status of `check` that is no failure here
IDLE_PERCENT = 10  # of a core; below it, the server has finished filling its caches

Cells = Iterator[tuple[str, str]]
"""Each is the name of a row, and its text in one lake's column."""


def time_commands(lake: Path, asked: Subjects) -> Cells:
    peaks: dict[str, float] = {}

    def seconds(name: str, arguments: list[str]) -> float:
        taken, peaks[name] = seconds_and_megabytes(benchlake(*arguments, "--lake", lake), (0, REGRESSION_FOUND))
        return taken

    yield "**Commands**, whole process", ""
    yield "`--help`", _cell(lambda: run(benchlake("--help")).seconds)
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        for name, arguments in asked.commands().items():
            yield name, _cell(partial(seconds, name, arguments))
    if peaks:
        yield "Peak memory, the median command", f"{sorted(peaks.values())[len(peaks) // 2]:,.0f} MB"
        yield "Peak memory, the largest command", f"{max(peaks.values()):,.0f} MB"
        print(f"The largest command: {max(peaks, key=peaks.__getitem__)}", file=sys.stderr)


def time_server(lake: Path, asked: Subjects) -> Cells:
    def seconds(path: str) -> float:
        return fetch(started.address, path).seconds

    port = free_port()
    began = time.perf_counter()
    yield "**Pages and API**, server time", ""
    with serving(benchlake("serve", "--lake", lake, "--port", str(port)), port, "/healthz") as started:
        (worker,) = psutil.Process(started.pid).children()
        while worker.cpu_percent(0.2) > IDLE_PERCENT:
            pass
        yield "Start to ready", _time_text(started.seconds)
        yield "Start to filled caches", _time_text(time.perf_counter() - began)
        for name, path in asked.addresses().items():
            yield name, _cell(partial(seconds, path))
        yield "Peak memory of the worker", f"{high_water_megabytes(worker.pid):,.0f} MB"


def time_methods(folder: Path, asked: Subjects) -> list[tuple[str, str]]:
    lake = Lake(folder)
    calls = {"The first call, which loads the recent months": lake.notes} | {
        title: partial(getattr(lake, name), **keys) for title, (name, keys) in asked.methods().items()
    }
    return [("**Python**", ""), *((name, _cell(partial(seconds_of, call))) for name, call in calls.items())]


def measure_column(lake: Path) -> dict[str, str]:
    """Return one lake's cells, by the name of their row.

    Snapshots are loaded in processes of their own, so that none stays in memory or warms another's caches.
    """
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        asked = process.submit(choose_subjects, str(lake)).result()
        python = process.submit(time_methods, lake, asked).result()
    return dict([("Results", f"{asked.results:,}"), *time_commands(lake, asked), *time_server(lake, asked), *python])


def prepare_lake(name: str, work: Path, size: str) -> Path:
    """Return the folder of a lake, after making it if it does not exist."""
    folder = work / FOLDERS[name]
    if not folder.exists() and name == "demo":
        port = free_port()
        with serving(benchlake("demo", "--dir", folder.parent, "--port", str(port), "--no-browser"), port, "/healthz"):
            pass
    elif not folder.exists():
        Bench(work, work, repeat=1, size=size).lake(name)
    if not (folder / "snapshot/current.json").exists():
        sys.exit(f"{folder} has no snapshot yet; let its ingest finish, or name the other lakes")
    return folder


def markdown(columns: dict[str, dict[str, str]]) -> str:
    """Return the table. A cell is empty where a lake has nothing to ask about, such as telemetry."""
    names = dict.fromkeys(name for cells in sorted(columns.values(), key=len, reverse=True) for name in cells)
    rows = [table.line(name, *(cells.get(name, "") for cells in columns.values())) for name in names]
    return "\n".join([table.line("Interface", *columns), "|---|" + "--:|" * len(columns), *rows])


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.suites.scale", description=__doc__)
    parser.add_argument("lakes", nargs="*", metavar="LAKE", help=f"{', '.join(FOLDERS)} (default: all)")
    add_lab_options(parser)
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.lakes if name not in FOLDERS]:
        parser.error(f"unknown lake {unknown[0]!r}; choose from {', '.join(FOLDERS)}")
    work = labs_folder(arguments.work, arguments.size)
    lakes = {name: prepare_lake(name, work, arguments.size) for name in arguments.lakes or FOLDERS}
    columns = {name: measure_column(lake) for name, lake in lakes.items()}
    print(f"{table.hardware()}. Each is timed once. The lakes are simulated.\n\n{markdown(columns)}")
    return int(any(FAILED in cells.values() for cells in columns.values()))


def _cell(trial: Callable[[], float]) -> str:
    """Return the trial's time as text, or FAILED, so that the other trials still run."""
    try:
        return _time_text(trial())
    except Exception:
        traceback.print_exc()
        return FAILED


def _time_text(seconds: float) -> str:
    # From 0.9995 s on, the milliseconds would round to 1000.
    return f"{seconds * 1000:.0f} ms" if seconds < 0.9995 else f"{seconds:.1f} s"


if __name__ == "__main__":
    sys.exit(main())
