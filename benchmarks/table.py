"""Rows and their Markdown. In every row, less is better."""

import math
import os
import platform
import re
from dataclasses import dataclass
from pathlib import Path

import psutil

COLUMNS = ("Work", "benchlake", "Baseline", "Its figure", "Baseline / benchlake", "Target", "Met")


@dataclass(frozen=True)
class Row:
    """One figure of benchlake's beside its baseline's, in the same unit."""

    work: str
    figure: float
    baseline: str
    baseline_figure: float
    unit: str = "s"
    under: float | None = None
    """A target for the figure itself."""
    times: float | None = None
    """A target for the ratio."""

    def line(self) -> str:
        """Return the row in Markdown, with its ratio and whether it meets its targets."""
        ratio = self.baseline_figure / self.figure if self.figure else math.inf
        targets = {}
        if self.under is not None:
            targets[f"under {self.under:,g} {self.unit}"] = self.figure < self.under
        if self.times is not None:
            targets[f"at least {self.times:g}x"] = ratio >= self.times
        verdict = ("yes" if all(targets.values()) else "**no**") if targets else ""
        ours = f"{_rounded(self.figure)} {self.unit}"
        theirs = f"{_rounded(self.baseline_figure)} {self.unit}"
        times = f"{_rounded(ratio)}x" if self.figure else ""
        return line(self.work, ours, self.baseline, theirs, times, ", ".join(targets), verdict)


def hardware() -> str:
    """Describe this machine in one line."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return (
        f"{_processor()}, {cores} cores, {psutil.virtual_memory().total / 2**30:.0f} GiB, {platform.system()}, "
        f"Python {platform.python_version()}"
    )


def heading(repeat: int, *, is_full_size: bool) -> str:
    """Return the method and the head of the table."""
    method = f"{hardware()}. Times are medians of {repeat}. The labs are simulated."
    if not is_full_size:
        method += " The inputs are small, so these figures and targets say nothing about speed."
    return "\n".join([method, "", line(*COLUMNS), "|---|--:|---|--:|--:|---|---|"])


def note(work: str, text: str) -> str:
    """Return a row without figures, for a case that was skipped or failed."""
    return line(work, *[""] * (len(COLUMNS) - 2), text)


def line(*cells: str) -> str:
    """Return one line of a Markdown table."""
    return f"| {' | '.join(cells)} |"


def _rounded(number: float) -> str:
    """Format a number with three significant digits, or whole if it has more."""
    return f"{number:,.0f}" if number >= 100 else f"{number:#.3g}"


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    return named[1] if named else platform.machine()
