"""The latency of one direction at one load, with its HdrHistogram, as TRex reports it."""

import math
from functools import lru_cache
from random import Random

from hdrh.histogram import HdrHistogram

from benchlake.etl.formats import csit_model
from benchlake.etl.formats.csit_model import Json

WIRE_MICROSECONDS = 6  # the part of a latency that does not depend on the load
WAIT_NOISE = 0.015
PROBES_PER_TRIAL = 45_000  # TRex sends 9,000 a second for 5 seconds
# How many of a trial's probes wait how many times as long as the typical one.
PROBES = {0.3: 900, 0.55: 5200, 0.8: 11_000, 1: 12_400, 1.25: 9100, 1.6: 4300, 2.1: 1560, 3: 470, 5: 60, 9: 9, 16: 1}
# Dense histograms are slow to make, so waits that differ by less than this share one. It is well below WAIT_NOISE.
WAIT_STEP = 0.004
WAIT_SPREAD = 0.4  # the deviation of the logarithm of a probe's wait, which is about that of PROBES
MOST_BUCKETS = 600  # keeps a histogram under the 1,000 characters or so that TRex's largest have


def sparse_latency(wait: float, random: Random) -> Json:
    """Return a latency whose histogram has only the values of PROBES. `wait` is the typical one, in microseconds."""
    wait *= random.gauss(1, WAIT_NOISE)
    probes = []
    for factor, count in PROBES.items():
        microseconds = WIRE_MICROSECONDS + wait * factor * random.gauss(1, 0.01 * factor)
        probes.append((round(microseconds), round(count * random.uniform(0.93, 1.07))))
    return _summarise(probes)


def dense_latency(wait: float, random: Random) -> Json:
    """Return a latency whose histogram is log-normal, with tens to hundreds of values."""
    wait *= random.gauss(1, WAIT_NOISE)
    return _dense_latency_at(round(math.log(wait) / WAIT_STEP))


@lru_cache(maxsize=4096)
def _dense_latency_at(step: int) -> Json:
    """Return the latency for one rounded wait. It has its own seed, so the cache cannot change what is written."""
    random = Random(step)
    log_wait = step * WAIT_STEP
    longest = math.ceil(math.exp(log_wait + 4 * WAIT_SPREAD))
    width = math.ceil(longest / MOST_BUCKETS)
    probes = []
    for wait in range(1, longest + 1, width):
        deviations = (math.log(wait) - log_wait) / WAIT_SPREAD
        density = math.exp(-(deviations**2) / 2) / (wait * WAIT_SPREAD * math.sqrt(math.tau))
        expected = PROBES_PER_TRIAL * density * width
        count = round(random.gauss(expected, math.sqrt(expected)))
        if count > 0:
            probes.append((WIRE_MICROSECONDS + wait, count))
    return _summarise(probes)


def _summarise(probes: list[tuple[int, int]]) -> Json:
    """Return CSIT's latency object for pairs of microseconds and a count."""
    histogram = HdrHistogram(1, 10_000_000, 3)  # TRex's range and significant figures
    for latency, count in probes:
        histogram.record_value(latency, count)
    mean = sum(latency * count for latency, count in probes) / histogram.get_total_count()
    return csit_model.latency(min(probes)[0], mean, max(probes)[0], histogram.encode().decode())
