"""An ordinary program beside the network lab: a simulated Markdown renderer, benchmarked and profiled every night."""

import json
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from random import Random
from typing import NamedTuple

from benchlake.etl.testbed.simulator import story
from benchlake.etl.testbed.simulator.schedule import NIGHTLY_START, simulated_hash

JOB = "md2html-nightly"
NIGHTS = 40
COMMITS_PER_DAY = 6
SAMPLES = 3000  # of a profile
RUN_NOISE = 0.012
TRIAL_NOISE = 0.02
TRIALS = 5

FILES = {
    "md2html/cli.py": ("main", "render_file"),
    "md2html/blocks.py": ("parse_blocks", "split_lines", "parse_list", "parse_table", "split_row", "parse_fence"),
    "md2html/inline.py": ("parse_inline", "scan_emphasis", "scan_links", "normalise_url"),
    "md2html/html.py": ("render", "render_paragraph", "render_table", "render_code", "write_tag", "escape"),
    "/usr/lib/python3.11/re/__init__.py": ("match", "sub"),
    "/usr/lib/python3.11/urllib/parse.py": ("quote", "urlsplit"),
}
FILE_OF = {function: file for file, functions in FILES.items() for function in functions}
_TESTS = ("readme", "tables", "listings", "links")
# The milliseconds that each of _TESTS spends at the end of each stack.
_COSTS = {
    "parse_blocks": (1.1, 1.0, 0.8, 0.9),
    "parse_blocks split_lines": (0.9, 1.1, 1.2, 0.8),
    "parse_blocks parse_list match": (0.8, 0, 0, 0.6),
    "parse_blocks parse_table split_row": (0.2, 3.9, 0, 0),
    "parse_blocks parse_fence match": (0.3, 0, 1.6, 0),
    "parse_blocks parse_inline": (1.6, 2.4, 0.4, 1.5),
    "parse_blocks parse_inline scan_emphasis": (1.3, 1.5, 0.2, 0.5),
    "parse_blocks parse_inline scan_links": (0.3, 0, 0, 4.2),
    "parse_blocks parse_inline scan_links normalise_url quote": (0.2, 0, 0, 1.3),
    "parse_blocks parse_inline scan_links normalise_url urlsplit": (0.2, 0, 0, 1.1),
    "render": (0.6, 0.7, 0.5, 0),
    "render render_paragraph": (0.9, 0.2, 0.3, 0),
    "render render_paragraph write_tag": (0.7, 0.2, 0.2, 0),
    "render render_paragraph write_tag escape": (0.8, 0.1, 0.1, 0),
    "render render_table": (0.1, 2.1, 0, 0),
    "render render_table write_tag": (0.1, 1.7, 0, 0),
    "render render_table write_tag escape": (0.1, 1.4, 0, 0),
    "render render_code sub": (0.3, 0, 2.2, 0),
    "render render_code escape": (0.1, 0, 0.7, 0),
}


class FunctionChange(NamedTuple):
    """A commit that multiplies one function's own cost."""

    commit: int
    """How many commits came before it."""
    function: str
    factor: float
    subject: str


SLOWER_ESCAPE = FunctionChange(201, "escape", 5.0, "Escape quotes and control characters too")
FASTER_LINKS = FunctionChange(124, "scan_links", 0.5, "Look for links only after a bracket")
CHANGES = (FASTER_LINKS, SLOWER_ESCAPE)
COMMITS = (NIGHTS - 1) * COMMITS_PER_DAY + 1


def commit_hash(number: int) -> str:
    return simulated_hash(f"md2html~{number}")


def commit_age(number: int) -> float:
    """How many days before the lab's end the commit was made. Each night measures the newest."""
    return (COMMITS - number) / COMMITS_PER_DAY


def write_program(folder: Path, *, end: datetime, seed: int = 0) -> None:
    """Write each night's results as plain JSON, with a profile for each test."""
    for build in range(1, NIGHTS + 1):
        commit = (build - 1) * COMMITS_PER_DAY
        random = Random(f"{seed}/{JOB}/{build}")
        own = folder / JOB / f"night-{build}"
        own.mkdir(parents=True, exist_ok=True)
        document = {
            "benchlake": 1,
            "job": JOB,
            "build": build,
            "testbed": "ci-runner",
            "time": (end - timedelta(days=NIGHTS - build + NIGHTLY_START)).isoformat(),
            "commit": commit_hash(commit),
            "tags": [story.TAG],
            "results": list(_results(own, commit, random)),
        }
        (own / "results.json").write_text(json.dumps(document))


def _results(folder: Path, commit: int, random: Random) -> Iterator[dict[str, object]]:
    """Yield each test's result at a commit, and write its profile."""
    factors = {change.function: change.factor for change in CHANGES if change.commit <= commit}
    for place, test in enumerate(_TESTS):
        costs = {stack: own[place] * factors.get(stack.split()[-1], 1) for stack, own in _COSTS.items() if own[place]}
        level = sum(costs.values()) * random.gauss(1, RUN_NOISE)
        samples = random.choices(list(costs), list(costs.values()), k=SAMPLES)
        lines = [f"{_folded(stack)} {samples.count(stack)}\n" for stack in costs]
        (folder / f"{test}.folded").write_text("".join(lines))
        trials = [level * random.gauss(1, TRIAL_NOISE) for _ in range(TRIALS)]
        yield {"test": test, "unit": "ms", "samples": trials, "profile": f"{test}.folded"}


def _folded(stack: str) -> str:
    """A stack as py-spy writes it."""
    return ";".join(f"{function} ({FILE_OF[function]})" for function in ("main", "render_file", *stack.split()))
