"""Files from the 130-day lab: one test's export, a whole release's report, and the views that it is made of."""

import statistics
import time
from collections.abc import Iterator

from benchlake.dash_app.pages.coverage.page import SECTIONS
from benchlake.dash_app.pages.releases.page import OVERVIEW, VIEWS
from benchlake.etl.analysis.loading import load_snapshot
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.queries.releases.versions import releases
from benchlake.models.selection import Selection
from benchmarks.bench import Bench, expect
from benchmarks.interfaces import choose_subjects
from benchmarks.processes import baseline, benchlake, free_port, python, run, serving
from benchmarks.site import BARE_APP, CACHE_FILL_SECONDS, bare_app_milliseconds, fetch
from benchmarks.table import Row


def one_test(bench: Bench) -> Iterator[Row]:
    """The export of one test."""
    lake = bench.lake("lab130")
    export = benchlake(*choose_subjects(str(lake)).commands()["`export`, one test"], "--lake", lake)
    ours, floor = bench.medians(lambda: run(export).seconds, lambda: run(python("-c", "import numpy, polars")).seconds)
    yield Row("`export` of one test, whole process", ours, "Python importing numpy and polars", floor, under=0.4)


def whole_release(bench: Bench) -> Iterator[Row]:
    """The report of a whole release."""
    lake = bench.lake("lab130")
    release = releases(load_snapshot(LakeStore(str(lake))))[-1]

    def report() -> float:
        folder = bench.new_folder()
        seconds = run(benchlake("report", folder, "--lake", lake, "--release", release)).seconds
        missing = [name for name in ("comparisons", "charts", "coverage") if not (folder / f"{name}.html").exists()]
        expect("the chapters that are missing", missing, [])
        return seconds

    def export() -> float:
        file = bench.new_folder() / "release.csv"
        return run(benchlake("export", "--lake", lake, "--where", f"release={release}", "-o", file)).seconds

    ours, floor = bench.medians(report, export)
    yield Row("`report` for a whole release", ours, "Exporting its measurements as one CSV", floor, under=30)


def release_views(bench: Bench) -> Iterator[Row]:
    """Server time of each view of /releases and /coverage."""
    lake = bench.lake("lab130")
    port = free_port()
    snapshot = load_snapshot(LakeStore(str(lake)))
    with serving(baseline("one_chart", str(port)), port, "/") as bare:
        floor = bare_app_milliseconds(bare.address)
    # Whole releases are the largest selections. Each is asked for once.
    views = {
        f"/releases?view={view.name}": [
            name for name in releases(snapshot) if view.applies(snapshot, Selection((("release", name),)))
        ]
        for view in VIEWS
    } | {f"/coverage?view={section}": releases(snapshot) for section in SECTIONS}
    views[f"/releases?view={OVERVIEW}"] = releases(snapshot)
    port = free_port()
    with serving(benchlake("serve", "--lake", lake, "--port", str(port)), port, "/healthz") as server:
        time.sleep(CACHE_FILL_SECONDS)
        for address, names in views.items():
            if times := [fetch(server.address, f"{address}&release={name}").seconds for name in names]:
                yield Row(
                    f"`{address}`, server time", statistics.median(times) * 1000, BARE_APP, floor, "ms", under=150
                )


CASES = [one_test, whole_release, release_views]
