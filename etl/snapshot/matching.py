"""Turning a selection's filters into conditions on a snapshot's columns."""

import difflib
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np
import polars as pl

from benchlake.etl.snapshot.caching import per_snapshot
from benchlake.etl.snapshot.code import commit_graph, first_results_with
from benchlake.etl.snapshot.parameter_index import parameter_index
from benchlake.etl.snapshot.schemas import LIST_SEPARATOR
from benchlake.etl.snapshot.search import matching_tests
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.arrays import Mask
from benchlake.models.code.graph import SHORTEST_HASH
from benchlake.models.csit.vpp_versions import without_build_tail
from benchlake.models.dimensions import BY_KEY, DIMENSIONS, is_parameter_key, label_of
from benchlake.models.history.streams import build_number
from benchlake.models.parameterised import match_key
from benchlake.models.selection import LIST_COLUMNS, SERIES_KEYS, Selection
from benchlake.models.tag_expressions import evaluate, parse, terms

_LONGEST_SUGGESTED = 200
"""Only this much of a mistyped text is compared with the known ones, since that is slow for long texts."""
# For some keys, a function from another spelling of a value to the stored one.
_SPELLINGS: dict[str, Callable[[str], str]] = {
    "release": lambda text: text.removeprefix("rls").replace(".", ""),
    **{dimension.key: dimension.respell for dimension in DIMENSIONS if dimension.respell},
}

_NameIndex = dict[str, list[str]]
"""For each name in lower case that a filter can give, the stored values that it stands for."""


def result_mask(snapshot: Snapshot, selection: Selection) -> Mask:
    """For each result, whether the selection has it. `metric` and `unit` are not a result's, and are ignored."""
    if found := result_conditions(snapshot, selection):
        return snapshot.results.select(pl.all_horizontal(found).fill_null(False)).to_series().to_numpy()
    return np.ones(len(snapshot.results), bool)


def select_changes(snapshot: Snapshot, selection: Selection, *, unconfirmed: bool = False) -> pl.DataFrame:
    """Rows of `snapshot.changes` whose first result at the new level is selected, with metric, unit and better."""
    found = snapshot.changes.filter(result_mask(snapshot, selection)[snapshot.changes["result_index"].to_numpy()])
    found = found if unconfirmed else found.filter("confirmed")
    found = found.hstack(snapshot.series.select("metric", "unit", "better")[found["series_index"]])
    return found.filter(wanted) if (wanted := conditions(snapshot, selection, SERIES_KEYS)) else found


def result_conditions(snapshot: Snapshot, selection: Selection) -> list[pl.Expr]:
    """The conditions that a row of `snapshot.results` must meet, the period included."""
    keys = {key for key, _ in selection.filters} - set(SERIES_KEYS)
    found = conditions(snapshot, selection, keys - {"commit"})
    if "commit" in keys:
        firsts = [first_results_with(snapshot, commit) for commit in followed_commits(snapshot, selection)]
        is_first = (pl.col("result_index").is_in(indexes.implode()) for indexes in firsts)
        found.append(pl.any_horizontal(*conditions(snapshot, selection, ["commit"]), *is_first))
    if selection.since:
        found.append(pl.col(selection.clock) >= selection.since)
    if selection.until:
        found.append(pl.col(selection.clock) < selection.until)
    return found


def conditions(snapshot: Snapshot, selection: Selection, keys: Iterable[str]) -> list[pl.Expr]:
    """The conditions that a row must meet for the selection's filters with these keys.

    The row needs each key's `filtered_column`, or `test_index` for a search or a parameter.
    """
    found = []
    for key in keys:
        if key == "search":
            tests = [np.flatnonzero(matching_tests(snapshot, text)).tolist() for text in selection.values(key)]
            found += [pl.col("test_index").is_in(indexes) for indexes in tests]
            continue
        matches = [matching_values(snapshot, key, text) for text in selection.values(key)]
        if key in LIST_COLUMNS:
            found += [pl.col(filtered_column(key)).is_in(values) for values in matches]
        elif matches and is_parameter_key(key):
            found.append(pl.col("test_index").is_in(_tests_with(snapshot, key, matches).implode()))
        elif matches:
            found.append(pl.col(filtered_column(key)).is_in([value for values in matches for value in values]))
    return found


def filtered_column(key: str) -> str:
    """The column that one of FILTER_KEYS looks at."""
    return BY_KEY[key].column if key in BY_KEY else LIST_COLUMNS.get(key, key)


def named_values(snapshot: Snapshot, key: str, text: str) -> list[str]:
    """A filter's text, split at its commas. A stored value, a search and an expression of tags stay whole."""
    if key == "search":
        return [text]
    index = _index(snapshot, key)
    is_whole = text.casefold() in index or (key == "tag" and _is_expression(index, text))
    return [text] if is_whole else [piece.strip() for piece in text.split(",")]


def matching_values(snapshot: Snapshot, key: str, text: str) -> list[str]:
    """The values of `filtered_column` that a filter's text names, in any case.

    For a parameter they are keys of `Parameter.values`.
    """
    if key == "search":
        return snapshot.tests["test_id"].filter(matching_tests(snapshot, text)).unique().to_list()
    index = _index(snapshot, key)
    if key == "tag" and _is_expression(index, text):
        return _tag_lists_matching(index, text)
    wanted = [value.casefold() for value in named_values(snapshot, key, text)]
    if key == "commit":
        wanted += _matching_hashes(index, wanted)
    spell = match_key if is_parameter_key(key) else _SPELLINGS.get(key, str)
    return [value for piece in wanted for value in index.get(piece) or index.get(spell(piece), [])]


