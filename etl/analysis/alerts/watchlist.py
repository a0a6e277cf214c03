"""The watched series of a snapshot, as the background against which changes are grouped."""

import re
from collections import defaultdict
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.alerts.scope import STRUCTURE, WORD_TRAIT, Trait
from benchlake.models.alerts.significance import Search
from benchlake.models.arrays import Mask


class Watchlist:
    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.series = snapshot.series.filter("watched")
        self.search = Search(
            len(self.series), float(np.mean(self.series["count"].to_numpy())) if len(self.series) else 1
        )

    @cached_property
    def run_seconds(self) -> NDArray[np.float64]:
        """For each result, where its run stands in the history."""
        starts = self.snapshot.runs["history_time"].dt.epoch("us") / 1e6
        return starts.gather(self.snapshot.results["run_index"]).to_numpy()

    @cached_property
    def structure(self) -> dict[str, Trait]:
        return {name: Trait.of(self.snapshot.tests[name]) for name in STRUCTURE}

    def traits(self, moved: Mask) -> dict[str, Trait]:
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

    @cached_property
    def _words(self) -> tuple[Trait, dict[str, list[int]]]:
        names = Trait.of(self.snapshot.tests["test"])
        names_with = defaultdict(list)
        for code, name in enumerate(names.values):
            for word in _words_of(name):
                names_with[word].append(code)
        return names, names_with


def _words_of(name: str | None) -> set[str]:
    """Whole parts of a name, and the runs of letters in them: `ethip4ipsec40tnlsw` also has `ipsec`."""
    return {word for pattern in (r"[^\W_]{3,}", r"[^\W\d_]{3,}") for word in re.findall(pattern, name or "")}
