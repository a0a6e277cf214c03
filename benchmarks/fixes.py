"""Questions with known answers, from the `Fixes:` tags of a C project's history.

A fix names a function, and its tag names the commit that brought the fault. The function is taken from git's hunk
headers, so that the questions owe nothing to benchlake's own reading of the code.
"""

import random
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from benchlake.etl.git.command import GitError, git

RANGE_COMMITS = 100
# The newest fixes that are read. This bounds the time in a very large history.
_MAX_FIXES = 1500

_TAG = re.compile(r"^Fixes: +(?:commit )?([0-9a-f]{7,40})\b", re.MULTILINE)
_HUNK = re.compile(r"@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@ ?(.*)")
# As in `VLIB_NODE_FN (lookup_node) (vlib_main_t *vm,`, and then as in `static int lookup(int key)`.
_FUNCTION = re.compile(r"[A-Z_]+ ?\((\w+)\) ?\(|(?:[\w*]+[ *]+)*(\w*[a-z]\w*) ?\((?!.*;)")


class Question(NamedTuple):
    function: str
    file: str
    """Where the fix changed the function."""
    good: str
    commits: list[str]
    """The range after `good`, newest first. It ends before the fix."""
    blamed: str

    @property
    def range(self) -> str:
        return f"{self.good}..{self.commits[0]}"

    @property
    def is_held_out(self) -> bool:
        """True for the half of the questions that the ranking's weights were not chosen on."""
        return int(self.blamed[-1], 16) % 2 == 1


def questions_in(repository: Path) -> list[Question]:
    """Return a question for each fix that blames one commit and changes a function, the newest first."""
    line = git(repository, "rev-list", "--first-parent", "HEAD").split()
    places = {commit: at for at, commit in enumerate(line)}
    by_prefix = {commit[:7]: commit for commit in line}
    patches = git(
        repository,
        *("log", "--first-parent", "--no-merges", "--grep=^Fixes: ", "--format=%x00%H%n%B%x00"),
        f"--max-count={_MAX_FIXES}",
        *("--patch", "--unified=0", "--no-ext-diff", "--no-textconv", "--no-color", "--no-prefix"),
    ).split("\0")[1:]
    questions = []
    for message, patch in zip(patches[::2], patches[1::2], strict=True):
        fix = message.partition("\n")[0]
        tags = set(_TAG.findall(message))
        named = _most_changed_function(patch)
        blamed = by_prefix.get(min(tags)[:7], "") if len(tags) == 1 else ""
        if not named or not blamed or not blamed.startswith(min(tags)):
            continue
        earliest = max(places[fix] + 1, places[blamed] - RANGE_COMMITS + 1)
        latest = min(places[blamed], len(line) - RANGE_COMMITS - 1)
        if earliest <= latest:
            start = random.Random(fix).randint(earliest, latest)
            questions.append(Question(*named, line[start + RANGE_COMMITS], line[start:][:RANGE_COMMITS], blamed))
    return questions


def _most_changed_function(patch: str) -> tuple[str, str] | None:
    """Return the name and file of the C function, outside the tests, in which the patch changes most lines."""
    lines: Counter[tuple[str, str]] = Counter()
    file = ""
    for line in patch.split("\n"):
        if line.startswith("+++ "):
            file = line[4:]
        elif (hunk := _HUNK.match(line)) and file.endswith((".c", ".h")) and "test" not in file:
            function = _FUNCTION.match(hunk[3])
            if function:
                lines[function[1] or function[2], file] += int(hunk[1] or 1) + int(hunk[2] or 1)
    return lines.most_common(1)[0][0] if lines else None


def could_be_profiled(repository: Path, question: Question) -> bool:
    """True if the function is in its file at the end of the range. Otherwise it was renamed, moved or written later."""
    try:
        return bool(git(repository, "grep", "-lwF", "-e", question.function, question.commits[0], "--", question.file))
    except GitError:  # which is how git says that nothing matches
        return False


def by_log_of_file(repository: Path, question: Question) -> list[str]:
    """Return the baseline's ranking: `git log` of the function's file, which it is told."""
    return git(repository, "log", "--first-parent", "--format=%H", question.range, "--", question.file).split()
