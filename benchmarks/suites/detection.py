"""The `robust` detector: its errors, and its speed on one series and on a lab."""

import csv
import gzip
import io
import re
from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from benchlake.etl.analysis.alerts.assemble import with_alerts
from benchlake.etl.analysis.changes import analysed
from benchlake.etl.analysis.loading import load_snapshot
from benchlake.etl.lake.lake import LakeStore
from benchlake.models.detection.judging import judge
from benchlake.models.detection.stretches import Stretches
from benchlake.models.settings import Settings
from benchmarks.bench import Bench, expect, shared
from benchmarks.planted import HARD_NOISES, Planted, score, suite
from benchmarks.processes import benchlake, python, run
from benchmarks.suites.mdl import LONG_SAMPLE, LONG_SERIES, SAMPLED_SERIES, jumpavg_steps
from benchmarks.table import Row

SEED = 2027
"""No constant of the detector was chosen on this seed."""
LEAST_FOUND = 90
"""The target for the steps that are planted in real histories."""


def errors_in_real_noise(bench: Bench) -> Iterator[Row]:
    """Errors on planted steps in simulated and real noise.

    The real noise is from public histories that a clone does not have, so this case is an extra.
    """
    values = defaultdict(list)
    steps = defaultdict(list)
    for row in _rows(gzip.decompress(shared("data/detection/series.csv.gz").read_bytes()).decode()):
        values[row["series"]].append(float(row["value"]))
    for row in _rows(shared("data/detection/truth.csv").read_text()):
        steps[row["series"]].append(int(row["index"]))
    planted = [Planted(name, np.array(own), steps[name]) for name, own in values.items()]
    yield _count_errors(bench, "simulated and real noise", planted, under=41)


def steps_planted_in_real_histories(bench: Bench) -> Iterator[Row]:
    """Steps of 10% planted in public histories, and false steps in shuffled copies of them. An extra, as above."""
    scorer = shared("tools/score_real.py")
    folder = bench.new_folder()
    series = folder / "series.csv"
    found = folder / "found.csv"
    run(python(scorer, "make", series))

    def errors(method: str) -> tuple[int, int, int, int]:
        """The missed steps, all planted steps, the false steps and the shuffled series."""
        found.write_text(run(benchlake("detect", series, "--method", method, "--format", "csv")).output)
        hits, planted, false, shuffled = map(
            int, re.findall(r"\d+", run(python(scorer, "score", series, found)).output)
        )
        return planted - hits, planted, false, shuffled

    missed, planted, false, shuffled = errors("robust")
    their_missed, _, their_false, _ = errors("mdl")
    label = "jumpavg's method"
    work = f"`detect` on {planted} steps planted in real histories: {planted - missed} found"
    yield Row(work, missed, label, their_missed, "missed", under=planted - LEAST_FOUND + 1)
    yield Row(f"`detect` on {shuffled} shuffled real series", false, label, their_false, "false steps", under=6)


def errors_in_simulated_noise(bench: Bench) -> Iterator[Row]:
    """Errors on planted steps in simulated noise."""
    yield _count_errors(bench, "simulated noise", suite(SEED, bench.amount(150, small=2)))
    yield _count_errors(
        bench, "simulated noise that looks like steps", suite(SEED, bench.amount(100, small=2), HARD_NOISES)
    )


def long_series(bench: Bench) -> Iterator[Row]:
    """`robust` on one long series."""
    values = np.repeat([100, 110, 90, 100], LONG_SERIES // 4) + np.random.default_rng(0).normal(size=LONG_SERIES)
    ours, found = bench.timed(lambda: judge(values, Stretches(np.array([0, LONG_SERIES]))).changes)
    expect("steps", found.filter("confirmed")["position"].to_list(), [LONG_SERIES // 4 * n for n in (1, 2, 3)])
    sample = bench.amount(LONG_SAMPLE, small=100)
    theirs, _ = bench.timed(lambda: jumpavg_steps(values[:sample]))
    label = f"jumpavg on only the first {sample:,}"
    yield Row(f"`robust` on one series of {LONG_SERIES:,} points", ours, label, theirs, under=2)


def whole_lab(bench: Bench) -> Iterator[Row]:
    """Full analysis of the 130-day lab."""
    lake = LakeStore(str(bench.lake("lab130")))
    snapshot = load_snapshot(lake)
    settings = Settings()
    ours, found = bench.timed(lambda: with_alerts(analysed(snapshot, settings), lake, None).snapshot)
    trending = snapshot.series.filter("trending")["series_index"].to_numpy()
    expect("series with a trend", found.levels["series_index"].n_unique(), len(trending))
    sampled = np.random.default_rng(0).choice(trending, SAMPLED_SERIES, replace=False)
    # jumpavg cannot take a series of only zeros.
    samples = [
        own
        for bounds in zip(*snapshot.points.bounds(sampled), strict=True)
        if (own := snapshot.points.values_at(np.arange(*bounds))).any()
    ]
    theirs, _ = bench.timed(lambda: [jumpavg_steps(own) for own in samples])
    work = f"Changes, alerts and causes from the snapshot's points: {len(trending):,} series"
    label = f"jumpavg's groups alone, scaled up from {len(sampled)} series"
    yield Row(work, ours, label, theirs * len(trending) / len(sampled), under=10)


def _count_errors(bench: Bench, noise: str, planted: list[Planted], under: int | None = None) -> Row:
    """Score the `detect` command and jumpavg on the same series."""
    path = bench.new_folder() / "series.csv"
    lines = (f"{number},{value}\n" for number, one in enumerate(planted) for value in one.values.tolist())
    path.write_text("series,value\n" + "".join(lines))
    found = defaultdict(list)
    for row in _rows(run(benchlake("detect", path, "--format", "csv")).output):
        found[int(row["series"])].append(int(row["index"]))
    ours = sum((score(one.steps, found[number]) for number, one in enumerate(planted)), Counter[str]())
    theirs = sum(score(one.steps, jumpavg_steps(one.values)).total() for one in planted)
    work = f"`detect` on {len(planted):,} series with {noise}: {ours['false']} false steps, {ours['missed']} missed"
    return Row(work, ours.total(), "jumpavg", theirs, "errors", under=under)


def _rows(text: str) -> Iterator[dict[str, str]]:
    return csv.DictReader(io.StringIO(text))


CASES = [errors_in_real_noise, steps_planted_in_real_histories, errors_in_simulated_noise, long_series, whole_lab]
