"""Ranking commits: how often the culprit comes first, and how long a range takes."""

import json
import os
import random
import statistics
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchlake.etl.git.command import git
from benchlake.etl.git.history import read_commits
from benchlake.etl.git.ranges import rank_range
from benchlake.models.code.ranking import Leads, RankedCommit, clear_leader, rank_commits
from benchmarks.bench import Bench, UnavailableError, expect, seconds_of
from benchmarks.fixes import RANGE_COMMITS, Question, by_log_of_file, could_be_profiled, questions_in
from benchmarks.processes import benchlake, run
from benchmarks.table import Row

REPOSITORIES = "FIXES_REPOSITORIES"
"""The variable that lists clones of C projects with `Fixes:` tags, such as FD.io's VPP, with colons between them."""
MAX_QUESTIONS = 200
TIMED_QUESTIONS = 20
TARGET_SECONDS = 1
# Less is better in every row, so the targets of 80% and 92% are given as misses.
TARGET_MISSES = {1: 20, 3: 8}
BASELINE = "`git log` of the function's file, which it is told"

SIMULATED_FILES = 40
FUNCTIONS_A_FILE = 60


def blamed_by_fixes(bench: Bench) -> Iterator[Row]:
    """The commit that a `Fixes:` tag blames, among 100, in real histories."""
    paths = os.environ.get(REPOSITORIES)
    if not paths:
        raise UnavailableError(f"it needs {REPOSITORIES} to name a clone of a C project with `Fixes:` tags")
    for repository in map(Path, paths.split(os.pathsep)):
        questions = [question for question in questions_in(repository) if question.is_held_out]
        if not questions:
            raise UnavailableError(f"{repository} has no `Fixes:` tags that name its commits")
        random.Random(0).shuffle(questions)
        yield from _score(bench, repository, questions[: bench.amount(MAX_QUESTIONS, small=2)])


def _score(bench: Bench, repository: Path, questions: list[Question]) -> Iterator[Row]:
    name = "/".join(repository.parts[-2:])
    rankings = [rank_range(repository, each.good, each.commits[0], Leads(each.function)) for each in questions]
    ours = [[each.commit.hash for each in ranked] for ranked in rankings]
    theirs = [by_log_of_file(repository, question) for question in questions]
    existing = [at for at, question in enumerate(questions) if could_be_profiled(repository, question)]
    for label, chosen in (("fixes", range(len(questions))), ("fixes of a function that the range has", existing)):
        for places, target in TARGET_MISSES.items():
            figure, baseline_figure = (
                _percent([questions[at].blamed not in answers[at][:places] for at in chosen])
                for answers in (ours, theirs)
            )
            place = "first" if places == 1 else f"among {places}"
            work = f"{name}, {len(chosen)} {label}: the blamed commit is not {place} of {RANGE_COMMITS}"
            yield Row(work, figure, BASELINE, baseline_figure, "%", under=target)
    yield from _leader_rows(name, questions, rankings, theirs)
    timed = bench.amount(TIMED_QUESTIONS, small=1)
    yield _time_row(name, repository, questions[:timed], ours[:timed])


def _leader_rows(
    name: str, questions: list[Question], rankings: list[list[RankedCommit]], logs: list[list[str]]
) -> Iterator[Row]:
    ours = [leader.hash if leader else None for leader in map(clear_leader, rankings)]
    theirs = [log[0] if len(log) == 1 else None for log in logs]
    baseline = "The only commit in that log"
    unnamed = [_percent([leader is None for leader in leaders]) for leaders in (ours, theirs)]
    yield Row(f"{name}: no commit clearly leads", unnamed[0], baseline, unnamed[1], "%")
    wrong = [
        _percent([leader != question.blamed for leader, question in zip(leaders, questions, strict=True) if leader])
        for leaders in (ours, theirs)
    ]
    yield Row(f"{name}: the clear leader is not the blamed commit", wrong[0], baseline, wrong[1], "%")


