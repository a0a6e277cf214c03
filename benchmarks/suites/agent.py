"""What the agent adds to a trial, and whether its timings are hyperfine's."""

import json
import shutil
import statistics
from collections.abc import Iterator

from benchlake.etl.formats.csit_model import Json
from benchmarks.bench import Bench, UnavailableError, expect
from benchmarks.processes import benchlake, run
from benchmarks.table import Row

TRIALS = 200  # enough to spread the start of a test thinly over its trials
AGREEMENT_RUNS = 20
# A traffic generator that answers at once.
ANSWER = ["echo", '{"sent":1000,"lost":0}']


def overhead(bench: Bench) -> Iterator[Row]:
    """The agent's time for each trial."""
    generator = f'generator = {{ type = "command", command = {json.dumps(ANSWER)} }}'
    traffic = f'method = "mrr"\nmax_load = 1000\nwarmup_duration = 0\ntrials = {TRIALS}\n{generator}'
    timed = f"command = {json.dumps(ANSWER)}\nwarmup_runs = 0\nruns = {TRIALS}"
    sent, ran, bare = bench.medians(
        lambda: _run_test(bench, traffic)["duration"] / TRIALS,
        lambda: _run_test(bench, timed)["results"][0]["duration"] / TRIALS,
        lambda: _hyperfine_seconds(bench, ["echo"], TRIALS),
    )
    for work, seconds in (("A traffic trial", sent), ("A timed run", ran)):
        yield Row(f"{work} of a command that ends at once", seconds * 1000, "The command", bare * 1000, "ms", under=50)


def agreement(bench: Bench) -> Iterator[Row]:
    """Timings beside hyperfine's."""
    for command in (["true"], ["sleep", "0.05"], ["awk", "BEGIN{for(i=0;i<1000000;i++)s+=i}"]):
        keys = f"command = {json.dumps(command)}\nruns = {AGREEMENT_RUNS}"
        ours, theirs = bench.medians(
            lambda keys=keys: statistics.median(_run_test(bench, keys)["results"][0]["samples"]),
            lambda command=command: _hyperfine_seconds(bench, command, AGREEMENT_RUNS),
        )
        yield Row(f"The time found for `{command[0]}` (1x is agreement)", ours * 1000, "hyperfine", theirs * 1000, "ms")


def _run_test(bench: Bench, keys: str) -> Json:
    """Run a plan of one test with those keys, and return its result file."""
    folder = bench.new_folder()
    (folder / "plan.toml").write_text(f'calibrate = false\n[[test]]\nname = "case"\n{keys}')
    run(benchlake("run", folder / "plan.toml", "--output", folder))
    files = list(folder.rglob("case-*.json"))
    expect("result files", len(files), 1)
    return json.loads(files[0].read_text())


def _hyperfine_seconds(bench: Bench, command: list[str], runs: int) -> float:
    """Return hyperfine's median for the command, or skip the case if hyperfine is not installed."""
    if not shutil.which("hyperfine"):
        raise UnavailableError("hyperfine is not installed")
    report = bench.new_folder() / "report.json"
    run(["hyperfine", "--shell=none", "--warmup=1", f"--runs={runs}", "--export-json", report, " ".join(command)])
    return float(json.loads(report.read_text())["results"][0]["median"])


CASES = [overhead, agreement]
