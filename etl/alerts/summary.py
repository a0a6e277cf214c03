"""What an alert says, from its changes."""

from typing import Any

import numpy as np
import polars as pl

from etl.alerts.causes import expectations
from etl.alerts.watchlist import WORD_TRAIT, Watchlist
from etl.alerts.windows import VERSION, Windows
from etl.snapshot.tables import Snapshot, rows_of
from models.alerts.grouping import FEWEST_FOR_SCOPE
from models.alerts.scope import Scope, find_scope
from models.alerts.windows import busiest
from models.attribution import Cause, find_cause
from models.limits import is_at_limit
from models.versions import commits_between

RUNS_FOR_HOSTS = 5
MOST_NAMED = 3


def cause_of(snapshot: Snapshot, changes: pl.DataFrame) -> Cause:
    return find_cause(snapshot.change_nodes, expectations(snapshot, changes))


class Summariser:
    def __init__(self, watchlist: Watchlist) -> None:
        self._watchlist, self._snapshot, self._windows = watchlist, watchlist.snapshot, Windows(watchlist)

    def summarise(self, changes: pl.DataFrame, *, is_confirmed: bool, is_drift: bool) -> dict[str, Any]:
        """The columns of ALERTS that follow from these rows of `snapshot.changes`."""
        series = self._snapshot.series.drop("series_index", "start", "count")[changes["series_index"]]
        everyone = changes.hstack(series)
        members = everyone.filter("confirmed") if is_confirmed and everyone["confirmed"].any() else everyone
        witnesses, good, bad, span = self._narrowed(_commonest(members, "dut"), is_drift)
        ends = self._snapshot.results[[good, bad]]
        versions = ends.select(pl.coalesce(VERSION, "build")).to_series().to_list()
        size = _commonest(members, "better")["change_percent"].median()
        tests, cause = members["test_index"].n_unique(), cause_of(self._snapshot, members)
        return {
            "start_time": self._snapshot.runs["start_time"][ends["run_index"][1]],
            "direction": members["direction"][0],
            "title": self._title(everyone, *span),
            "series": members["series_index"].n_unique(),
            "tests": tests,
            "change_percent": size,
            "impact": min(100, abs(size) if isinstance(size, float) else 100) * tests**0.5,
            "last_good": versions[0],
            "first_bad": versions[1],
            "commits": commits_between(*versions),
            "good_result_index": good,
            "bad_result_index": bad,
            "suspect": cause.suspect,
            "cause": cause.text,
            "hints": self._hints(members, witnesses),
            "at_limit": members.select(is_at_limit(pl.max_horizontal("before", "after")).sum()).item(),
        }

    def _narrowed(self, changes: pl.DataFrame, is_drift: bool) -> tuple[pl.DataFrame, int, int, tuple[float, float]]:
        """The changes that agree on the moment, the last good and first bad result among them, and their window."""
        if is_drift:
            changes = changes.filter("drift") if changes["drift"].any() else changes
            opens, closes = self._windows.plausible(changes)
            first, last = (int(np.argsort(side, kind="stable")[len(side) // 2]) for side in (opens, closes))
            good = self._windows.results_at(changes, changes["earliest"].to_numpy() - 1)[first]
            bad = self._windows.results_at(changes, changes["latest"].to_numpy())[last]
            return changes, int(good), int(bad), (opens[first], closes[last])
        opens, closes = self._windows.likeliest(changes)
        start, end = busiest(opens, closes)
        agrees = (opens <= start) & (closes >= end)
        witnesses = changes.filter(agrees)
        goods, bads = (np.sort(witnesses[name].to_numpy()) for name in ("previous_result_index", "result_index"))
        debuts = self._windows.debuts
        return witnesses, int(goods[debuts[goods].argmax()]), int(bads[debuts[bads].argmin()]), (start, end)

    def _title(self, members: pl.DataFrame, start: float, end: float) -> str:
        tests = self._snapshot.tests[members["test_index"].unique().sort()]
        testbeds = _values(tests["testbed"])
        place = "" if self._snapshot.tests["testbed"].n_unique() == 1 else f" on {_listed(testbeds, 'testbeds')}"
        if len(tests) < FEWEST_FOR_SCOPE:
            shared = [str(tests[name][0]) for name in ("frame_size", "cores", "driver") if tests[name].n_unique() == 1]
            details = " ".join(value for value in shared if value != "None")
            return f"{_listed(_values(tests['test']), 'tests')} {details}".strip() + place
        moved = np.zeros(len(self._snapshot.tests), bool)
        moved[tests["test_index"].to_numpy()] = True
        steady = self._watchlist.steady_tests(members, start, end) & ~moved
        scope = find_scope(self._watchlist.traits(moved), moved, steady)
        could_have = self._snapshot.tests.filter(scope.inside & (moved | steady))["testbed"].n_unique()
        return _worded(scope, len(tests), is_everywhere=len(testbeds) >= could_have > 1, place=place)

    def _hints(self, members: pl.DataFrame, witnesses: pl.DataFrame) -> list[str]:
        before, after = (
            self._snapshot.results.select("tg_version", version=VERSION)[witnesses[name]]
            for name in ("previous_result_index", "result_index")
        )
        most, hints = len(witnesses) / 2, []
        if (is_same := (before["version"] == after["version"]).fill_null(False)).sum() > most:
            hints.append(f"The version did not change: it is {after['version'].filter(is_same)[0]} on both sides.")
        if (is_other := (before["tg_version"] != after["tg_version"]).fill_null(False)).sum() > most:
            old, new = (side["tg_version"].filter(is_other)[0] for side in (before, after))
            hints.append(f"The traffic generator changed from {old} to {new}.")
        if (moves := self._new_hosts(witnesses)) and len(moves) > most:
            hints.append(f"The hosts changed from {moves[0][0]} to {moves[0][1]}.")
        if 0 < members["dut"].eq_missing("trex").sum() < len(members):
            hints.append("TRex's own loopback tests moved too, and they do not pass through the software under test.")
        return hints

    def _new_hosts(self, changes: pl.DataFrame) -> list[tuple[str, str]]:
        """Old and new, where no run after a change used hosts from before it. Siblings that take turns do not count."""
        position, counts = changes["point_index"].to_numpy(), np.full(len(changes), 2 * RUNS_FOR_HOSTS)
        repeated = changes.select("series_index")[np.repeat(np.arange(len(changes)), counts)]
        results = self._windows.results_at(repeated, rows_of(position - RUNS_FOR_HOSTS, counts))
        hosts = self._snapshot.results["hosts"].gather(results)
        codes = hosts.to_physical().to_numpy().reshape(len(changes), 2, RUNS_FOR_HOSTS)
        is_shared = (codes[:, 0, :, None] == codes[:, 1, None, :]).any(axis=(1, 2))
        # Cloud hosts are new in every run, and one run on a sibling is no move yet.
        was_fixed = (codes[:, 0, -1:] == codes[:, 0, :-1]).any(axis=1)
        firsts = np.flatnonzero(~is_shared & was_fixed) * 2 * RUNS_FOR_HOSTS + RUNS_FOR_HOSTS
        return list(zip(hosts.gather(firsts - 1), hosts.gather(firsts), strict=True))


def _commonest(rows: pl.DataFrame, column: str) -> pl.DataFrame:
    return rows.filter(pl.col(column).eq_missing(rows[column].mode().sort()[0]))


def _values(column: pl.Series) -> list[str]:
    return column.drop_nulls().unique().sort().to_list()


def _listed(values: list[str], plural: str) -> str:
    if len(values) > MOST_NAMED:
        return f"{len(values)} {plural}"
    return " and ".join(filter(None, [", ".join(values[:-1]), *values[-1:]]))


def _worded(scope: Scope, tests: int, is_everywhere: bool, place: str) -> str:
    terms = dict(scope.terms)
    testbeds = _listed(terms.pop("testbed", []), "testbeds")
    # An area implies its software well enough.
    parts = [_listed(terms.pop(name, []), f"{name}s") for name in ("dut", "area")]
    subject = parts[1] or parts[0]
    words = [f"“{terms.pop(name)[0]}” in the name" for name in list(terms) if name.startswith(WORD_TRAIT)]
    having = " and ".join([*(_listed(values, f"{name}s".replace("ss", "s")) for name, values in terms.items()), *words])
    what = " with ".join(filter(None, [" on ".join(filter(None, [subject, testbeds])), having]))
    where = "" if testbeds else ", on every testbed" if is_everywhere else place
    if not scope.is_precise:
        return f"{tests} tests, most of them in {what}" if subject or testbeds else f"{tests} tests{place}"
    if not what:
        return f"all tests{where}"
    if not subject and not testbeds:
        return f"all tests with {having}{where}"
    return f"only {what}{where}" if having or (testbeds and subject) else f"all of {what}{where}"
