"""The watched series of a snapshot, as the background against which changes are grouped."""

import re
from collections import Counter, defaultdict
from functools import cached_property

import numpy as np
import polars as pl

from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models import parameters
from benchlake.models.alerts.names import suite_in_name
from benchlake.models.alerts.scope import WORD_TRAIT, Trait
from benchlake.models.alerts.significance import SearchSpace
from benchlake.models.arrays import Floats, Mask, Positions
from benchlake.models.csit import alerts as csit
from benchlake.models.dimensions import DIMENSIONS, SUITE, parameter_dimension

# A word describes an alert only if it is in the names of this share of its tests.
LEAST_SHARE_WITH_WORD = 0.9
# Such a word is all but sure to be in one of the commonest few names, so only their words are tried.
NAMES_TRIED = 3
# Whole parts of a name, and the runs of letters in them: `ethip4ipsec40tnlsw` also has `ipsec`.
_WORDS = (re.compile(r"[^\W_]{3,}"), re.compile(r"[^\W\d_]{3,}"))


class Watchlist:
    """The series that can raise an alert, and the traits by which their tests can be told apart."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.series = snapshot.series.filter("watched")
        mean_runs = float(np.mean(self.series["count"].to_numpy())) if len(self.series) else 1
        self.search_space = SearchSpace(len(self.series), mean_runs)
        self._parameter_traits: dict[str, Trait] = {}

    @cached_property
    def run_seconds(self) -> Floats:
        """For each result, where its run stands in the history."""
        starts = self.snapshot.runs["history_time"].dt.epoch("us") / 1e6
        return starts.gather(self.snapshot.results["run_index"]).to_numpy()

    @property
    def family(self) -> Positions:
        """For each test, a number for the broadest part of the lab that it is in."""
        return self.dimension_traits[csit.FAMILY].codes

    @cached_property
    def suites(self) -> Trait:
        """Each test's suite, or else the module or group that its name begins with. CSIT's tests have none."""
        tests = self.snapshot.tests
        rows = tests.select(SUITE.key, "test", csit.FAMILY).rows()
        suites = [None if area else suite or suite_in_name(name or "") for suite, name, area in rows]
        return Trait.of(pl.Series(suites, dtype=pl.String))

    @cached_property
    def suite_or_family(self) -> Positions:
        """For each test, a number for its suite, or for its area if it is one of CSIT's.

        A testbed that shares no test with another counts as a suite of its own.
        """
        tests = self.snapshot.tests.with_columns(suite=self.suites.codes, family=self.family)
        is_apart = (pl.col("testbed").n_unique().over("stream", "test_id") == 1).all().over("stream", "testbed")
        testbed = pl.when(is_apart & pl.col(csit.FAMILY).is_null()).then(pl.col("testbed").to_physical())
        parts = tests.with_columns(apart=testbed).select(pl.struct("family", "suite", "apart").rank("dense"))
        return parts.to_series().to_numpy().astype(np.intp)

    @cached_property
    def names(self) -> Trait:
        return Trait.of(self.snapshot.tests["test"])

    @cached_property
    def streams(self) -> Trait:
        return Trait.of(self.snapshot.tests["stream"])

    @cached_property
    def sites(self) -> Trait:
        """Each test's job and testbed. The tests of one site run together, on one machine."""
        return Trait.of(self.snapshot.tests.select(pl.concat_str("job", "testbed", separator="\0")).to_series())

    def traits(self, moved: Mask) -> dict[str, Trait]:
        """Everything that the flagged tests might have in common: dimensions, parameters, and words in their names."""
        return self.dimension_traits | self.parameter_traits(moved) | self._word_traits(moved)

    def parameter_traits(self, moved: Mask) -> dict[str, Trait]:
        """A trait for each parameter that one of the flagged tests has. A lake may have hundreds of others."""
        texts = self._parameter_texts
        names = {name for code in np.unique(texts.codes[moved]) for name in parameters.decode(texts.values[code])}
        dimensions = [parameter_dimension(name) for name in sorted(names)]
        for dimension in dimensions:
            if dimension.key not in self._parameter_traits:
                self._parameter_traits[dimension.key] = Trait.of(dimension.values(self.snapshot.tests))
        return {dimension.key: self._parameter_traits[dimension.key] for dimension in dimensions}

    def tests_by_word(self, moved: Mask) -> dict[str, Positions]:
        """For each word that several names of the flagged tests have, the longest first: all tests that have it."""
        counts = Counter(word for name in self.names.among(moved) for word in _words_of(name))
        words = sorted((word for word, count in counts.items() if count > 1), key=lambda word: (-len(word), word))
        return {
            word: np.concatenate([self._tests_by_name[code] for code in self._names_with_word[word]]) for word in words
        }

    def _word_traits(self, moved: Mask) -> dict[str, Trait]:
        """A trait for each word that nearly all of the flagged tests have in their names, the longest first."""
        names = self.names
        counts = np.bincount(names.codes[moved], minlength=len(names.values))
        commonest = np.argsort(-counts, kind="stable")[:NAMES_TRIED]
        words = {word for code in commonest for word in _words_of(names.values[code])}
        traits = {}
        for word in sorted(words, key=lambda word: (-len(word), word)):
            having = self._names_with_word[word]
            if counts[having].sum() >= LEAST_SHARE_WITH_WORD * counts.sum():
                traits[f"{WORD_TRAIT}{word}"] = Trait(np.where(np.isin(names.codes, having), 0, 1), [word, None])
        return traits

    @cached_property
    def dimension_traits(self) -> dict[str, Trait]:
        """A trait for each of DIMENSIONS."""
        tests = self.snapshot.tests
        traits = {dimension.key: Trait.of(csit.for_scope(dimension.values(tests), tests)) for dimension in DIMENSIONS}
        return traits | {SUITE.key: self.suites}

    @cached_property
    def _parameter_texts(self) -> Trait:
        return Trait.of(self.snapshot.tests["parameters"])

    @cached_property
    def _tests_by_name(self) -> list[Positions]:
        codes = self.names.codes
        return np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes)))

    @cached_property
    def _names_with_word(self) -> dict[str, list[int]]:
        codes = defaultdict(list)
        for code, name in enumerate(self.names.values):
            for word in _words_of(name):
                codes[word].append(code)
        return codes


def _words_of(name: str | None) -> set[str]:
    return {word for pattern in _WORDS for word in pattern.findall(name or "")}
