"""What the methods need of a traffic generator, and a simulated device to try them on."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import msgspec
import numpy as np


class Latency(msgspec.Struct, frozen=True):
    """One direction's latency, in microseconds."""

    min: float
    avg: float
    max: float
    hdrh: str = ""
    """An encoded HdrHistogram, if the generator keeps one."""


class Trial(NamedTuple):
    """The packets sent and lost at one load. `load` (per second) and `duration` (seconds) are as requested."""

    load: float
    duration: float
    sent: int
    lost: int
    latency: Sequence[Latency] = ()
    """Forward, then reverse, as far as the generator measures them."""

    @property
    def receive_rate(self) -> float:
        return (self.sent - self.lost) / self.duration


class Generator(Protocol):
    """Anything that can send traffic and count what is lost."""

    def trial(self, load: float, duration: float) -> Trial:
        """Offer `load` packets a second for `duration` seconds."""


class SimulatedDevice:
    """Forwards `capacity` packets a second and drops the rest. Its trials take no time.

    `noise` is the relative standard deviation of the capacity from one trial to the next.
    """

    IDLE_LATENCY = 10.0
    """In microseconds."""
    LEAST_HEADROOM = 0.01
    """The unused share of the capacity at which the buffer is full, so that latency grows no further."""

    def __init__(self, capacity: float, noise: float = 0.0, seed: int | None = None) -> None:
        self.capacity = capacity
        self.noise = noise
        self._random = np.random.default_rng(seed)

    def trial(self, load: float, duration: float) -> Trial:
        capacity = max(0.0, self.capacity * self._random.normal(1, self.noise))
        sent = round(load * duration)
        lost = max(0, sent - round(capacity * duration))
        # The wait in a queue grows as 1 / (1 - utilisation), until the buffer is full.
        headroom = max(self.LEAST_HEADROOM, 1 - load / self.capacity)
        wait = self.IDLE_LATENCY / headroom * abs(self._random.normal(1, self.noise))
        latency = Latency(min=min(self.IDLE_LATENCY, wait), avg=wait, max=3 * wait)
        return Trial(load, duration, sent, lost, [latency])
