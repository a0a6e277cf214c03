"""The dashboard on the 130-day lab, with its lake in MinIO. Server times are of new selections."""

import random
import statistics
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

import polars as pl
import psutil
from playwright.sync_api import Browser, Page

from benchlake.dash_app.memory import QUIET_SECONDS
from benchlake.etl.snapshot.tables import Snapshot
from benchmarks.bench import Bench
from benchmarks.browser import chromium
from benchmarks.interfaces import choose_subjects
from benchmarks.processes import baseline, benchlake, free_port, high_water_megabytes, serving
from benchmarks.same_size import write_contents
from benchmarks.site import (
    BARE_APP,
    CACHE_FILL_SECONDS,
    SAMPLES,
    VIEWED_JOB,
    bare_app_milliseconds,
    fetch,
    lake_in_minio,
)
from benchmarks.table import Row

USERS = 20
SECONDS_OF_USE = 15
# A selector for the points of a chart that is drawn.
POINT = ".js-plotly-plot .scatterlayer .point"
# A browser's times vary by a tenth from round to round.
BROWSER_ROUNDS = 9
# What is timed in the browser, and how many times as long as the bare app's it may take.
BROWSER_STEPS = {
    "A link to a drawn chart of 12 tests, empty cache": 1.0,
    "The same, scripts cached": 1.2,
    "A filter change to the redrawn chart": 1.2,
}
DROPS_A_TEST = "document.querySelector('[data-filter=test_id]').click()"
BARE_DROPS_A_TEST = "dash_clientside.set_props('menu-0', {value: dash_component_api.getLayout('menu-0').props.options})"


class Views:
    """Addresses drawn at random from what the lake has."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._random = random.Random(0)
        daily = snapshot.tests.filter(pl.col("kind") == "daily", pl.col("test_type") == "mrr")
        self._tests = daily.filter(pl.col("job") == VIEWED_JOB)["test_id"].to_list()
        self._places = daily.select("testbed", "area").unique(maintain_order=True).rows(named=True)
        self._builds = snapshot.runs.filter(pl.col("job") == VIEWED_JOB)["build"].to_list()
        self._alerts = snapshot.alerts["id"].to_list()

    def twelve_tests(self) -> str:
        return f"/trending?testbed=3n-icx&test_id={','.join(self._random.sample(self._tests, 12))}"

    def telemetry(self) -> str:
        """Return the telemetry page of a test that has not been asked for before."""
        return f"/telemetry?testbed=3n-icx&test_id={self._tests.pop(self._random.randrange(len(self._tests)))}"

    def others(self) -> dict[str, str]:
        """Return one address of each other kind of view, by its name in the table."""
        choose = self._random.choice
        place = choose(self._places)
        filtered = {path: f"{path}?{urlencode(place)}" for path in ("/", "/alerts", "/trending", "/failures", "/jobs")}
        return filtered | {
            "/alerts/ID": f"/alerts/{choose(self._alerts)}",
            "/test": f"/test?test_id={choose(self._tests)}",
            "/build": f"/build?job={VIEWED_JOB}&build={choose(self._builds)}",
            "/search": f"/search?q={place['area']}+{place['testbed']}",
            "/api/v1/measurements": f"/api/v1/measurements?{urlencode(place)}&metric=mrr",
        }

    def any(self) -> str:
        return self._random.choice([self.twelve_tests(), *self.others().values()])


def server_side(bench: Bench) -> Iterator[Row]:
    """Start, memory, server time and load."""
    port = free_port()
    with serving(baseline("one_chart", str(port)), port, "/") as bare:
        floor = bare_app_milliseconds(bare.address)
        bare_megabytes = bare.megabytes()
    with lake_in_minio(bench, "lab130") as (snapshot, start), start() as server:
        yield Row("Start to ready", server.seconds, BARE_APP, bare.seconds, under=3)
        views = Views(snapshot)
        time.sleep(CACHE_FILL_SECONDS)
        trend = statistics.median(fetch(server.address, views.twelve_tests()).seconds for _ in range(SAMPLES))
        yield Row("Trend of 12 tests, server time", trend * 1000, BARE_APP, floor, "ms", under=100)
        rounds = [views.others() for _ in range(SAMPLES)]
        for name in rounds[0]:
            seconds = statistics.median(fetch(server.address, each[name]).seconds for each in rounds)
            yield Row(f"`{name}`, server time", seconds * 1000, BARE_APP, floor, "ms", under=150)
        waits = _waits_under_load(
            server.address, [views.any() for _ in range(USERS * bench.amount(SECONDS_OF_USE, small=1))]
        )
        slow = statistics.quantiles(waits, n=20)[-1]
        yield Row(
            f"{USERS} users, a view a second each: 95th percentile, no error",
            slow,
            "One user's trend",
            trend,
            under=0.5,
        )
        yield Row(
            "Memory of all processes after that (PSS)", server.megabytes(), BARE_APP, bare_megabytes, "MB", under=600
        )


def memory_after_every_view(bench: Bench) -> Iterator[Row]:
    """The server's memory after every view, with the lake on disk."""
    lake = bench.lake("lab130")
    port = free_port()
    with serving(baseline("one_chart", str(port)), port, "/") as bare:
        floor = psutil.Process(bare.pid).memory_info().rss / 1e6
    paths = choose_subjects(str(lake)).addresses().values()
    port = free_port()
    with serving(benchlake("serve", "--lake", lake, "--port", str(port)), port, "/healthz") as server:
        time.sleep(CACHE_FILL_SECONDS)
        for path in paths:
            fetch(server.address, path)
        time.sleep(2 * QUIET_SECONDS)
        (worker,) = psutil.Process(server.pid).children()
        resident = worker.memory_info().rss / 1e6
        yield Row("The worker's resident memory after every view", resident, BARE_APP, floor, "MB", under=500)
        yield Row("Its peak", high_water_megabytes(worker.pid), BARE_APP, floor, "MB")


