"""How long a newcomer waits."""

import time
from collections.abc import Iterator

from playwright.sync_api import Browser

from benchmarks.bench import Bench
from benchmarks.browser import chromium
from benchmarks.processes import Command, baseline, benchlake, free_port, python, run, serving
from benchmarks.table import Row


def help_text(bench: Bench) -> Iterator[Row]:
    """`benchlake --help`."""
    ours, bare = bench.medians(lambda: run(benchlake("--help")).seconds, lambda: run(python("-c", "")).seconds)
    yield Row("`benchlake --help`", ours, "Python doing nothing", bare, under=0.3)


def demo(bench: Bench) -> Iterator[Row]:
    """`benchlake demo`, from its start to a chart."""
    with chromium() as browser:
        ours, bare = bench.medians(
            lambda: _seconds_to_chart(
                browser, benchlake("demo", "--no-browser", "--dir", bench.new_folder(), "--port"), "/trending"
            ),
            lambda: _seconds_to_chart(browser, baseline("one_chart"), "/"),
        )
    yield Row("`benchlake demo`, from its start to a chart", ours, "A Dash app with three points", bare, under=30)


def _seconds_to_chart(browser: Browser, command_before_port: Command, path: str) -> float:
    """Start a server, and return the seconds until a chart is drawn in a browser that is open with an empty cache."""
    port = free_port()
    with browser.new_context() as context:
        page = context.new_page()
        started = time.perf_counter()
        with serving([*command_before_port, str(port)], port, "/healthz") as server:
            page.goto(server.address + path, wait_until="commit")
            page.wait_for_selector(".js-plotly-plot .scatterlayer .point", state="attached")
            seconds = time.perf_counter() - started
            page.close()  # its open connections would hold up the server's exit
    return seconds


CASES = [help_text, demo]
