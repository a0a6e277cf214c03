"""Storing the commits that results measured, and those between them, from a git repository."""

import logging
import re
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

import polars as pl
from msgspec.structs import replace

from benchlake.etl.git.command import GitError, git
from benchlake.etl.git.history import read_commits
from benchlake.etl.lake.commits import add_commits, read_stored_commits
from benchlake.etl.lake.lake import LakeStore
from benchlake.models.code.commits import Commit
from benchlake.models.redaction.mail_addresses import without_mail_addresses
from benchlake.models.redaction.redactor import redact

MOST_COMMITS = 100_000
"""Between the oldest and the newest result. Of a longer history, the newest are stored."""
# Each batch is stored by itself, so an interrupted ingest goes on where it was.
_COMMITS_TOGETHER = 2000
# A shorter hash may be a build's number, or come to stand for another commit.
_HASH = re.compile(r"[0-9a-fA-F]{7,64}")
_TAG = re.compile(r"[\w][\w.+/-]*")

log = logging.getLogger(__name__)


def checked_out_commit(folder: Path, results_file: Path) -> str | None:
    """The checkout's commit, if it may be the one that a file measured: it was checked out when that was written."""
    try:
        if git(folder, "rev-parse", "--is-inside-work-tree") != "true" or not results_file.is_file():
            return None
        commit, time = git(folder, "log", "-1", "--no-show-signature", "--format=%H %ct").split()
        # As in `HEAD@{1700000000}`. It is empty where no log of the checkouts is kept.
        last_move = git(folder, "log", "-1", "--no-show-signature", "--walk-reflogs", "--date=unix", "--format=%gd")
    except GitError:  # a new repository has no commit
        return None
    since = max(map(int, [time, *re.findall(r"@\{(\d+)\}", last_move)]))
    return commit if results_file.stat().st_mtime >= since else None


def store_commits(lake: LakeStore, folder: Path, names: Collection[str]) -> int:
    """Store the commits with these hashes or tags, and those between them. Returns how many were new.

    Names that the repository lacks are passed over, since a lake may hold several projects.
    """
    try:
        is_shallow = git(folder, "rev-parse", "--is-shallow-repository") == "true"
    except GitError as error:
        raise GitError(f"no commits are stored: {error}; give --git a checkout or a bare repository") from None
    measured = _resolved(folder, names)
    if not measured:
        lacking = f"{folder} has none of the {len(names):,} that results name; fetch them"
        log.warning("no commits are stored: %s", lacking if names else "no result names its commit; pass --commit")
        return 0
    if is_shallow:
        log.warning("%s is a shallow clone, so ranges may lack commits; run `git fetch --unshallow` there", folder)
    tags = defaultdict(list)
    for name, commit in sorted(measured.items()):
        if not commit.startswith(name.lower()):
            tags[commit].append(name)
    stored = read_stored_commits(lake)
    known_tags = dict(stored.select("commit", "tags").rows())
    # A shallow clone cannot tell what its oldest commit touched.
    unread = set(stored.filter(~pl.col("complete"), pl.col("files").list.len() == 0)["commit"])

    def is_due(commit: str, has_parents: bool) -> bool:
        is_new = commit not in known_tags or not set(tags[commit]) <= set(known_tags[commit])
        return is_new or (has_parents and commit in unread)

    due = [commit for commit, has_parents in _history(folder, set(measured.values())) if is_due(commit, has_parents)]
    for start in range(0, len(due), _COMMITS_TOGETHER):
        commits = list(map(_without_secrets, read_commits(folder, due[start : start + _COMMITS_TOGETHER])))
        add_commits(lake, commits, tags)
    if due:
        log.info("stored %d commits from %s", len(due), folder)
    return len(due)


def _resolved(folder: Path, names: Collection[str]) -> dict[str, str]:
    """The whole hash for each name that is a hash or a tag there. A branch's name, or HEAD, moves on."""
    asked = {name: name if _HASH.fullmatch(name) else f"refs/tags/{name}" for name in names if _TAG.fullmatch(name)}
    if not asked:
        return {}
    lines = "".join(f"{revision}^{{commit}}\n" for revision in asked.values())
    answers = git(folder, "cat-file", "--batch-check=%(objectname)", input=lines).splitlines()
    return {name: answer for name, answer in zip(asked, answers, strict=True) if _HASH.fullmatch(answer)}


def _history(folder: Path, measured: set[str]) -> list[tuple[str, bool]]:
    """The commits from the oldest measured one to the newest, newest first, each with whether it has parents."""
    tips = "".join(f"{commit}\n" for commit in sorted(measured))
    by_age = git(folder, "rev-list", "--no-walk=sorted", "--stdin", input=tips).split()
    oldest = by_age[-1]
    while True:
        walk = ("rev-list", "--parents", f"--max-count={MOST_COMMITS}", "--stdin")
        lines = git(folder, *walk, input=f"{tips}^{oldest}^@\n").splitlines()
        found = {commit: bool(parents) for commit, *parents in map(str.split, lines)}
        # With a wrong clock, the commit with the oldest time may descend from another that was measured.
        missed = [commit for commit in by_age if commit not in found]
        if not missed or len(found) >= MOST_COMMITS:
            return list(found.items())
        oldest = missed[-1]


def _without_secrets(commit: Commit) -> Commit:
    return replace(commit, subject=without_mail_addresses(redact(commit.subject)))