def unmatched_filters(snapshot: Snapshot, selection: Selection) -> list[str]:
    """A line for each filter that names nothing in the lake, with the nearest value that does."""
    lines = []
    for key, text in selection.filters:
        if is_parameter_key(key) and key.lower() not in parameter_index(snapshot):
            lines.append(_unknown_parameter(snapshot, key))
            continue
        if key == "commit" and followed_commits(snapshot, replace(selection, filters=((key, text),))):
            continue
        names = {} if key == "search" else _index(snapshot, key)
        unknown = [] if matching_values(snapshot, key, text) else [text]
        if key == "tag" and _is_expression(names, text):
            tags = terms(parse(text.strip(", "), names.__contains__))
            # Each tag of an expression is checked by itself, because under `not` a mistyped one matches everything.
            if tags != [text.casefold()]:
                unknown = [tag for tag in tags if tag not in names] or unknown
        for value in unknown:
            nearest = difflib.get_close_matches(value.casefold()[:_LONGEST_SUGGESTED], names, n=1)
            lines.append(f"no result has {key}={value}" + (f"; did you mean {nearest[0]}?" if nearest else ""))
    return lines


def followed_commits(snapshot: Snapshot, selection: Selection) -> list[str]:
    """The stored commits that the selection names, unless it wants only the results that measured them."""
    if selection.exact_commits:
        return []
    names = [name for text in selection.values("commit") for name in named_values(snapshot, "commit", text)]
    return list(filter(None, map(commit_graph(snapshot).find, names)))


def _matching_hashes(index: _NameIndex, typed: list[str]) -> list[str]:
    """The stored hashes that start with a typed one, or that a typed one starts with. Either may be shortened."""
    prefixes = tuple(text for text in typed if len(text) >= SHORTEST_HASH)
    return [name for name in index if name.startswith(prefixes) or any(text.startswith(name) for text in prefixes)]


def _tests_with(snapshot: Snapshot, key: str, matches: list[list[str]]) -> pl.Series:
    """The `test_index` of the tests that have one of these `matching_values` of a parameter."""
    index = parameter_index(snapshot)
    tests = [test for values in matches for value in values for test in index[key.lower()].values[value].tests]
    return pl.Series(tests, dtype=pl.UInt32)


def _unknown_parameter(snapshot: Snapshot, key: str) -> str:
    """The line for a `param.NAME` that no test has, with the nearest name that one does."""
    known = {parameter.name.lower(): parameter.key for parameter in parameter_index(snapshot).values()}
    nearest = difflib.get_close_matches(label_of(key).lower()[:_LONGEST_SUGGESTED], known, n=1)
    return f"no result has {key}" + (f"; did you mean {known[nearest[0]]}?" if nearest else "")


def _is_expression(index: _NameIndex, text: str) -> bool:
    """Whether a tag filter is more than stored tags between commas."""
    return any(piece.strip() not in index for piece in text.casefold().split(",") if piece.strip())


def _tag_lists_matching(index: _NameIndex, text: str) -> list[str]:
    """The stored lists of tags that meet an expression."""
    stored = pl.Series(list({value for values in index.values() for value in values}), dtype=pl.String)

    def holds(tag: str) -> Mask:
        return stored.is_in(index.get(tag, [])).to_numpy()

    return stored.filter(evaluate(parse(text.strip(", "), index.__contains__), holds)).to_list()


def _index(snapshot: Snapshot, key: str) -> _NameIndex:
    """The index of one filter key. That of a column is built when it is first asked for."""
    if is_parameter_key(key):
        parameter = parameter_index(snapshot).get(key.lower())
        return {value: [value] for value in parameter.values} if parameter else {}
    indexes = _built_indexes(snapshot)
    if key not in indexes:
        indexes[key] = _build_index(snapshot, key)
    return indexes[key]


@per_snapshot
def _built_indexes(_snapshot: Snapshot) -> dict[str, _NameIndex]:
    return {}


def _build_index(snapshot: Snapshot, key: str) -> _NameIndex:
    column = (snapshot.series if key in SERIES_KEYS else snapshot.results)[filtered_column(key)]
    index = defaultdict(list)
    for value in column.unique().drop_nulls().to_list():
        for name in _names_for(key, value):
            index[name.casefold()].append(value)
    if key == "build":  # a branch's build is also found by its number alone
        for build, branch in snapshot.results.select("build", "branch").unique().rows():
            if (number := build_number(build, branch)) != build:
                index[number.casefold()].append(build)
    return dict(index)


def _names_for(key: str, stored: str) -> Iterable[str]:
    """The filter values that find one stored value."""
    if key in LIST_COLUMNS:
        return stored.split(LIST_SEPARATOR)
    if key == "dut_version":
        return {stored, without_build_tail(stored)}
    if key in BY_KEY and (read := BY_KEY[key].read):
        return filter(None, [read(stored)])
    return [stored]
