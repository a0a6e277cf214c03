"""An alert's flame graph of simulated profiles in Chromium, beside Plotly's icicle of the same boxes."""

import json
import statistics
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from playwright.sync_api import Browser, Page

from benchlake import Lake
from benchmarks.bench import Bench, expect
from benchmarks.browser import chromium
from benchmarks.processes import baseline, benchlake, free_port, run, serving
from benchmarks.suites.profiles import write_profiles, write_results
from benchmarks.table import Row

TARGET_SECONDS = 1.5
BASELINE = "A Dash app with only Plotly's icicle of the same boxes, ready to send"
STEPS = ("profiles unread and the browser's cache empty", "both cached")
BOX = ".flame-row > a"
ICICLE_BOX = ".iciclelayer .slice"
WINDOW = {"width": 1280, "height": 800}

# Gives the time after the frame that shows an element of this selector.
_PAINTED = """async (selector) => {
  while (!document.querySelector(selector)) await new Promise(requestAnimationFrame);
  await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  return performance.now() / 1000;
}"""
_BOXES = """() => [...document.querySelectorAll('.flame-row')].map((row) => [...row.children].map((box) => (
  { name: box.ariaLabel.split('\\n')[0], left: parseFloat(box.style.left), width: parseFloat(box.style.width) })))"""


def drawing(bench: Bench) -> Iterator[Row]:
    """From a link to the painted graph, and from a click to the zoomed one."""
    inputs = write_profiles(bench.new_folder(), bench.amount(100, small=20), bench.amount(10_000, small=50))
    lake = bench.new_folder()
    run(benchlake("ingest", write_results(inputs, "pprof", is_history=True), "--lake", lake))
    alerts = Lake(lake).query("alerts")
    expect("alerts with a suspect", alerts["suspect"].count(), 1)
    path = f"/alerts/{alerts.dropna(subset='suspect')['id'].item()}"
    trace = bench.new_folder() / "icicle.json"
    with chromium() as browser:
        rounds = [(_ours(browser, lake, path, trace), _icicle(browser, trace)) for _ in range(bench.repeat)]
    ours, theirs = ([statistics.median(step) for step in zip(*each, strict=True)] for each in zip(*rounds, strict=True))
    work = f"An alert's flame graph, of {inputs.count} profiles of {inputs.stacks:,} stacks"
    for step, figure, their_figure in zip(STEPS, ours, theirs, strict=False):
        yield Row(f"{work}: {step}", figure, BASELINE, their_figure, under=TARGET_SECONDS)
    yield Row("A zoom to its suspect", ours[-1], "The same app, drawn again", theirs[-1])


def _ours(browser: Browser, lake: Path, path: str, trace: Path) -> list[float]:
    """Return the seconds of each of STEPS and of a zoom, on a new server. Write the boxes as an icicle's `trace`."""
    port = free_port()
    with serving(benchlake("serve", "--lake", lake, "--port", str(port)), port, "/healthz") as server:
        _visit_once(browser, f"{server.address}/trending", ".js-plotly-plot")
        with browser.new_page(viewport=WINDOW) as page:
            seconds = [_seconds_to_paint(page, server.address + path, BOX) for _ in STEPS]
            trace.write_text(json.dumps(_icicle_trace(page.evaluate(_BOXES))))
            page.wait_for_load_state("networkidle")
            started = page.get_by_role("link", name="Zoom to the suspect").evaluate(
                "(link) => (link.click(), performance.now() / 1000)"
            )
            return [*seconds, page.evaluate(_PAINTED, f"{BOX}.zoomed.suspect") - started]


def _icicle(browser: Browser, trace: Path) -> list[float]:
    """Return the baseline's seconds for each of STEPS."""
    port = free_port()
    with serving(baseline("icicle", trace, str(port)), port, "/") as server:
        _visit_once(browser, server.address, ICICLE_BOX)
        with browser.new_page(viewport=WINDOW) as page:
            seconds = [_seconds_to_paint(page, server.address, ICICLE_BOX) for _ in STEPS]
            expect("the icicle's boxes", page.locator(ICICLE_BOX).count(), len(json.loads(trace.read_text())["ids"]))
            return seconds


def _visit_once(browser: Browser, address: str, selector: str) -> None:
    """Be a server's first visitor, for whom it reads and compresses its scripts."""
    with browser.new_page(viewport=WINDOW) as page:
        _seconds_to_paint(page, address, selector)


def _seconds_to_paint(page: Page, address: str, selector: str) -> float:
    """Open the address, and return the seconds from its request until an element of the selector is painted."""
    page.goto("about:blank")
    page.goto(address, wait_until="commit")
    seconds = float(page.evaluate(_PAINTED, selector))
    page.wait_for_load_state("networkidle")  # So that the next visit finds every script in the cache.
    return seconds


def _icicle_trace(rows: list[list[dict[str, Any]]]) -> dict[str, list[Any]]:
    """The rows of boxes as a tree. A value is the part of a box's width that those below it leave free."""
    trace: dict[str, list[Any]] = {"ids": [], "labels": [], "parents": [], "values": []}
    for above, row in zip([[], *rows], rows, strict=False):
        for box in row:
            box["id"] = len(trace["ids"])
            middle = box["left"] + box["width"] / 2
            parent = next((each["id"] for each in reversed(above) if each["left"] < middle), None)
            trace["ids"].append(f"box {box['id']}")
            trace["labels"].append(box["name"])
            trace["parents"].append("" if parent is None else f"box {parent}")
            trace["values"].append(box["width"])
            if parent is not None:
                trace["values"][parent] = max(0, trace["values"][parent] - box["width"])
    return trace


CASES = [drawing]
