"""Searching by words and tag expressions: tests, testbeds, jobs, builds, branches, versions, commits and alerts."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
import polars as pl

from benchlake.etl.lake.schemas import TIME
from benchlake.etl.snapshot.caching import per_snapshot
from benchlake.etl.snapshot.code import commit_graph
from benchlake.etl.snapshot.parameter_index import parameter_index
from benchlake.etl.snapshot.schemas import LIST_SEPARATOR
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.arrays import Mask
from benchlake.models.csit.test_names import long_names
from benchlake.models.dimension import Aspect
from benchlake.models.dimensions import of_aspects
from benchlake.models.history.streams import side_branch
from benchlake.models.tag_expressions import Expression, evaluate, is_plain, parse, terms

SEARCHED_DIMENSIONS = of_aspects(Aspect.METHOD, Aspect.SUBJECT, Aspect.SETUP)
TEST_WORDS = ("test_id", "testbed", "test", *(dimension.key for dimension in SEARCHED_DIMENSIONS))
"""The columns of a test in which a word is looked for."""
WHOLE_WORDS = tuple(dimension.key for dimension in SEARCHED_DIMENSIONS if dimension.is_whole_word)
"""A word that is a value of one of these finds only the tests that have that value."""
_TEXT = pl.String()
ENTRIES = pl.Schema({"type": _TEXT, "name": _TEXT, "detail": _TEXT, "job": _TEXT, "time": TIME, "address": _TEXT})
"""The columns of whatever can be found that is not a test. `address` is the query of a note's comparison."""
SHORTEST_HASH = 7
"""Git's usual length for a shortened hash. A shorter name could start a whole hash by chance."""
_TAGS = pl.col("tags").list.join(" ")


class SearchResults(NamedTuple):
    """What a search found."""

    tests: pl.DataFrame
    """A row for each testbed and test_id, the best first: TEST_WORDS, stream, tags, and `exact` if a word names it."""
    others: pl.DataFrame
    """ENTRIES and `exact`, the best first. `name` is an alert's id, or with `job` a build's number."""


class _SearchIndex(NamedTuple):
    """What a search looks at in `snapshot.tests`."""

    lines: pl.Series
    """Each test's TEST_WORDS and long names as one text in lower case."""
    tagged: dict[str, list[int]]
    """For each tag and side branch, the `test_index` of the tests that have it."""
    whole: dict[str, list[int]]
    """The same for each value of WHOLE_WORDS, each long name, and each `name=value` of a parameter."""
    text: str
    """Every distinct word of `lines`, to tell quickly whether any test has a word."""


def search(snapshot: Snapshot, alerts: pl.DataFrame, text: str, said: pl.DataFrame | None = None) -> SearchResults:
    """Find the tests and the other entries that match a text. An empty text matches everything.

    `alerts` are the alerts with their triage, and `said` further ENTRIES, each with its `line` to search.
    """
    tests = _with_dimensions(snapshot).select(pl.col(*TEST_WORDS, "stream", "tags").cast(pl.String), "trending")
    others = pl.concat([_alert_entries(alerts), *([] if said is None else [said]), _entries(snapshot)])
    words: list[str] = []
    if text.strip():
        tests = tests.filter(matching_tests(snapshot, text))
        lines = others["line"]
        expression = parse(
            text, lambda word: lines.str.contains(word, literal=True).any() or _any_test_has(snapshot, word)
        )
        words = terms(expression)
        found = evaluate(expression, lambda word: _has_word(others, word))
        # Only plain words find these entries. They have no tags, so `not imix` would find them all.
        others = others.filter(found) if is_plain(expression) else others.clear()
    is_named = pl.any_horizontal(pl.col("test", "test_id").str.to_lowercase().is_in(words)).fill_null(False)
    tests = (
        tests.with_columns(exact=is_named)
        .sort(~pl.col("exact"), ~pl.col("trending"), pl.col("test").str.len_bytes(), "test_id", "testbed", "stream")
        .unique(["testbed", "test_id"], keep="first", maintain_order=True)
    )
    others = others.with_columns(exact=pl.col("name").str.to_lowercase().is_in([word.lstrip("#") for word in words]))
    return SearchResults(
        tests.drop("trending"), others.drop("line").sort("exact", descending=True, maintain_order=True)
    )


def matching_tests(snapshot: Snapshot, text: str) -> Mask:
    """For each row of `snapshot.tests`, whether a search finds it. Its tags are those of its newest result."""
    tests = _search_index(snapshot)
    expression: Expression = parse(text, lambda word: _any_test_has(snapshot, word))
    plain = is_plain(expression)

    def holds(word: str) -> Mask:
        found = np.zeros(len(tests.lines), bool)
        found[tests.tagged.get(word, []) + tests.whole.get(word, [])] = True
        # In an expression a tag means only that tag. Among plain words it may also be part of a name.
        is_exact = word in tests.whole or (word in tests.tagged and not plain)
        return found if is_exact else found | tests.lines.str.contains(word, literal=True).to_numpy()

    return evaluate(expression, holds)


def _any_test_has(snapshot: Snapshot, word: str) -> bool:
    tests = _search_index(snapshot)
    return word in tests.tagged or word in tests.whole or word in tests.text


