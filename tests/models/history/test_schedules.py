import random
from datetime import UTC, datetime, timedelta

import pytest

from benchlake.models.history.schedules import rhythm_of

MONDAY = datetime(2026, 1, 5, tzinfo=UTC)


@pytest.mark.parametrize("hour", [0, 12, 23.9])
@pytest.mark.parametrize(
    ("weekdays", "kind", "name"),
    [(range(7), "daily", "daily"), (range(5), "daily", "weekdays"), (range(5), None, "weekdays"),
     ([5], "weekly", "weekly"), ([5], None, "weekly"), ([0, 2, 4], None, "every 2 days")],
)  # fmt: skip
def test_the_next_run_is_foreseen(weekdays, kind, name, hour):
    jitter = random.Random(1)
    days = [day for day in range(70) if day % 7 in weekdays]
    starts = [MONDAY + timedelta(days=day, hours=hour + jitter.uniform(-0.5, 0.5)) for day in days]
    for count in range(len(starts) // 2, len(starts)):
        rhythm = rhythm_of(starts[:count], kind)
        assert rhythm.name == name
        assert abs(rhythm.next_start - starts[count]) < timedelta(hours=2) < rhythm.grace


def test_a_first_week_allows_for_the_weekend():
    starts = [MONDAY + timedelta(days=day) for day in range(5)]
    assert rhythm_of(starts, "daily").next_start == MONDAY + timedelta(days=7)


def test_a_second_try_does_not_move_the_schedule():
    starts = [MONDAY + timedelta(days=day) for day in (0, 7, 14, 21, 23)]
    assert rhythm_of(starts, "weekly").next_start == MONDAY + timedelta(days=28)


@pytest.mark.parametrize("seed", range(10))
def test_runs_on_demand_have_no_rhythm(seed):
    chance = random.Random(seed)
    assert rhythm_of(sorted(MONDAY + timedelta(days=chance.uniform(0, 40)) for _ in range(30)), None) is None
