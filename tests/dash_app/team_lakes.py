"""Simulated histories of a team that has only pytest-benchmark, or only Go."""

import json
from datetime import UTC, datetime, timedelta
from hashlib import sha1
from random import Random

BUILDS = 16
FIRST_SLOW_BUILD = 10
SIZES = (8, 64)
WATCH_EVERY_METRIC = '[[alerts]]\nmatch = { metric = "*" }\nwatch = true\n'


def _pytest(commit, time, seconds):
    benchmarks = [
        {"fullname": f"tests/test_io.py::test_pack[{size}]", "params": {"size": size}, "stats": {"mean": mean}}
        for size, mean in seconds.items()
    ]
    code = {"id": commit, "branch": "main"}
    return json.dumps({"benchmarks": benchmarks, "machine_info": {}, "commit_info": code, "datetime": time.isoformat()})


def _go(commit, time, seconds, allocations, passes):
    """Each size has a time and a rate. BenchmarkScan only starts to allocate, and BenchmarkOpen may fail."""
    lines = [
        *("goos: linux", "pkg: example.com/simulated", f"commit: {commit}", "branch: main"),
        *(f"BenchmarkPack/size={n}-8\t100\t{s * 1e9:.0f} ns/op\t{n / s / 1e6:.4f} MB/s" for n, s in seconds.items()),
        f"BenchmarkScan-8\t100\t500 ns/op\t{allocations} allocs/op",
        "BenchmarkOpen-8\t100\t900 ns/op\nPASS\n" if passes else "--- FAIL: BenchmarkOpen-8\n    no file\nFAIL\n",
    ]
    return json.dumps({"Time": time.isoformat(), "Action": "output", "Output": "\n".join(lines)})


def write_history(folder, tool):
    """A file for each daily build. Packing takes 25% longer from FIRST_SLOW_BUILD on."""
    folder.mkdir(parents=True)
    random = Random(0)
    for build in range(1, BUILDS + 1):
        commit = sha1(b"%d" % build).hexdigest()
        time = datetime(2026, 3, 1, tzinfo=UTC) + timedelta(days=build)
        slowness = 1.25 if build >= FIRST_SLOW_BUILD else 1
        seconds = {size: size * 1e-6 * slowness * random.gauss(1, 0.003) for size in SIZES}
        path = folder / f"{build}.json"
        allocations = 13 if build >= FIRST_SLOW_BUILD + 3 else 0
        path.write_text(
            _go(commit, time, seconds, allocations, build < BUILDS) if tool == "go" else _pytest(commit, time, seconds)
        )
    return folder


def team_lake(benchlake, folder, tool):
    """A lake of `write_history` for "pytest" or "go". `benchlake` is the fixture that runs the command."""
    write_history(folder / "results", tool)
    (folder / "benchlake.toml").write_text(WATCH_EVERY_METRIC)
    assert benchlake("ingest", "results", "--job", "ci", cwd=folder).returncode == 0
    return folder / "lake"
