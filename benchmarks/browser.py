"""A full Chromium, as the dashboard's readers have."""

from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Browser, sync_playwright

from benchmarks.bench import UnavailableError
from tests.browsers import FULL_BROWSERS, NO_BROWSER, find_browser


@contextmanager
def chromium() -> Iterator[Browser]:
    """Start a headless Chromium, or skip the case if there is none."""
    with sync_playwright() as playwright:
        if not (program := find_browser(playwright, FULL_BROWSERS)):
            raise UnavailableError(NO_BROWSER)
        with playwright.chromium.launch(executable_path=program) as browser:
            yield browser
