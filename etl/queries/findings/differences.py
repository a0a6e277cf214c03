"""How a comparison differs from the one that was approved."""

import re
from collections.abc import Iterator, Sequence

from benchlake.etl.queries.comparisons.version_names import listed_versions
from benchlake.etl.triage.signoffs import SignedBuild, SignedFinding, SignedState
from benchlake.models.alerts.names import shortened

LEAST_POINTS = 1.0
"""A finding's size must move by so many percentage points to be mentioned."""
_COUNT = re.compile(r"\b[0-9,]+ (?:[\w.]+ )?tests?\b")


def differences(signed: SignedState, present: SignedState) -> list[str]:
    """A sentence for each change in the versions, the builds, the findings and their decisions."""
    sides = {
        "reference": (signed.ref_versions, present.ref_versions),
        "compared side": (signed.cmp_versions, present.cmp_versions),
    }
    versions = [
        f"The {name} is now {listed_versions(now)}; {listed_versions(then)} was signed."
        for name, (then, now) in sides.items()
        if set(then) != set(now)
    ]
    return [*versions, *_of_builds(signed.builds, present.builds), *_of_findings(signed.findings, present.findings)]


def _of_builds(signed: Sequence[SignedBuild], present: Sequence[SignedBuild]) -> Iterator[str]:
    then = {(build.side, build.job, build.build): build for build in signed}
    now = {(build.side, build.job, build.build): build for build in present}
    changes = {
        "New builds": [key for key in now if key not in then],
        "Builds with other results": [key for key in now if key in then and now[key] != then[key]],
        "Builds that no longer count": [key for key in then if key not in now],
    }
    for heading, keys in changes.items():
        if keys:
            yield f"{heading}: {shortened([f'{job} #{build}' for _, job, build in keys], 'builds')}."


def _of_findings(signed: Sequence[SignedFinding], present: Sequence[SignedFinding]) -> Iterator[str]:
    left = list(signed)
    for now in present:
        alike = sorted((each for each in left if _is_same(each, now)), key=lambda each: each.title != now.title)
        if not alike:
            yield f"New: {_described(now)}."
            continue
        then = alike[0]
        left.remove(then)
        if abs((now.change_percent or 0) - (then.change_percent or 0)) >= LEAST_POINTS:
            yield f"From {_size(then, '{}')} to {_size(now, '{}')}: {now.title}."
        if now.tests != then.tests:
            yield f"From {then.tests:,} to {now.tests:,} tests: {now.title}."
        if now.decision != then.decision:
            yield f"The decision went from “{then.decision}” to “{now.decision}”: {now.title}."
    for then in left:
        yield f"No longer listed: {_described(then)}."


def _is_same(first: SignedFinding, second: SignedFinding) -> bool:
    """True for one suspect, or for titles that differ at most in their counts of tests."""
    has_one_suspect = first.suspect is not None and first.suspect == second.suspect
    return first.verdict == second.verdict and (
        has_one_suspect or _COUNT.sub("", first.title) == _COUNT.sub("", second.title)
    )


def _described(finding: SignedFinding) -> str:
    """The title, with the verdict and size of a finding that has rows. The title of any other says what it is."""
    return f"{finding.title} ({finding.verdict}{_size(finding, ', {}')})" if finding.rows else finding.title


def _size(finding: SignedFinding, form: str) -> str:
    return "" if finding.change_percent is None else form.format(f"{finding.change_percent:+.1f}%")
