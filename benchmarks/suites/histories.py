"""A real history of many small runs, from the start of `benchlake ingest` to its alerts."""

import csv
import gzip
import json
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from benchmarks.bench import Bench, expect, shared
from benchmarks.processes import baseline, benchlake, run
from benchmarks.table import Row

HISTORY = "data/real-histories/py-pdf+pypdf.csv.gz"
SMALL_VALUES = 100
TARGET_SECONDS = 3
TARGET_FILES = 100
TARGET_MB = 2
BASELINE = "pandas, only a Parquet file for each commit"


def real_history(bench: Bench) -> Iterator[Row]:
    """pypdf's history, as CSV and as github-action-benchmark's data.js."""
    lines = gzip.decompress(shared(HISTORY).read_bytes()).decode().splitlines(keepends=True)
    lines = lines[: bench.amount(len(lines), small=SMALL_VALUES + 1)]
    values = len(lines) - 1
    table = bench.new_folder() / "history.csv"
    table.write_text("".join(lines))
    script = bench.new_folder() / "data.js"
    script.write_text(_as_data_js(list(csv.DictReader(lines))))
    runs = {}
    lakes: dict[Path | str, Path] = {}

    def ours(path: Path) -> float:
        lakes[path] = bench.new_folder()
        seconds, output = run(benchlake("ingest", path, "--lake", lakes[path], "--json"))
        expect("results", json.loads(output)["results"], values)
        runs[path] = json.loads(output)["runs"]
        return seconds

    def pandas() -> float:
        lakes["pandas"] = bench.new_folder()
        seconds, output = run(baseline("pandas_history", table, lakes["pandas"]))
        expect("the baseline's count", int(output), values)
        return seconds

    *figures, theirs = bench.medians(lambda: ours(table), lambda: ours(script), pandas)
    for path, form, figure in zip((table, script), ("CSV", "data.js"), figures, strict=True):
        work = f"pypdf's history to its alerts: {values:,} values in {runs[path]:,} runs, {form}"
        yield Row(work, figure, BASELINE, theirs, under=TARGET_SECONDS)
    sizes, their_sizes = (_file_sizes(lakes[key]) for key in (table, "pandas"))
    yield Row("pypdf's history: files in the lake", len(sizes), BASELINE, len(their_sizes), "files", TARGET_FILES)
    yield Row("pypdf's history: size of the lake", sum(sizes) / 1e6, BASELINE, sum(their_sizes) / 1e6, "MB", TARGET_MB)


def _file_sizes(folder: Path) -> list[int]:
    return [path.stat().st_size for path in folder.rglob("*") if path.is_file()]


def _as_data_js(rows: list[dict[str, str]]) -> str:
    """The rows as the action stores them. A series is named `suite :: test [unit]`; messages and ranges are made up."""
    benches = defaultdict(list)
    for row in rows:
        suite, _, test = row["series"].partition(" :: ")
        value = float(row["value"])
        name = test.rpartition(" [")[0]
        texts = {"range": f"stddev: {0.01 / value}", "extra": f"mean: {1 / value} sec\nrounds: 5"}
        benches[suite, row["commit"], row["time"]].append({"name": name, "value": value, "unit": row["unit"], **texts})
    entries = defaultdict(list)
    for (suite, commit, time), own in benches.items():
        pushed = {"id": commit, "message": f"Change {commit}", "timestamp": time, "tree_id": commit}
        date = round(datetime.fromisoformat(time).timestamp() * 1000)
        entries[suite].append({"commit": pushed, "date": date, "tool": "pytest", "benches": own})
    document = {"repoUrl": "https://github.com/py-pdf/pypdf", "entries": entries}
    return f"window.BENCHMARK_DATA = {json.dumps(document, indent=2)}"


CASES = [real_history]