def _has_word(entries: pl.DataFrame, word: str) -> Mask:
    """For each entry, whether its `line` has the word."""
    found = pl.col("line").str.contains(word, literal=True)
    if len(word) > SHORTEST_HASH:  # a whole hash finds the shortened one that a version names
        is_hash = (pl.col("type") == "commit") & (pl.col("name").str.len_bytes() >= SHORTEST_HASH)
        found |= is_hash & pl.lit(word).str.starts_with(pl.col("name").str.to_lowercase())
    return entries.select(found).to_series().to_numpy()


@per_snapshot
def _with_dimensions(snapshot: Snapshot) -> pl.DataFrame:
    """`snapshot.tests` with a column for every searched dimension, stored or not."""
    return snapshot.tests.with_columns(dimension.values(snapshot.tests) for dimension in SEARCHED_DIMENSIONS)


@per_snapshot
def _search_index(snapshot: Snapshot) -> _SearchIndex:
    tests = _with_dimensions(snapshot).select(pl.col(*TEST_WORDS, "tags").cast(pl.String).fill_null(""))
    lines = [" ".join(dict.fromkeys(row)).casefold() for row in tests.select(TEST_WORDS).iter_rows()]
    tagged = defaultdict(list)
    whole = defaultdict(list)
    for index, (test_id, tag_list, *values) in enumerate(tests.select("test_id", "tags", *WHOLE_WORDS).iter_rows()):
        tags = tag_list.casefold().split(LIST_SEPARATOR)
        names = long_names(test_id, tags)
        lines[index] = " ".join([lines[index], *names])
        for tag in tags:
            tagged[tag].append(index)
        for value in (*values, *names):
            whole[value.casefold()].append(index)
    for index, branch in snapshot.results.select("test_index", "branch").drop_nulls().unique().iter_rows():
        if side_branch(branch):  # A main branch has every test.
            tagged[branch.casefold()].append(index)
    # `size=8` finds that parameter however the id spells it, and does not find size=80.
    for parameter in parameter_index(snapshot).values():
        for key, value in parameter.values.items():
            whole[f"{parameter.name.casefold()}={key}"] += value.tests
    tagged.pop("", None)
    words = {word for line in lines for word in line.split()}
    return _SearchIndex(pl.Series(lines, dtype=pl.String), dict(tagged), dict(whole), " ".join(words))


@per_snapshot
def _entries(snapshot: Snapshot) -> pl.DataFrame:
    """The entries for testbeds, jobs, branches, versions, commits and builds."""

    def distinct(kind: str, column: str, source: pl.DataFrame) -> pl.DataFrame:
        found = source.group_by(name=column).agg(pl.col("run_index").n_unique(), time=pl.col("start_time").max())
        runs = pl.col("run_index")
        detail = pl.format("{} {}", runs, pl.when(runs == 1).then(pl.lit("build")).otherwise(pl.lit("builds")))
        return _as_entries(found, kind, pl.col("name"), detail, pl.col("name"))

    results = snapshot.results
    branches = results.group_by("run_index").agg(pl.col("branch").last())
    runs = snapshot.runs.join(branches, "run_index", "left").with_columns(time="start_time")
    about = _joined("testbed", "branch", "dut_version")
    builds = _as_entries(
        runs, "build", pl.col("build"), about, _joined("job", pl.format("#{}", "build"), about, "commit"), pl.col("job")
    )
    places = [
        distinct("testbed", "testbed", results),
        distinct("job", "job", runs),
        distinct("branch", "branch", results),
    ]
    graph = commit_graph(snapshot)
    not_stored = [name for name in results["commit"].unique().drop_nulls() if not graph.find(name)]
    stored = _as_entries(
        snapshot.commits, "commit", pl.col("commit"), pl.col("subject"), _joined("commit", "subject", "author", _TAGS)
    )
    measured = distinct(
        "commit", "commit", results.filter(pl.col("commit").is_in(not_stored)) if len(graph) else results
    )
    sources = [distinct("version", "dut_version", results), measured, stored]
    return pl.concat([*places, *sources, builds])


def _alert_entries(alerts: pl.DataFrame) -> pl.DataFrame:
    about = ("title", "direction", "status", "last_good", "first_bad", "suspect", "culprit", "owner", "note", "bug")
    line = _joined("id", pl.col("aliases").list.join(" "), *about)
    return _as_entries(alerts.with_columns(time="start_time"), "alert", pl.col("id"), pl.col("title"), line)


def _as_entries(
    rows: pl.DataFrame, kind: str, name: pl.Expr, detail: pl.Expr, line: pl.Expr, job: pl.Expr | None = None
) -> pl.DataFrame:
    """These rows as ENTRIES, newest first, with a `line` to search: the type, then the given `line`."""
    job = pl.lit(None) if job is None else job
    found = rows.with_columns(type=pl.lit(kind), name=name, detail=detail, job=job, line=_joined(pl.lit(kind), line))
    found = found.with_columns(address=None).select(*ENTRIES, pl.col("line").str.to_lowercase()).cast(ENTRIES)
    return found.filter(pl.col("name") != "").sort("time", "name", descending=[True, False], nulls_last=True)


def _joined(*columns: str | pl.Expr) -> pl.Expr:
    """The columns as one text with spaces between, leaving out nulls."""
    texts = [(pl.col(column) if isinstance(column, str) else column).cast(pl.String) for column in columns]
    return pl.concat_str(texts, separator=" ", ignore_nulls=True)
