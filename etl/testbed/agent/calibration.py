"""A short measure of the machine itself: how often a core is interrupted, and how quick its memory is."""

import statistics
import time

import numpy as np

from benchlake.models.arrays import Integers
from benchlake.models.records import Better, Measurement

MEMORY_BYTES = 256 * 2**20
"""More than the cache that one core can use."""
ROUNDS = 7
"""Enough for the median to ignore three disturbed rounds."""
_WORD_BYTES = 8
_LINE_WORDS = 8  # a cache line has 64 bytes
_CACHED_WORDS = 2048  # 16 KiB, which fits in the first-level cache
# These two set the length of a round, and keep the whole calibration near one second.
_HOPS = 100_000
_JITTER_WINDOW_NS = 30_000_000


def calibrate(memory_bytes: int = MEMORY_BYTES, rounds: int = ROUNDS) -> list[Measurement]:
    """Measure core jitter, memory bandwidth and memory latency, each as the median of `rounds`, in about a second."""
    memory = np.ones(memory_bytes // _WORD_BYTES, dtype=np.int64)
    jitter = [_longest_interruption() for _ in range(rounds)]
    bandwidth = [_copy_rate(memory) for _ in range(rounds)]
    return [
        median_of("core_jitter", jitter, "s", "lower"),
        median_of("memory_bandwidth", bandwidth, "B/s", "higher"),
        median_of("memory_latency", _miss_times(memory, rounds), "s", "lower"),
    ]


def median_of(metric: str, values: list[float], unit: str, better: Better) -> Measurement:
    """A measurement whose value is the median of `values`, which become its trials."""
    return Measurement(metric, statistics.median(values), unit, better, statistics.pstdev(values), values)


def _longest_interruption() -> float:
    """The longest gap, in seconds, between two readings of the clock in a loop that does nothing else."""
    clock = time.perf_counter_ns
    longest = 0
    last = clock()
    end = last + _JITTER_WINDOW_NS
    while last < end:
        now = clock()
        longest = max(longest, now - last)
        last = now
    return longest / 1e9


def _copy_rate(memory: Integers) -> float:
    """The bytes per second of one copy. Bytes read and bytes written both count, as in the STREAM benchmark."""
    source, target = np.split(memory, 2)
    start = time.perf_counter()
    np.copyto(target, source)
    return memory.nbytes / (time.perf_counter() - start)


def _miss_times(memory: Integers, rounds: int) -> list[float]:
    """The seconds that a cache miss costs, for each round.

    A hop within the cache is timed too and subtracted, because that part is the interpreter's own cost.
    """
    cached = np.zeros(_CACHED_WORDS, dtype=np.int64)
    near = _link_lines(cached)
    far = _link_lines(memory)
    times = []
    for _ in range(rounds):
        overhead, near = _chase(cached, near)
        whole, far = _chase(memory, far)
        times.append(max(0.0, whole - overhead))
    return times


def _link_lines(words: Integers) -> int:
    """Join the cache lines in one random cycle, which no prefetcher can follow, and return a place on it."""
    order = np.random.default_rng(0).permutation(len(words) // _LINE_WORDS) * _LINE_WORDS
    words[order] = np.roll(order, -1)
    return int(order[0])


def _chase(words: Integers, place: int) -> tuple[float, int]:
    """Follow the cycle from `place`. Returns the CPU seconds of one hop, and the place that was reached."""
    view = words.data
    start = time.thread_time()
    for _ in range(_HOPS):
        place = view[place]
    return (time.thread_time() - start) / _HOPS, place
