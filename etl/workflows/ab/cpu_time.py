"""What a command's CPU time adds where its wall time is noisy, as that of several processes on a busy machine is."""

from benchlake.etl.workflows.ab.stopwatch import TIME
from benchlake.etl.workflows.ab.verdicts import SeriesEvidence
from benchlake.models.comparison import BETTER, TOO_FEW, UNCLEAR, WORSE

PATIENT_PAIRS = 100
"""A wall time that so many pairs leave undecided may need thousands."""
TOLERATED_PERCENT = 10
"""After those, if the CPU time is no worse, it is enough to rule out this change in the wall time."""


def with_help_of_cpu_time(evidence: list[SeriesEvidence]) -> list[SeriesEvidence]:
    """The series to judge by. A timed command's CPU time is among them only if it settles what its wall time cannot."""
    judged = [each for each in evidence if not each.watch.is_supporting]
    cpu = next((each for each in evidence if each.watch.is_supporting), None)
    wall = next((each for each in judged if cpu and each.series == cpu.series._replace(metric=TIME)), None)
    if cpu is None or wall is None or wall.verdict == WORSE:
        return judged
    if cpu.verdict == WORSE and _slows_down(cpu, wall):
        return [*judged, cpu]
    if wall.verdict == TOO_FEW and cpu.verdict in (UNCLEAR, BETTER) and len(wall.values) >= PATIENT_PAIRS:
        return [*(each.tolerating(TOLERATED_PERCENT) if each is wall else each for each in judged), cpu]
    return judged


def _slows_down(cpu: SeriesEvidence, wall: SeriesEvidence) -> bool:
    """False if the extra CPU time is work in parallel, or a trifle beside the time that is spent waiting."""
    before, after = cpu.levels
    is_large = 100 * (after - before) >= wall.watch.least_percent * wall.levels[0]
    return is_large and (wall.change_percent or 0) > 0