def _time_row(name: str, repository: Path, questions: list[Question], answers: list[list[str]]) -> Row:
    ours = []
    theirs = []
    for question, answer in zip(questions, answers, strict=True):
        seconds, order = _run_culprits(repository, question.range, question.function)
        expect("the command's order", order, answer)
        ours.append(seconds)
        theirs.append(run(["git", "-C", repository, "log", question.range, "--", question.file]).seconds)
    work = f"{name}: `culprits` on {RANGE_COMMITS} commits, median of {len(ours)} ranges (slowest {max(ours):.2f} s)"
    return Row(work, statistics.median(ours), BASELINE, statistics.median(theirs), under=TARGET_SECONDS)


def _run_culprits(repository: Path, span: str, suspect: str) -> tuple[float, list[str]]:
    seconds, output = run(benchlake("culprits", span, "--suspect", suspect, "--git", repository, "--format", "json"))
    return seconds, [row["commit"] for row in json.loads(output)]


def _percent(misses: Sequence[bool]) -> float:
    return 100 * sum(misses) / max(len(misses), 1)


def simulated_range(bench: Bench) -> Iterator[Row]:
    """A simulated C project: the command, reading whole records as ingest does, and ranking them."""
    count = bench.amount(RANGE_COMMITS, small=5)
    repository = bench.new_folder()
    _write_history(repository, count)
    span = f"main~{count}..main"
    hashes = git(repository, "rev-list", span).split()
    suspect = _function_name(0, 0)

    def command() -> float:
        seconds, order = _run_culprits(repository, span, suspect)
        expect("the first commit", order[0], hashes[-1])
        return seconds

    def git_log(*options: str) -> float:
        return run(["git", "-C", repository, "log", span, *options]).seconds

    commits = read_commits(repository, hashes)
    ours, reading, ranking, following, patches = bench.medians(
        command,
        lambda: seconds_of(lambda: read_commits(repository, hashes)),
        lambda: seconds_of(lambda: rank_commits(commits, Leads(suspect))),
        lambda: git_log(f"-L:{suspect}:part0.c"),
        lambda: git_log("--patch", "--function-context"),
    )
    size = f"{count} commits of a simulated C project"
    yield Row(f"`culprits` on {size}", ours, "`git log -L` of the function", following, under=TARGET_SECONDS)
    yield Row(f"Reading the records of {size}", reading, "`git log --patch --function-context`", patches)
    yield Row("Ranking those records, as each alert does", ranking, "`git log -L` of the function", following)


def _function_name(file: int, function: int) -> str:
    return f"part{file}_step{function}_run"


def _write_history(folder: Path, count: int) -> None:
    """Each commit after the first changes a function in three files. Only the second changes the first function."""
    rng = random.Random(0)
    factors = [[0] * FUNCTIONS_A_FILE for _ in range(SIMULATED_FILES)]
    stream = []
    for number in range(count + 1):
        files = rng.sample(range(SIMULATED_FILES), 3) if number > 1 else [0] if number else range(SIMULATED_FILES)
        stream.append(f"commit refs/heads/main\ncommitter Test <test@example.com> {number} +0000\n")
        stream.append(f"data <<.\nChange {number}\n.\n")
        for file in files:
            factors[file][rng.randrange(1, FUNCTIONS_A_FILE) if number > 1 else 0] = number
            stream.append(f"M 644 inline part{file}.c\ndata <<.\n{_source(file, factors[file])}.\n")
    git(folder, "init", "--quiet", "--bare")
    git(folder, "fast-import", "--quiet", input="".join(stream))


def _source(file: int, factors: list[int]) -> str:
    steps = "".join(
        f"  if (sum > {limit}) /* a limit */\n    {{\n      sum -= {limit};\n    }}\n" for limit in range(8)
    )
    return "".join(
        f"int\n{_function_name(file, at)} (int sum)\n{{\n{steps}  return sum * {factor};\n}}\n\n"
        for at, factor in enumerate(factors)
    )


CASES = [simulated_range, blamed_by_fixes]
