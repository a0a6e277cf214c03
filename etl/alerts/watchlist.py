"""The watched series of a snapshot, as the background against which changes are grouped."""

import re
from collections import defaultdict
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from etl.snapshot.tables import Snapshot, offsets_of, rows_of
from models.alerts.scope import STRUCTURE, Flags, Trait
from models.alerts.significance import Search
from models.limits import is_at_limit
from models.metrics import describe

RUNS_EACH_SIDE = 5
WORD_TRAIT = "word:"
_TIME_BITS = 40


class Watchlist:
    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.series = snapshot.series.filter("watched")
        self.search = Search(
            len(self.series), float(np.mean(self.series["count"].to_numpy())) if len(self.series) else 1
        )

    @cached_property
    def run_seconds(self) -> NDArray[np.float64]:
        """For each result, when its run started."""
        starts = self.snapshot.runs["start_time"].dt.epoch("us") / 1e6
        return starts.gather(self.snapshot.results["run_index"]).to_numpy()

    @cached_property
    def structure(self) -> dict[str, Trait]:
        return {name: Trait.of(self.snapshot.tests[name]) for name in STRUCTURE}

    def traits(self, moved: Flags) -> dict[str, Trait]:
        """The structure, and the words that nearly all of these tests have in their names."""
        names, names_with = self._words
        counts = np.bincount(names.codes[moved], minlength=len(names.values))
        common = {word for code in np.argsort(-counts, kind="stable")[:3] for word in _words_of(names.values[code])}
        words = {
            f"{WORD_TRAIT}{word}": Trait(np.where(np.isin(names.codes, names_with[word]), 0, 1), [word, None])
            for word in sorted(common, key=lambda word: (-len(word), word))
            if counts[names_with[word]].sum() >= 0.9 * counts.sum()
        }
        return self.structure | words

    def steady_tests(self, changes: pl.DataFrame, start: float, end: float) -> Flags:
        """The tests with a like metric that ran on both sides, and would have shown changes of this size."""
        size = changes["change_percent"].abs().median()
        family = self._family[changes["series_index"].to_numpy()]
        keys, sums, offsets, noise = self._history
        base = np.arange(len(self.series), dtype=np.int64) << _TIME_BITS
        last, first = (np.searchsorted(keys, base + int(time), side="right") for time in (start, end))
        low, high = np.maximum(offsets[:-1], last - RUNS_EACH_SIDE), np.minimum(offsets[1:], first + RUNS_EACH_SIDE)
        with np.errstate(divide="ignore", invalid="ignore"):
            before, after = (sums[last] - sums[low]) / (last - low), (sums[high] - sums[first]) / (high - first)
            error = noise * np.sqrt(1 / (last - low) + 1 / (high - first))
            reach = np.abs(before) * (size if isinstance(size, float) else 100) / 100
            is_steady = (np.abs(after - before) < reach / 2) & (error < reach / 2.5)
        is_alike = self._family[self.series["series_index"].to_numpy()] == np.bincount(family).argmax()
        is_alike &= (self.series["stream"] == self.snapshot.series["stream"][changes["series_index"][0]]).to_numpy()
        flags = np.zeros(len(self.snapshot.tests), bool)
        flags[self.series["test_index"].to_numpy()[is_steady & is_alike & ~self._is_at_limit]] = True
        return flags

    @cached_property
    def _is_at_limit(self) -> Flags:
        newest = self.snapshot.points["value"].gather(self.series["start"] + self.series["count"] - 1)
        return self.series.select(is_at_limit(pl.lit(newest))).to_series().to_numpy()

    @cached_property
    def _family(self) -> NDArray[np.intp]:
        """Latency says nothing of whether a rate moved, nor the other way round."""
        metrics = self.snapshot.extents["metric"]
        latencies = [name for name in metrics.unique() if describe(name).family == "latency"]
        return metrics.is_in(latencies).to_numpy().astype(np.intp)

    @cached_property
    def _history(self) -> tuple[NDArray[np.int64], NDArray[np.float64], NDArray[np.int64], NDArray[np.float64]]:
        counts = self.series["count"].to_numpy()
        points, offsets = self.snapshot.points[rows_of(self.series["start"].to_numpy(), counts)], offsets_of(counts)
        seconds = self.run_seconds[points["result_index"].to_numpy()].astype(np.int64)
        keys = np.maximum.accumulate(np.repeat(np.arange(len(counts), dtype=np.int64) << _TIME_BITS, counts) + seconds)
        # Each series is scaled to its own size, so that one running sum serves packets and microseconds alike.
        values = points["value"].to_numpy()
        scale = np.maximum.reduceat(np.abs(values), offsets[:-1]) + np.finfo(float).tiny
        spread = (pl.col("stdev") * pl.col("count")).sum() / pl.col("count").sum()
        noise = self.series.select("series_index").join(
            self.snapshot.groups.group_by("series_index").agg(spread), "series_index", "left", maintain_order="left"
        )
        sums = np.concatenate(([0], np.cumsum(values / np.repeat(scale, counts))))
        return keys, sums, offsets, noise["stdev"].to_numpy() / scale

    @cached_property
    def _words(self) -> tuple[Trait, dict[str, list[int]]]:
        names, names_with = Trait.of(self.snapshot.tests["test"]), defaultdict(list)
        for code, name in enumerate(names.values):
            for word in _words_of(name):
                names_with[word].append(code)
        return names, names_with


def _words_of(name: str | None) -> set[str]:
    """Whole parts of a name, and the runs of letters in them: `ethip4ipsec40tnlsw` also has `ipsec`."""
    return {word for pattern in (r"[^\W_]{3,}", r"[^\W\d_]{3,}") for word in re.findall(pattern, name or "")}
