"""How often `ab` is wrong about a real command of 20 ms while every core is busy, beside `check --ref --cmp`.

Each trial builds both commits afresh. `--repeat` multiplies the trials.
"""

import json
import os
import shutil
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from benchlake.etl.git.command import git
from benchlake.etl.testbed.agent.timing import time_command
from benchlake.etl.workflows.gate.check import CheckRequest
from benchlake.etl.workflows.gate.files import check_files
from benchlake.models.settings import Settings
from benchmarks.bench import Bench, UnavailableError
from benchmarks.processes import benchlake, run
from benchmarks.table import Row

COMMAND_SECONDS = 0.02
ROUNDS = 200
COMMITS = {  # the rounds and the microseconds of sleep of each
    "base": (ROUNDS, 0),
    "same": (ROUNDS, 0),
    "slower": (206, 0),
    "sleeping": (ROUNDS, 600),
    "barely-slower": (201, 0),
}
BUILD = "cc -O2 -g program.c -o program"
# Each round takes fresh pages from the kernel, fills them and sorts a part, so all its cost grows with the rounds.
PROGRAM = """\
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>
#include "sizes.h"
#define SLOTS 4096
static int compare(const void *a, const void *b) {
    return (*(uint64_t *)a > *(uint64_t *)b) - (*(uint64_t *)a < *(uint64_t *)b);
}
int main(int count, char **arguments) {
    uint64_t state = 1;
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t *slots = malloc(SLOTS * sizeof *slots);
        for (int each = 0; each < SLOTS; each++)
            slots[each] = state = state * 6364136223846793005u + 1442695040888963407u;
        qsort(slots, atoi(arguments[1]), sizeof *slots, compare);
    }
    if (SLEEP)
        usleep(SLEEP);
    return 0;
}
"""
MOST_SORTED = 4096  # the program's SLOTS
CALIBRATIONS = 4
CHECK_RUNS = 20  # of each side, one side after the other, as a user of hyperfine would give them to `check`
TARGET_SECONDS = 20
MAX_SECONDS = 2 * TARGET_SECONDS  # so that a slow answer is told from none
CHECK = "`check --ref --cmp`"


class Trial(NamedTuple):
    status: str
    seconds: float


