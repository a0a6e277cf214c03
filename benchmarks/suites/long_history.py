"""What ten times the history costs: the lab of 1,300 days beside that of 130, both without telemetry."""

import os
import shutil
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchlake import Lake
from benchmarks.bench import Bench, expect
from benchmarks.interfaces import choose_subjects
from benchmarks.processes import benchlake, free_port, run, serving
from benchmarks.site import fetch
from benchmarks.suites.ingest import lake_before_last_day, time_added_day
from benchmarks.table import Row

LABS = ("lab1300", "lab130plain")
MOST_RATIO = 1.5
SHORT = "The same with 130 days"
# Long enough for a server to have filled its caches, and for its allocators to have returned what it freed.
SETTLING_SECONDS = 12


def added_day(bench: Bench) -> Iterator[Row]:
    """Add a day to a long history, from its whole source."""
    long, short = bench.medians(*(partial(time_added_day, bench, name) for name in LABS))
    yield _row("Add a day to 1,300 days, from the whole source", long, short)


def one_export(bench: Bench) -> Iterator[Row]:
    """Export one test's history."""
    commands = []
    for lake in _whole_lakes(bench):
        filters = [f"--where={key}={value}" for key, value in choose_subjects(str(lake)).test.items()]
        commands.append(benchlake("export", *filters, "--format=csv", "--lake", lake))
    rows = [run(command).output.count("\n") - 1 for command in commands]
    long, short = bench.medians(lambda: run(commands[0]).seconds, lambda: run(commands[1]).seconds)
    yield _row(f"`export` of one test from 1,300 days: {rows[0]:,} rows, against {rows[1]:,}", long, short)


def server(bench: Bench) -> Iterator[Row]:
    """The server's start and memory."""
    lakes = _whole_lakes(bench)
    megabytes: dict[Path, float] = {}

    def start(lake: Path) -> float:
        port = free_port()
        with serving(benchlake("serve", "--lake", lake, "--port", str(port)), port, "/healthz") as started:
            fetch(started.address, "/")
            time.sleep(bench.amount(SETTLING_SECONDS, small=0))
            megabytes[lake] = started.megabytes()
        return started.seconds

    yield _row(
        "The server with 1,300 days, from start to ready", *bench.medians(*(partial(start, own) for own in lakes))
    )
    yield _row("Its memory with every page drawn once (PSS)", megabytes[lakes[0]], megabytes[lakes[1]], unit="MB")


def planted_changes(bench: Bench) -> Iterator[Row]:
    """The alerts of the long lab, which is analysed a window at a time."""
    planted = {
        (each.day, "progression" if each.factor > 1 else "regression") for each in bench.lab(LABS[0]).truth.changes
    }
    alerts = Lake(_whole_lakes(bench)[0]).alerts()
    found = list(zip(alerts["start_time"].dt.date, alerts["direction"], strict=True))
    expect("planted changes without an alert", sorted(planted - set(found)), [])
    yield Row("Alerts in 1,300 days (each planted change has one)", len(found), "Planted changes", len(planted), "rows")


def _whole_lakes(bench: Bench) -> list[Path]:
    """Return the lakes of LABS with their last day. They share their files with those that lack it."""
    lakes = []
    for name in LABS:
        lakes.append(lake := bench.work / name.replace("lab", "lake"))
        if not lake.exists():
            shutil.copytree(lake_before_last_day(bench, name), lake, copy_function=os.link)
        bench.lake(name)
    return lakes


def _row(work: str, long: float, short: float, *, unit: str = "s") -> Row:
    return Row(work, long, SHORT, short, unit, under=round(MOST_RATIO * short, 3))


CASES = [added_day, one_export, server, planted_changes]
