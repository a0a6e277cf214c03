"""The Chromium that the tests use."""

from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Browser, sync_playwright

from benchmarks.bench import UnavailableError
from tests.browsers import NO_BROWSER, find_browser


@contextmanager
def chromium() -> Iterator[Browser]:
    """Start a headless Chromium, or skip the case if there is none."""
    with sync_playwright() as playwright:
        if not (program := find_browser(playwright)):
            raise UnavailableError(NO_BROWSER)
        with playwright.chromium.launch(executable_path=program) as browser:
            yield browser
