"""The whole `benchlake import-csit` command, analysis included."""

import json
import shutil
from collections.abc import Iterator
from pathlib import Path

from benchmarks.bench import Bench, expect
from benchmarks.processes import benchlake, peak_megabytes, run
from benchmarks.table import Row

HISTORY_SECONDS = 360
HISTORY_MEGABYTES = 1500


def history(bench: Bench) -> Iterator[Row]:
    """Import the 130-day lab from CSIT's lake. It takes minutes, so it is timed once."""
    raw, csit = bench.lab("lab130"), bench.lab("lab130-csit")
    source, lake = csit.folder / "csit-lake", bench.scratch / "lake"

    def load(command: str, folder: Path, results: int) -> float:
        seconds, output = run(benchlake(command, folder, "--lake", lake, "--json"))
        expect(f"results of {command}", json.loads(output)["results"], results)
        return seconds

    def memory(command: str, folder: Path) -> float:
        shutil.rmtree(lake)
        return peak_megabytes(benchlake(command, folder, "--lake", lake))

    ours, again = load("import-csit", source, csit.results), load("import-csit", source, 0)
    shutil.rmtree(lake)
    theirs = load("ingest", raw.raw, raw.results)
    baseline = "`ingest` of the same days' raw files"
    yield Row(
        f"Import 130 days of CSIT's lake ({csit.results:,} results)", ours, baseline, theirs, under=HISTORY_SECONDS
    )
    yield Row("The same again, with nothing new", again, "The first import", ours)
    peaks = memory("import-csit", source), memory("ingest", raw.raw)
    yield Row("Peak memory of the import", peaks[0], baseline, peaks[1], "MB", under=HISTORY_MEGABYTES)


CASES = [history]
