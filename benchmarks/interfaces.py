"""Every reading command, address and `Lake` method, asked about things that a lake has."""

from datetime import timedelta
from typing import NamedTuple
from urllib.parse import urlencode

import polars as pl

from benchlake.dash_app.pages import PAGES
from benchlake.etl.analysis.loading import SnapshotLoader, load_snapshot
from benchlake.etl.lake.lake import LakeStore
from benchlake.models.extent import RECENT

Keys = dict[str, str | dict[str, str]]
"""Filters and options. A side of a comparison has filters of its own."""
_ON = "true"


class Subjects(NamedTuple):
    """Things to ask a lake about, taken from its busiest trending job and that job's newest run."""

    results: int
    job: str
    builds: list[str]
    """The newest two."""
    testbed: str | None
    area: str | None
    test_ids: list[str]
    alert: str | None
    """The id of the one with the most series."""
    explained_alert: str | None
    """The same, of those with a suspect."""
    commit: str | None
    """The newest that the lake has stored."""
    week: str
    """The day on which the job's last week began."""
    month: str
    """The day on which its last 30 days began."""
    has_telemetry: bool
    has_releases: bool

    @property
    def test(self) -> Keys:
        return _given(testbed=self.testbed, test_id=self.test_ids[0])

    @property
    def place(self) -> Keys:
        return _given(testbed=self.testbed, area=self.area)

    @property
    def week_against_month(self) -> str:
        """The address of that comparison, for the whole lake."""
        return _address("/comparisons", self._weeks)

    @property
    def _weeks(self) -> Keys:
        return {"ref": {"since": self.month, "until": self.week}, "cmp": {"since": self.week}}

    def tables(self) -> list[tuple[str, str, Keys]]:
        """Return what the commands, the API and `Lake` all offer: a table, a name for the selection, and its keys."""
        ref, cmp = ({"build": build} for build in self.builds)
        return [
            ("measurements", "one test", self.test),
            ("measurements", "a testbed's month", _given(testbed=self.testbed, since=self.month)),
            *([("telemetry", "one test's month", self.test | {"since": self.month})] if self.has_telemetry else []),
            *((name, "whole lake", {}) for name in ("changes", "alerts", "failures", "compare")),
            ("compare", "two builds", {"job": self.job, "ref": ref, "cmp": cmp}),
            ("compare", "findings", {"findings": _ON}),
        ]

    def methods(self) -> dict[str, tuple[str, Keys]]:
        """Return each reading method of `Lake` and its keywords, by its name in the table."""
        asked: list[tuple[str, str, Keys]] = [*self.tables(), ("signoff", "whole lake", {}), ("notes", "all", {})]
        for name, alert in (("history", self.alert), ("why", self.explained_alert)):
            asked += [(name, "one alert", {"alert_id": alert})] if alert else []
        return {f"`Lake.{name}`, {scope}": (name, keys) for name, scope, keys in asked}

    def commands(self) -> dict[str, list[str]]:
        """Return the arguments of each command, by its name in the table. `report` writes to the working folder."""
        tables = {
            f"`{command}`, {scope}": [command, *_options(keys), "--format=csv"]
            for name, scope, keys in self.tables()
            for command in ["export" if name == "measurements" else name]
        }
        release = {"`report`, one area of a release": ["report", *_options(self.place)]} if self.has_releases else {}
        return tables | {
            **{f"`{name}`": [name] for name in ("known-issues", "history", "rejected", "notes", "signoff")},
            **({"`alert`": ["alert", self.alert]} if self.alert else {}),
            **({"`why`": ["why", self.explained_alert]} if self.explained_alert else {}),
            "`check`, one build": ["check", "--job", self.job],
            "`notify --dry-run`": ["notify", "--dry-run", "--nightly"],
            "`report --trends`, one area": ["report", "trends", "--trends", *_options(self.place)],
            **release,
        }

    def addresses(self) -> dict[str, str]:
        """Return the address of each page and API call that the lake has data for, by its name in the table."""
        twelve = self.test | {"test_id": ",".join(self.test_ids)}
        absent = {
            "/telemetry": not self.has_telemetry,
            **dict.fromkeys(("/releases", "/coverage"), not self.has_releases),
        }
        asked: list[tuple[str, str, Keys]] = [
            *((page.path, "whole lake", {}) for page in PAGES if page.in_navigation),
            *((path, "one area", self.place) for path in ("/", "/alerts", "/trending", "/comparisons", "/failures")),
            ("/trending", "12 tests", twelve),
            ("/trending", "one test's trials", self.test | {"trials": "on"}),
            ("/comparisons", "a week against the month", self._weeks),
            *(("/comparisons", f"view {name}", {"view": name}) for name in ("rows", "unpaired", "rerun", "releases")),
            ("/telemetry", "one test", self.test),
            ("/jobs", "one job", {"job": self.job}),
            ("/testbeds", "one testbed", _given(testbed=self.testbed)),
            ("/build", "one build", {"job": self.job, "build": self.builds[0]}),
            ("/test", "one test", self.test),
            ("/search", "two words", {"q": f"{self.area or self.job} {self.testbed or ''}"}),
            *((path, "whole lake", {}) for path in ("/alerts.atom", "/metrics", "/api/v1/measurements")),
            *((f"/api/v1/{name}", scope, keys) for name, scope, keys in self.tables()),
        ]
        found = {f"`{path}`, {scope}": _address(path, keys) for path, scope, keys in asked if not absent.get(path)}
        alert = {"`/alerts/ID`": f"/alerts/{self.alert}"} if self.alert else {}
        return found | alert | ({"`/commits/HASH`": f"/commits/{self.commit}"} if self.commit else {})


