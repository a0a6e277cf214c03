"""Find a Chromium for the browser tests. Run as a script, it tries to install one when there is none."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

SETTING = "TEST_BROWSER"
FULL_BROWSERS = (
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)
# The headless shell has Chromium's engine without its window, which takes a tenth of a test's time.
BROWSERS = ("chromium-headless-shell", *FULL_BROWSERS)
NO_BROWSER = (
    "No Chromium or Chrome found. Install one (`apt install chromium`, or `.venv/bin/playwright install chromium`), "
    f"or set {SETTING} to its path."
)


def find_browser(playwright, commands=BROWSERS):
    """The browser that the setting names; without the setting, the first on PATH, or else Playwright's own."""
    chosen = os.environ.get(SETTING)
    candidates = [chosen] if chosen else [*commands, playwright.chromium.executable_path]
    return next(map(Path, filter(None, map(shutil.which, candidates))), None)


def main():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        if find_browser(playwright) or os.environ.get(SETTING):
            return
    print("No Chromium found: installing Playwright's own for this user.", file=sys.stderr)
    if subprocess.run([sys.executable, "-m", "playwright", "install", "--no-shell", "chromium"]).returncode:
        print(NO_BROWSER, file=sys.stderr)


if __name__ == "__main__":
    main()
