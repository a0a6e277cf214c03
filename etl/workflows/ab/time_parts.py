"""What the parts of a command's time, on the CPU and off it, add where the whole is too noisy to judge."""

from benchlake.etl.workflows.ab.stopwatch import CPU_TIME, TIME
from benchlake.etl.workflows.ab.verdicts import SeriesEvidence
from benchlake.models.comparison import BETTER, TOO_FEW, UNCLEAR, WORSE

PATIENT_PAIRS = 100
"""A time that so many pairs leave undecided may need thousands."""
TOLERATED_PERCENT = 10
"""After those, if no part of it is worse, it is enough to rule out this change in the whole."""


def with_help_of_parts(evidence: list[SeriesEvidence]) -> list[SeriesEvidence]:
    """The series to judge by. The parts of a command's time are among them only if they settle what it cannot."""
    judged = [each for each in evidence if not each.watch.is_part]
    parts = [each for each in evidence if each.watch.is_part]
    whole = next((each for each in judged if parts and each.series == parts[0].series._replace(metric=TIME)), None)
    if whole is None or whole.verdict == WORSE:
        return judged
    if worse := [part for part in parts if part.verdict == WORSE and _slows_down(part, whole)]:
        return [*judged, *worse]
    # The time off the CPU is not known for a command of several processes, though a stray pair may have it.
    known = [part for part in parts if 2 * len(part.values) > len(whole.values)]
    has_cpu_time = any(part.series.metric == CPU_TIME for part in known)
    are_no_worse = has_cpu_time and all(part.verdict in (UNCLEAR, BETTER) for part in known)
    if whole.verdict == TOO_FEW and are_no_worse and len(whole.values) >= PATIENT_PAIRS:
        return [*(each.tolerating(TOLERATED_PERCENT) if each is whole else each for each in judged), *known]
    return judged


def _slows_down(part: SeriesEvidence, whole: SeriesEvidence) -> bool:
    """False if the part's rise is a trifle beside the whole, or is made up for, as that of work in parallel is."""
    before, _ = part.levels
    is_large = before * (part.change_percent or 0) >= whole.watch.least_percent * whole.levels[0]
    return is_large and (whole.change_percent or 0) > 0