class Project:
    """A repository with a tag for each of COMMITS, and a command that takes COMMAND_SECONDS at `base`."""

    def __init__(self, bench: Bench) -> None:
        if not shutil.which("cc"):
            raise UnavailableError("it needs a C compiler")
        self._bench = bench
        self._folder = bench.new_folder()
        self._programs = bench.new_folder()
        git(self._folder, "init")
        (self._folder / "program.c").write_text(PROGRAM)
        for tag in COMMITS:
            self._commit(tag)
        self._sorted = MOST_SORTED // 4

    @contextmanager
    def on_busy_cores(self) -> Iterator[None]:
        """Keep each core busy with the same program, over and over, and size the command under that load."""
        loop = ["sh", "-c", 'while "$0" "$1"; do :; done', self._programs / "base", str(MOST_SORTED)]
        with ExitStack() as stack:
            for _ in os.sched_getaffinity(0):
                # A session of its own, since Linux may share the cores among sessions, and each command has one.
                stack.callback(stack.enter_context(subprocess.Popen(loop, start_new_session=True)).kill)
            for _ in range(CALIBRATIONS):
                timings = [time_command(self._command("base"), None, MAX_SECONDS) for _ in range(CHECK_RUNS // 2)]
                cpu = statistics.median(each.user + each.system for each in timings)
                self._sorted = min(round(self._sorted * COMMAND_SECONDS / cpu), MOST_SORTED)
            yield

    def ab(self, head: str, *options: str) -> Trial:
        """Run the whole command once, with its builds and its profiles."""
        places = ("--repo", self._folder, "--work-dir", self._bench.scratch)
        command = benchlake("ab", f"base..{head}", "--build", BUILD, "--json", *places, *options)
        budget = self._bench.amount(MAX_SECONDS, small=1)
        # The statuses 3 and 4 are verdicts, which `run` would take for failures.
        lenient = ("sh", "-c", '"$@" || [ $? -ge 3 ]', "sh")
        done = run([*lenient, *command, f"--max-seconds={budget}", "--", "./program", str(self._sorted)])
        return Trial(json.loads(done.output)["status"], done.seconds)

    def check(self, head: str) -> Trial:
        """Time one side after the other, and judge the two files. That leaves out the builds and Python's start."""
        started = time.perf_counter()
        files = [str(self._timed_file(tag)) for tag in ("base", head)]
        status = check_files(files[0], files[1], Settings(), CheckRequest()).status
        return Trial(status, time.perf_counter() - started)

    def _timed_file(self, tag: str) -> Path:
        samples = [time_command(self._command(tag), None, MAX_SECONDS).seconds for _ in range(CHECK_RUNS)]
        result = {"test": "program", "samples": samples, "unit": "s", "better": "lower"}
        path = self._bench.new_folder() / "results.json"
        path.write_text(json.dumps({"benchlake": 1, "results": [result]}))
        return path

    def _command(self, tag: str) -> list[str]:
        return [str(self._programs / tag), str(self._sorted)]

    def _commit(self, tag: str) -> None:
        rounds, sleep = COMMITS[tag]
        (self._folder / "sizes.h").write_text(f"/* {tag} */\n#define ROUNDS {rounds}\n#define SLEEP {sleep}\n")
        git(self._folder, "add", ".")
        git(self._folder, "-c", "user.name=Benchmark", "-c", "user.email=benchmark@localhost", "commit", "-m", tag)
        git(self._folder, "tag", tag)
        subprocess.run(BUILD, shell=True, cwd=self._folder, check=True)
        shutil.move(self._folder / "program", self._programs / tag)


def percent_wrong(trials: list[Trial], head: str) -> float:
    """Return the share of trials with any other status than the right one. To say "cannot tell" is wrong too."""
    right = "pass" if head == "same" else "regression"
    return 100 * statistics.fmean(trial.status != right for trial in trials)


def timed_on_a_busy_machine(bench: Bench) -> Iterator[Row]:
    """The errors of `ab` as it times a command, and how long it takes."""
    project = Project(bench)
    cases = {
        "same": ("unchanged and not passed", bench.amount(4, small=1), 2),
        "slower": ("3% more work missed", bench.amount(4, small=1), 5),
        "sleeping": ("a sleep of 3% missed", 1, 5),
    }
    seconds = []
    with project.on_busy_cores():
        for head, (words, trials, target) in cases.items():
            pairs = [(project.ab(head), project.check(head)) for _ in range(trials * bench.repeat)]
            ours, theirs = (percent_wrong(list(each), head) for each in zip(*pairs, strict=True))
            yield Row(f"`ab`, 20 ms on busy cores: {words}, of {len(pairs)}", ours, CHECK, theirs, "%", under=target)
            seconds += [(own.seconds, other.seconds) for own, other in pairs]
    for words, pick in {"median": statistics.median, "longest": max}.items():
        ours, theirs = map(pick, zip(*seconds, strict=True))
        label = f"`ab`, 20 ms on busy cores, with builds and profiles: the {words} of {len(seconds)}"
        yield Row(label, ours, f"{CHECK}, without those", theirs, under=TARGET_SECONDS)
    ours, theirs = (
        100 * statistics.fmean(each > TARGET_SECONDS for each in side) for side in zip(*seconds, strict=True)
    )
    yield Row(f"`ab`, 20 ms on busy cores: over {TARGET_SECONDS} s, of {len(seconds)}", ours, CHECK, theirs, "%")


def counting_instructions(bench: Bench) -> Iterator[Row]:
    """The errors of `ab --instructions`."""
    if not shutil.which("valgrind"):
        raise UnavailableError("it needs valgrind")
    project = Project(bench)
    with project.on_busy_cores():
        for head, words in {"same": "unchanged and not passed", "barely-slower": "0.5% more work missed"}.items():
            ours = [project.ab(head, "--instructions", "--profiler=none") for _ in range(bench.repeat)]
            theirs = [project.check(head) for _ in ours]
            label = f"`ab --instructions` on busy cores: {words}, of {len(ours)}"
            yield Row(label, percent_wrong(ours, head), f"{CHECK}, timed", percent_wrong(theirs, head), "%", under=1)


CASES = [timed_on_a_busy_machine, counting_instructions]
