"""Ranking the commits of a range by how likely each caused a change."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from benchlake.models.code.clues import Clue, ClueFinder
from benchlake.models.code.commits import Commit
from benchlake.models.code.paths import FileRole, role_of
from benchlake.models.code.symbols import parse_symbol
from benchlake.models.code.words import SharedWords, shared_words

# These weights are on the scale of those in clues.py.
# Any commit may be the culprit without a clue. A long range shares this weight; in a short one each has 1.
_NO_CLUE = 20.0
# For a commit whose subject and paths have all the words of the suspect or of the tests.
_SAME_WORDS = 5.0
# A commit whose code is unknown may have changed the suspect.
_UNREAD = 10.0
# With weak evidence, a commit weighs less the fewer lines of code it adds, below this many.
_LARGE_COMMIT = 1000
_SIZE_GROWTH = 0.2
# What is left of the weight of a commit that changes no code, was undone, or only repeats others.
_HARMLESS = 0.02
# One commit clearly leads if it is this many times likelier than the next, and than all together that may have changed
# the suspect. Commits with weak evidence do not add up, or a project of one file would never have a leader.
_CLEAR_LEAD = 5.0
# A reason stays a short sentence.
_CLUES_TOLD = 2
_WORDS_TOLD = 3
_REVERT = re.compile(r'Revert "(.+)"(?: \(#\d+\))?')


class Leads(NamedTuple):
    """What is known about a change."""

    suspect: str | None = None
    """A function as a profiler spells it, or a VPP graph node."""
    file: str | None = None
    """The suspect's source file or binary, on any machine."""
    callers: Sequence[str] = ()
    """The functions that call the suspect, the most important first."""
    words: Sequence[str] = ()
    """The names and areas of the tests that changed."""


class RankedCommit(NamedTuple):
    commit: Commit
    score: float
    """Its share of the evidence. The scores of a range add up to 1."""
    reason: str
    weak: bool = True
    """True if it changes nothing that is the suspect, runs inside it or calls it."""


def rank_commits(commits: Sequence[Commit], leads: Leads) -> list[RankedCommit]:
    """Return all the commits of a range, the likeliest first. Those that tie keep their order."""
    names = list(leads.words)
    finder = None
    if leads.suspect:
        suspect = parse_symbol(leads.suspect, leads.file)
        finder = ClueFinder(commits, suspect, [parse_symbol(caller) for caller in leads.callers])
        names = [" ".join([*suspect.scopes[-1:], suspect.name]), *_as_one(names)]
    excuses = _repeating_merges(commits) | _undone(commits)
    verdicts = [
        _judge(commit, finder.clues(commit) if finder else [], words, excuses.get(commit.hash), leads, len(commits))
        for commit, words in zip(commits, shared_words(commits, names), strict=True)
    ]
    total = sum(verdict.weight for verdict in verdicts)
    ranked = [
        RankedCommit(commit, verdict.weight / total, verdict.text, weak=not verdict.is_strong)
        for commit, verdict in zip(commits, verdicts, strict=True)
    ]
    return sorted(ranked, key=lambda each: -each.score)


def clear_leader(ranked: Sequence[RankedCommit]) -> Commit | None:
    """Return the first commit of a ranking if it clearly leads. Weak evidence alone never does."""
    if not ranked or ranked[0].weak:
        return None
    first, *others = ranked
    rivals = sum(each.score for each in others if not each.weak or not each.commit.complete)
    runner_up = others[0].score if others else 0.0
    return first.commit if first.score >= _CLEAR_LEAD * max(runner_up, rivals) else None


def names_to_read(leads: Leads) -> list[str]:
    """Return names such that a file which has none of them gives no clue in its code. Empty without a suspect."""
    symbols = map(parse_symbol, (leads.suspect, *leads.callers)) if leads.suspect else ()
    return [name for symbol in symbols for name in symbol.spellings]


def _as_one(names: list[str]) -> list[str]:
    """Join the tests' names, so that many of them do not outweigh the suspect's."""
    return [" ".join(dict.fromkeys(names))] if names else []


def _judge(
    commit: Commit, clues: list[Clue], words: SharedWords, excuse: str | None, leads: Leads, range_size: int
) -> Clue:
    """Return a commit's whole weight and its reason."""
    no_clue = min(_NO_CLUE / range_size, 1.0)
    # Many small clues, such as a call added in fifty places, must not add up to more than one change of the suspect.
    weight = sum(clue.weight / place for place, clue in enumerate(clues, 1))
    weight = weight * (1 + words.share) + _SAME_WORDS * math.sqrt(words.share) + no_clue
    strong = [clue.text for clue in clues if clue.is_strong]
    if not commit.complete and not strong:
        weight += _UNREAD if leads.suspect else 0.0
    if excuse:
        return Clue(min(weight * _HARMLESS, no_clue), excuse)
    if strong:
        return Clue(weight, _sentence("; ".join(strong[:_CLUES_TOLD])), is_strong=True)
    if not commit.changes_code:
        return Clue(weight * _HARMLESS, _sentence(_what_it_touches(commit)))
    if leads.suspect and commit.complete:
        lines = 1 + sum(file.added for file in commit.files if file.changes_code)
        weight *= min(lines / _LARGE_COMMIT, 1) ** _SIZE_GROWTH
    return Clue(weight, _weak_reason(commit, clues, words, leads))


def _weak_reason(commit: Commit, clues: list[Clue], words: SharedWords, leads: Leads) -> str:
    if clues:
        return f"Weak: {clues[0].text}"
    if not commit.complete and (leads.suspect or not words.words):
        return "Weak: not all of its code could be read"
    if words.words:
        source = "the tests" if not leads.suspect else "the suspect or the tests" if leads.words else "the suspect"
        return f"Weak: its subject or paths share {', '.join(map(repr, words.words[:_WORDS_TOLD]))} with {source}"
    return f"Nothing ties it to {'the suspect' if leads.suspect else 'the tests'}"


def _what_it_touches(commit: Commit) -> str:
    roles = {role_of(file.path) for file in commit.files}
    kinds = sorted("comments, layout or the place of code" if role is FileRole.CODE else role.value for role in roles)
    return f"changes only {' and '.join(kinds)}" if kinds else "changes no file"


def _sentence(text: str) -> str:
    return text[0].upper() + text[1:]


def _repeating_merges(commits: Sequence[Commit]) -> dict[str, str]:
    """Return a reason for each merge that only repeats other commits.

    A merge's record has all that its branch changed. It stands for that branch only in a list of first parents.
    """
    listed = {commit.hash for commit in commits}
    merges = [commit for commit in commits if len(commit.parents) > 1]
    if any(parent in listed for merge in merges for parent in merge.parents[1:]):
        return {merge.hash: "A merge; the commits that it brought are ranked themselves" for merge in merges}
    return {}


def _undone(commits: Sequence[Commit]) -> dict[str, str]:
    """Return a reason for each commit that was reverted within the range and not applied again, and for its revert."""
    reasons = {}
    by_subject = {commit.subject: commit for commit in commits}
    for revert in commits:
        named = _REVERT.fullmatch(revert.subject)
        original = by_subject.get(named[1]) if named else None
        if not original or sum(original.subject in commit.subject for commit in commits) != 2:
            continue
        added = Counter((file.path, file.added, file.removed) for file in original.files)
        removed = Counter((file.path, file.removed, file.added) for file in revert.files)
        if added == removed and original.time <= revert.time:
            reasons[original.hash] = f"Reverted within the range, by {revert.hash[:12]}"
            reasons[revert.hash] = f"Reverts {original.hash[:12]}, which is in the range too"
    return reasons
