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
from benchmarks.bench import CHECKOUT, Bench
from benchmarks.interfaces import Typical, typical
from benchmarks.processes import benchlake, free_port, high_water_megabytes, run, serving, watched
from benchmarks.site import fetch

FOLDERS = {"demo": "demo/lake", "lab130": "lake130", "lab1300": "lake1300"}
FAILED = "**failed**"
REGRESSION_FOUND = 3
IDLE_PERCENT = 10

Cells = Iterator[tuple[str, str]]


def commands(lake: Path, asked: Typical) -> Cells:
    peaks: dict[str, float] = {}

    def seconds(name: str, arguments: list[str]) -> float:
        taken, peaks[name] = watched(benchlake(*arguments, "--lake", lake), (0, REGRESSION_FOUND))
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


def server(lake: Path, asked: Typical) -> Cells:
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


def methods(folder: Path, asked: Typical) -> list[tuple[str, str]]:
    lake = Lake(folder)
    calls = {"The first call, which loads the snapshot": partial(lake.alerts, **asked.test)} | {
        f"`Lake.{name}`, {scope}": partial(getattr(lake, name), **keys) for name, scope, keys in asked.tables()
    }
    return [("**Python**", ""), *((name, _cell(partial(_seconds, call))) for name, call in calls.items())]


def column(lake: Path) -> dict[str, str]:
    """Snapshots are loaded in processes of their own, so that none stays in memory or warms another's caches."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        asked = process.submit(typical, str(lake)).result()
        python = process.submit(methods, lake, asked).result()
    return dict([("Results", f"{asked.results:,}"), *commands(lake, asked), *server(lake, asked), *python])


def lake_of(name: str, work: Path) -> Path:
    folder = work / FOLDERS[name]
    if not folder.exists() and name == "demo":
        port = free_port()
        with serving(benchlake("demo", "--dir", folder.parent, "--port", str(port), "--no-browser"), port, "/healthz"):
            pass
    elif not folder.exists():
        Bench(work, work, 1).lake(name)
    if not (folder / "snapshot/current.json").exists():
        sys.exit(f"{folder} has no snapshot yet; let its ingest finish, or name the other lakes")
    return folder


def markdown(columns: dict[str, dict[str, str]]) -> str:
    """A cell is empty where a lake has nothing to ask about, such as telemetry."""
    names = dict.fromkeys(name for cells in sorted(columns.values(), key=len, reverse=True) for name in cells)
    rows = [table.line(name, *(cells.get(name, "") for cells in columns.values())) for name in names]
    return "\n".join([table.line("Interface", *columns), "|---|" + "--:|" * len(columns), *rows])


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.suites.scale", description=__doc__)
    parser.add_argument("lakes", nargs="*", metavar="LAKE", help=f"{', '.join(FOLDERS)} (default: all)")
    parser.add_argument("--work", type=Path, default=CHECKOUT / "build/benchmarks", metavar="DIR")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.lakes if name not in FOLDERS]:
        parser.error(f"unknown lake {unknown[0]!r}; choose from {', '.join(FOLDERS)}")
    lakes = {name: lake_of(name, arguments.work.resolve()) for name in arguments.lakes or FOLDERS}
    columns = {name: column(lake) for name, lake in lakes.items()}
    print(f"{table.hardware()}. Each is timed once. The lakes are simulated.\n\n{markdown(columns)}")
    return int(any(FAILED in cells.values() for cells in columns.values()))


def _cell(trial: Callable[[], float]) -> str:
    """One that fails does not cost the others."""
    try:
        return _time_text(trial())
    except Exception:
        traceback.print_exc()
        return FAILED


def _seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def _time_text(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 0.9995 else f"{seconds:.1f} s"


if __name__ == "__main__":
    sys.exit(main())