def choose_subjects(url: str) -> Subjects:
    """Choose what to ask the lake at that URL about."""
    snapshot = load_snapshot(LakeStore(url), extent=RECENT)
    trending = snapshot.results.select("job", "run_index", "passed", "trending").filter("passed", "trending")
    job = trending.group_by("job").len().sort("len", "job")["job"][-1]
    runs = snapshot.runs[trending.filter(job=job)["run_index"].unique().sort()]
    alerts = snapshot.alerts.sort("series")
    newest = snapshot.results.filter("passed", run_index=runs["run_index"][-1]).sort("test_id")
    area = newest.group_by("area").len().sort("len", "area")["area"][-1]
    last_day = runs["start_time"][-1].date()
    return Subjects(
        results=SnapshotLoader(LakeStore(url)).runs().select(pl.col("passed").sum() + pl.col("failed").sum()).item(),
        job=job,
        builds=runs["build"].tail(2).to_list(),
        testbed=newest["testbed"][0],
        area=area,
        test_ids=newest.filter(pl.col("area").eq_missing(area))["test_id"].head(12).to_list(),
        alert=_last(alerts["id"]),
        explained_alert=_last(alerts.drop_nulls("suspect")["id"]),
        commit=_last(snapshot.commits["commit"]),
        week=str(last_day - timedelta(days=7)),
        month=str(last_day - timedelta(days=30)),
        has_telemetry=snapshot.results["has_telemetry"].any(),
        has_releases=snapshot.results["release"].count() > 0,
    )


def _last(texts: pl.Series) -> str | None:
    return texts[-1] if len(texts) else None


def _given(**keys: str | None) -> Keys:
    """Return the keys that have a value. A lake of another tool's results may have no testbeds or areas."""
    return {key: value for key, value in keys.items() if value}


def _pairs(keys: Keys) -> list[tuple[str, str]]:
    """Return the keys as pairs of text. A side of a comparison gives one `KEY=VALUE` for each of its filters."""
    return [
        (key, text)
        for key, value in keys.items()
        for text in (map("=".join, value.items()) if isinstance(value, dict) else [value])
    ]


def _address(path: str, keys: Keys) -> str:
    return f"{path}?{urlencode(_pairs(keys))}"


def _options(keys: Keys) -> list[str]:
    return [_option(key, text) for key, text in _pairs(keys)]


def _option(key: str, text: str) -> str:
    if text == _ON:
        return f"--{key}"
    return f"--{key}={text}" if key in ("ref", "cmp", "since") else f"--where={key}={text}"
