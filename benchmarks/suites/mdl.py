"""Our array code against the packages whose answers it must give. Times leave out the imports."""

from collections.abc import Iterator
from itertools import accumulate
from random import Random

import numpy as np
from hdrh.histogram import HdrHistogram
from jumpavg import classify

from benchlake.etl.testbed.simulator.latencies import dense_latency
from benchlake.models.arrays import Floats
from benchlake.models.detection.mdl import find_steps
from benchlake.models.histograms import summarise
from benchmarks.bench import Bench, expect
from benchmarks.table import Row

SERIES = 7000  # about the number of tests that CSIT follows
RUNS = 130
LONG_SERIES = 10_000
# jumpavg would take minutes on all the series or on the whole long one, so it gets a part.
SAMPLED_SERIES = 40
LONG_SAMPLE = 1000
HISTOGRAMS = 200
PERCENTILES = [50, 90, 99, 99.9]


def whole_lab(bench: Bench) -> Iterator[Row]:
    """`mdl` over a lab's series."""
    count = bench.amount(SERIES, small=100)
    values = stepped_noise(count, RUNS)
    sampled = range(0, count, count // bench.amount(SAMPLED_SERIES, small=2))
    ours, steps = bench.timed(lambda: find_steps(values.ravel(), np.arange(count + 1) * RUNS))
    theirs, wanted = bench.timed(lambda: [jumpavg_steps(values[series]) for series in sampled])
    expect("steps", [(steps[steps // RUNS == series] % RUNS).tolist() for series in sampled], wanted)
    label = f"jumpavg, scaled up from {len(sampled)} series (equal groups)"
    yield Row(f"`mdl` on {count:,} series of {RUNS} runs", ours, label, theirs * count / len(sampled), times=100)


def long_series(bench: Bench) -> Iterator[Row]:
    """`mdl` on one long series."""
    (values,) = stepped_noise(1, LONG_SERIES)
    sample = bench.amount(LONG_SAMPLE, small=100)
    ours, _ = bench.timed(lambda: find_steps(values, np.array([0, LONG_SERIES])))
    theirs, wanted = bench.timed(lambda: jumpavg_steps(values[:sample]))
    expect("steps", find_steps(values[:sample], np.array([0, sample])).tolist(), wanted)
    label = f"jumpavg on only the first {sample:,} (equal groups)"
    yield Row(f"`mdl` on one series of {LONG_SERIES:,} points", ours, label, theirs, under=2)


def histograms(bench: Bench) -> Iterator[Row]:
    """Percentiles of latency histograms."""
    random = Random(0)
    waits = np.geomspace(2, 500, HISTOGRAMS).tolist()  # microseconds, from an idle device to a full one
    encoded = [dense_latency(wait, random)["hdrh"] for wait in waits]
    ours, found = bench.timed(lambda: summarise(encoded, PERCENTILES).percentiles)
    theirs, wanted = bench.timed(lambda: [_hdrh_percentiles(text) for text in encoded])
    expect("percentiles", found.tolist(), wanted)
    work = f"Percentiles of {len(encoded):,} simulated latency histograms"
    yield Row(work, ours * 1000, "hdrhistogram (equal values)", theirs * 1000, "ms")


def stepped_noise(series: int, runs: int) -> Floats:
    """Return a row of rates for each series, with up to 1.2% of noise and a step about once in 100 runs."""
    rng = np.random.default_rng(0)
    shape = (series, runs)
    levels = np.exp(np.cumsum(rng.normal(0, 0.06, shape) * (rng.random(shape) < 0.01), axis=1))
    noise = rng.normal(1, rng.uniform(0.002, 0.012, (series, 1)), shape)
    values: Floats = rng.uniform(3e6, 2e7, (series, 1)) * levels * noise
    return values


def jumpavg_steps(values: Floats) -> list[int]:
    """Return the position at which each of jumpavg's groups but the first begins."""
    return list(accumulate(len(group.run_list) for group in classify(values.tolist())))[:-1]


def _hdrh_percentiles(text: str) -> list[int]:
    found = HdrHistogram.decode(text).get_percentile_to_value_dict(PERCENTILES)
    return [found[percentile] for percentile in PERCENTILES]


CASES = [whole_lab, long_series, histograms]
