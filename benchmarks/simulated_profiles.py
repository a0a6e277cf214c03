"""Profiles of a simulated program, as large as a benchmark needs them.

The program is a random call tree over a few thousand functions. A few stacks take most of its time, and each profile
of it differs from the others by sampling noise, as those of a real program do.
"""

import gzip
from dataclasses import dataclass

import numpy as np
import polars as pl

from benchlake.models.profiles.profile import FUNCTIONS, FlatStacks, Integers, Profile

_WORDS = ("parse", "encode", "lookup", "render", "merge", "flush", "scan", "hash", "split", "alloc", "check", "copy")
_PACKAGES = ("server", "store", "codec", "index", "query", "cache", "net", "runtime")
_STACKS_PER_FUNCTION = 5
# A new frame is called by the one before it this often, and otherwise by any. Stacks are then about 20 frames deep.
_CHANCE_OF_GOING_DEEPER = 0.6
_SAMPLES_PER_STACK = 20
SAMPLE_NANOSECONDS = 10_000_000


@dataclass(frozen=True)
class SimulatedProgram:
    """A call tree, and the share of the time that each of its stacks takes."""

    functions: pl.DataFrame
    shares: FlatStacks

    @staticmethod
    def of_size(stacks: int, seed: int = 0) -> "SimulatedProgram":
        """A program with exactly so many distinct stacks."""
        random = np.random.default_rng(seed)
        count = max(len(_WORDS), stacks // _STACKS_PER_FUNCTION)
        paths = _call_paths(stacks, count, random)
        shares = random.lognormal(sigma=1.5, size=stacks)
        frames = np.fromiter((function for path in paths for function in path), np.int64)
        depths = np.array([len(path) for path in paths])
        return SimulatedProgram(_functions(count), FlatStacks(frames, depths, shares / shares.sum()))

    @property
    def hottest(self) -> str:
        """The name of the function that takes the most time itself."""
        own_time = np.bincount(self._leaves(), self.shares.weights)
        return str(self.functions["name"][int(own_time.argmax())])

    def profile(self, seed: int, dearer: str | None = None, by: float = 0.1) -> Profile:
        """One run's samples. Each stack has at least one. The function `dearer` adds the share `by` to the total."""
        shares = self.shares.weights
        if dearer is not None:
            is_own = self._leaves() == self.functions["name"].index_of(dearer)
            shares = shares + by * is_own * shares / shares[is_own].sum()
        counts = 1 + np.random.default_rng(seed).poisson(shares * _SAMPLES_PER_STACK * len(shares))
        stacks = self.shares._replace(weights=counts.astype(float))
        return Profile.from_frames(self.functions, stacks, "samples", int(counts.sum()), "folded")

    def _leaves(self) -> Integers:
        return self.shares.frames[np.cumsum(self.shares.depths) - 1]


def _call_paths(stacks: int, functions: int, random: np.random.Generator) -> list[tuple[int, ...]]:
    """Distinct stacks, each of which is an earlier one and one more call."""
    paths: list[tuple[int, ...]] = [(0,)]
    known = set(paths)
    while len(paths) < stacks:
        caller = paths[-1] if random.random() < _CHANCE_OF_GOING_DEEPER else paths[random.integers(len(paths))]
        path = (*caller, int(random.integers(1, functions)))
        if path not in known:
            known.add(path)
            paths.append(path)
    return paths


def _functions(count: int) -> pl.DataFrame:
    rows = [("main.main", "main.go", None)]
    for number in range(1, count):
        package = _PACKAGES[number % len(_PACKAGES)]
        word = _WORDS[number // len(_PACKAGES) % len(_WORDS)]
        rows.append((f"{package}.{word}Block{number}", f"{package}/{word}.go", None))
    return pl.DataFrame(rows, FUNCTIONS, orient="row")


def as_folded(profile: Profile) -> bytes:
    """A file of folded stacks: a line for each stack, with its count of samples."""
    names = pl.element().replace_strict(dict(enumerate(profile.functions["name"])))
    line = pl.format("{} {}\n", pl.col("stack").list.eval(names).list.join(";"), pl.col("weight").cast(pl.Int64))
    return "".join(profile.stacks.select(line).to_series()).encode()


def as_pprof(profile: Profile) -> bytes:
    """A gzipped pprof file, as Go writes one. The numbers of the fields are those of `profile.proto`."""
    texts = ["", "samples", "count", "cpu", "nanoseconds"]
    parts = [_message(1, _numbers(1, 2)), _message(1, _numbers(3, 4))]  # the types of a sample's two values
    varints = [_varint(number + 1) for number in range(len(profile.functions))]
    for stack, weight in profile.stacks.iter_rows():
        locations = b"".join(varints[function] for function in reversed(stack))
        values = _varint(int(weight)) + _varint(int(weight) * SAMPLE_NANOSECONDS)
        parts.append(_message(2, _message(1, locations) + _message(2, values)))
    for number, (name, file, _) in enumerate(profile.functions.iter_rows(), 1):
        parts.append(_message(4, _numbers(number) + _message(4, _numbers(number, 1))))  # a location with one line
        parts.append(_message(5, _numbers(number, len(texts), len(texts), len(texts) + 1)))  # its function
        texts += [name, file]
    parts += [_message(6, text.encode()) for text in texts]
    return gzip.compress(b"".join(parts), compresslevel=1, mtime=0)


def _message(field: int, content: bytes) -> bytes:
    return _varint(field << 3 | 2) + _varint(len(content)) + content


def _numbers(*values: int) -> bytes:
    """The fields 1, 2 and so on, with these values."""
    return b"".join(_varint(field << 3) + _varint(value) for field, value in enumerate(values, 1))


def _varint(value: int) -> bytes:
    """Seven bits a byte, the lowest first. The top bit says that more follow."""
    encoded = bytearray()
    while value >= 0x80:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    encoded.append(value)
    return bytes(encoded)