def _waits_under_load(address: str, paths: list[str]) -> list[float]:
    """Ask for USERS of the paths each second, and return the wait for each.

    A wait counts from when its view was due, so a server that falls behind cannot hide it.
    """
    started = time.perf_counter()

    def view(number: int) -> float:
        due = started + number / USERS
        time.sleep(max(0, due - time.perf_counter()))
        fetch(address, paths[number])
        return time.perf_counter() - due

    with ThreadPoolExecutor(USERS) as users:
        return list(users.map(view, range(len(paths))))


def in_the_browser(bench: Bench) -> Iterator[Row]:
    """Links and filters to a drawn chart, in Chromium."""
    port = free_port()
    ours = []
    theirs = []
    with lake_in_minio(bench, "lab130") as (snapshot, start), start() as server, chromium() as browser:
        views = Views(snapshot)
        rounds = max(bench.amount(BROWSER_ROUNDS, small=1), bench.repeat)
        addresses = [server.address + views.twelve_tests() for _ in range(rounds)]
        contents = write_contents(bench.new_folder() / "views.json", addresses)
        with serving(baseline("bare_pages", contents, str(port)), port, "/") as bare:
            time.sleep(CACHE_FILL_SECONDS)
            for number, address in enumerate(addresses):
                theirs.append(_browser_seconds(browser, f"{bare.address}/?view={number}", BARE_DROPS_A_TEST))
                ours.append(_browser_seconds(browser, address, DROPS_A_TEST))
    for step, (work, most_ratio) in enumerate(BROWSER_STEPS.items()):
        figure = statistics.median(seconds[step] for seconds in ours)
        bare_figure = statistics.median(seconds[step] for seconds in theirs)
        yield Row(
            work, figure, "A bare Dash Pages app of that size", bare_figure, under=round(most_ratio * bare_figure, 3)
        )


def _browser_seconds(browser: Browser, address: str, drop_a_test: str) -> list[float]:
    """Return the seconds of each of BROWSER_STEPS, in a browser that starts with an empty cache."""
    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        page = context.new_page()
        return [_seconds_to_draw(page, address), _seconds_to_draw(page, address), _seconds_to_filter(page, drop_a_test)]


def _seconds_to_draw(page: Page, address: str) -> float:
    """Open the address, and return the seconds until its chart has a point."""
    page.goto("about:blank")
    page.goto(address, wait_until="commit")
    drawn_at = page.wait_for_function(f"() => document.querySelector('{POINT}') && performance.now()")
    return float(drawn_at.json_value()) / 1000


def _seconds_to_filter(page: Page, drop_a_test: str) -> float:
    """Run the script that drops a test, and return the seconds until the frame in which its points are gone."""
    page.wait_for_timeout(1000)
    script = f"""async () => {{
        const count = () => document.querySelectorAll('{POINT}').length, before = count(), started = performance.now();
        {drop_a_test};
        while (count() === before || !count()) await new Promise(requestAnimationFrame);
        return performance.now() - started;
    }}"""
    return float(page.evaluate(script)) / 1000


def telemetry_history(bench: Bench) -> Iterator[Row]:
    """One test's telemetry history, cold."""
    with lake_in_minio(bench, "lab130") as (snapshot, start):
        views = Views(snapshot)
        answers = []
        for _ in range(bench.repeat):
            with start() as server:
                time.sleep(CACHE_FILL_SECONDS)
                answers.append(fetch(server.address, views.telemetry()))
    files = list((bench.lake("lab130") / "telemetry" / f"job={VIEWED_JOB}").glob("*.parquet"))
    started = time.perf_counter()
    rows = sum(len(pl.read_parquet(path)) for path in files)
    whole = f"Reading that job's {rows:,} samples from disk with polars", time.perf_counter() - started
    yield Row(
        "One test's telemetry history, cold", statistics.median(each.seconds for each in answers), *whole, under=0.2
    )
    stored = sum(path.stat().st_size for path in files) / 1e6
    yield Row("What that sends", max(each.size for each in answers) / 1e6, "The job's telemetry", stored, "MB", under=1)


CASES = [server_side, memory_after_every_view, in_the_browser, telemetry_history]
