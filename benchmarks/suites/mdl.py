"""Our array code against the packages whose answers it must give. Times leave out the imports."""

import json
from collections.abc import Iterator
from itertools import accumulate

import numpy as np
from hdrh.histogram import HdrHistogram
from jumpavg import classify

from benchlake.models.arrays import Floats
from benchlake.models.detection.mdl import find_steps
from benchlake.models.histograms import summarise
from benchmarks.bench import Bench, expect, shared
from benchmarks.table import Row

SERIES = 7000
RUNS = 130
SAMPLED_SERIES = 40
LONG_SERIES = 10_000
LONG_SAMPLE = 1000
PERCENTILES = [50, 90, 99, 99.9]


def whole_lab(bench: Bench) -> Iterator[Row]:
    """`mdl` over a lab's series."""
    values = stepped_noise(SERIES, RUNS)
    sampled = range(0, SERIES, SERIES // SAMPLED_SERIES)
    ours, steps = bench.timed(lambda: find_steps(values.ravel(), np.arange(SERIES + 1) * RUNS))
    theirs, wanted = bench.timed(lambda: [jumpavg_steps(values[series]) for series in sampled])
    expect("steps", [(steps[steps // RUNS == series] % RUNS).tolist() for series in sampled], wanted)
    label = f"jumpavg, scaled up from {len(sampled)} series (equal groups)"
    yield Row(f"`mdl` on {SERIES:,} series of {RUNS} runs", ours, label, theirs * SERIES / len(sampled), times=100)


def long_series(bench: Bench) -> Iterator[Row]:
    """`mdl` on one long series."""
    (values,) = stepped_noise(1, LONG_SERIES)
    ours, _ = bench.timed(lambda: find_steps(values, np.array([0, LONG_SERIES])))
    theirs, wanted = bench.timed(lambda: jumpavg_steps(values[:LONG_SAMPLE]))
    expect("steps", find_steps(values[:LONG_SAMPLE], np.array([0, LONG_SAMPLE])).tolist(), wanted)
    label = f"jumpavg on only the first {LONG_SAMPLE:,} (equal groups)"
    yield Row(f"`mdl` on one series of {LONG_SERIES:,} points", ours, label, theirs, under=2)


def histograms(bench: Bench) -> Iterator[Row]:
    """Percentiles of latency histograms."""
    lines = map(json.loads, shared("data/trex-histograms.jsonl").read_text().splitlines())
    encoded = [line["hdrh"] for line in lines if line["count"]]
    ours, found = bench.timed(lambda: summarise(encoded, PERCENTILES).percentiles)
    theirs, wanted = bench.timed(lambda: [_hdrh_percentiles(text) for text in encoded])
    expect("percentiles", found.tolist(), wanted)
    work = f"Percentiles of {len(encoded):,} TRex histograms"
    yield Row(work, ours * 1000, "hdrhistogram (equal values)", theirs * 1000, "ms")


def stepped_noise(series: int, runs: int) -> Floats:
    """Rates with up to 1.2% of noise, and a step of some percent about once in 100 runs."""
    rng = np.random.default_rng(0)
    shape = (series, runs)
    levels = np.exp(np.cumsum(rng.normal(0, 0.06, shape) * (rng.random(shape) < 0.01), axis=1))
    noise = rng.normal(1, rng.uniform(0.002, 0.012, (series, 1)), shape)
    values: Floats = rng.uniform(3e6, 2e7, (series, 1)) * levels * noise
    return values


def jumpavg_steps(values: Floats) -> list[int]:
    return list(accumulate(len(group.run_list) for group in classify(values.tolist())))[:-1]


def _hdrh_percentiles(text: str) -> list[int]:
    found = HdrHistogram.decode(text).get_percentile_to_value_dict(PERCENTILES)
    return [found[percentile] for percentile in PERCENTILES]


CASES = [whole_lab, long_series, histograms]
