"""What the methods need of a traffic generator, and a simulated device to try them on."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np


class Latency(NamedTuple):
    """One direction's latency, in microseconds."""

    min: float
    avg: float
    max: float
    hdrh: str = ""


class Trial(NamedTuple):
    """`load` is in packets per second and `duration` in seconds, both as they were asked for."""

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
    def trial(self, load: float, duration: float) -> Trial: ...


class SimulatedDevice:
    """Forwards `capacity` packets a second and drops the rest. Its trials take no time.

    `noise` is the relative standard deviation of the capacity from one trial to the next.
    """

    IDLE_LATENCY = 10.0

    def __init__(self, capacity: float, noise: float = 0.0, seed: int | None = None) -> None:
        self.capacity = capacity
        self.noise = noise
        self._random = np.random.default_rng(seed)

    def trial(self, load: float, duration: float) -> Trial:
        capacity = max(0.0, self.capacity * self._random.normal(1, self.noise))
        sent = round(load * duration)
        lost = max(0, sent - round(capacity * duration))
        # The wait in a queue grows as 1 / (1 - utilisation), until the buffer is full.
        wait = self.IDLE_LATENCY / max(0.01, 1 - load / self.capacity) * abs(self._random.normal(1, self.noise))
        return Trial(load, duration, sent, lost, [Latency(min(self.IDLE_LATENCY, wait), wait, 3 * wait)])
