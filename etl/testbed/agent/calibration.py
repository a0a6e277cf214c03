"""A short measure of the machine itself: how often a core is interrupted, and how quick its memory is."""

import statistics
import time
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from benchlake.models.records import Measurement

MEMORY_BYTES = 256 * 2**20
"""More than the cache that one core can use."""
ROUNDS = 7
_LINE_WORDS = 8
_CACHED_WORDS = 2048
_HOPS = 100_000
_JITTER_WINDOW_NS = 30_000_000


def calibrate(memory_bytes: int = MEMORY_BYTES, rounds: int = ROUNDS) -> list[Measurement]:
    """Takes about a second. Each value is the median of the rounds."""
    memory = np.ones(memory_bytes // 8, dtype=np.int64)
    jitter = [_longest_interruption() for _ in range(rounds)]
    bandwidth = [_copy_rate(memory) for _ in range(rounds)]
    return [
        median_of("core_jitter", jitter, "s", "lower"),
        median_of("memory_bandwidth", bandwidth, "B/s", "higher"),
        median_of("memory_latency", _miss_times(memory, rounds), "s", "lower"),
    ]


def median_of(metric: str, values: list[float], unit: str, better: Literal["higher", "lower"]) -> Measurement:
    return Measurement(metric, statistics.median(values), unit, better, statistics.pstdev(values), values)


def _longest_interruption() -> float:
    """The longest gap between two readings of the clock in a loop that does nothing else."""
    clock = time.perf_counter_ns
    longest = 0
    last = clock()
    end = last + _JITTER_WINDOW_NS
    while last < end:
        now = clock()
        longest = max(longest, now - last)
        last = now
    return longest / 1e9


def _copy_rate(memory: NDArray[np.int64]) -> float:
    """Bytes read plus bytes written, as STREAM counts them."""
    source, target = np.split(memory, 2)
    start = time.perf_counter()
    np.copyto(target, source)
    return memory.nbytes / (time.perf_counter() - start)


def _miss_times(memory: NDArray[np.int64], rounds: int) -> list[float]:
    """What a hop through memory takes beyond one through the cache, which is the interpreter's own cost."""
    cached = np.zeros(_CACHED_WORDS, dtype=np.int64)
    near = _link_lines(cached)
    far = _link_lines(memory)
    times = []
    for _ in range(rounds):
        overhead, near = _chase(cached, near)
        whole, far = _chase(memory, far)
        times.append(max(0.0, whole - overhead))
    return times


def _link_lines(words: NDArray[np.int64]) -> int:
    """Join the cache lines in one random cycle, which no prefetcher can follow, and return a place on it."""
    order = np.random.default_rng(0).permutation(len(words) // _LINE_WORDS) * _LINE_WORDS
    words[order] = np.roll(order, -1)
    return int(order[0])


def _chase(words: NDArray[np.int64], place: int) -> tuple[float, int]:
    view = words.data
    start = time.thread_time()
    for _ in range(_HOPS):
        place = view[place]
    return (time.thread_time() - start) / _HOPS, place
