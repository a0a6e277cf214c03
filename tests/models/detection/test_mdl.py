import numpy as np
import pytest
from jumpavg import classify

from benchlake.models.detection import mdl

KINDS = {
    "normal": lambda rng, level: level + rng.normal(0, 1, len(level)),
    "noise below the resolution": lambda rng, level: 2e4 + level + rng.normal(0, 1, len(level)),
    "heavy tails": lambda rng, level: np.abs(level + rng.standard_t(2, len(level))),
    "dips to zero": lambda rng, level: (level + rng.normal(0, 1, len(level))) * (rng.random(len(level)) > 0.1),
    "two bands": lambda rng, level: level + 9 * rng.integers(2, size=len(level)),
    "quantised": lambda rng, level: np.round(level / 8 + rng.normal(0, 0.4, len(level))),
    "noiseless": lambda rng, level: level,
    "drift": lambda rng, level: level + np.cumsum(rng.normal(0, 1, len(level))),
    "many magnitudes": lambda rng, level: level * rng.lognormal(-20, 3, len(level)),
}


def levels(rng, length, rate=0.06):
    return 100 + np.cumsum(rng.normal(0, 6, length) * (rng.random(length) < rate))


def steps(*series):
    return mdl.find_steps(np.concatenate(series, dtype=float), np.cumsum([0, *map(len, series)])).tolist()


def oracle_steps(*series):
    found, start = [], 0
    for values in series:
        if values.any():
            found += (start + np.cumsum([len(group) for group in classify(values.tolist())])[:-1]).tolist()
        start += len(values)
    return found


@pytest.mark.parametrize("kind", KINDS)
def test_groups_are_those_of_jumpavg(kind):
    rng = np.random.default_rng(list(KINDS).index(kind))
    series = [KINDS[kind](rng, levels(rng, length)) for length in [*rng.integers(0, 20, 60), 55, 60, 110]]
    expected = oracle_steps(*series)
    assert expected
    assert steps(*series) == expected


@pytest.mark.parametrize("kind", KINDS)
def test_pruning_changes_nothing(kind, monkeypatch):
    rng = np.random.default_rng(20)
    series = [KINDS[kind](rng, 200 + levels(rng, length, 0.02)) for length in (300, 600, 1200)]
    prune = mdl._OpenGroups.prune
    dropped = []

    def watched_prune(groups, *costs):
        prune(groups, *costs)
        dropped.append(groups.oldest)

    monkeypatch.setattr(mdl._OpenGroups, "prune", watched_prune)
    pruned = steps(*series)
    assert pruned
    assert any(dropped)
    monkeypatch.setattr(mdl, "_PRUNE_EVERY", 10**9)
    assert steps(*series) == pruned


def test_a_long_series_gives_its_planted_steps():
    noise = np.random.default_rng(21).normal(0, 1, 10_000)
    assert steps(np.repeat([100, 120, 90, 110], 2500) + noise) == [2500, 5000, 7500]


@pytest.mark.parametrize("series", [[], [5], [0], [0] * 30, [7] * 30, [-7] * 30])
def test_short_and_constant_series_have_no_steps(series):
    assert steps(series) == steps(series, [], series) == []


def test_no_series_at_all():
    found = mdl.find_steps(np.empty(0), np.zeros(1, np.int64))
    assert (found.shape, found.dtype) == ((0,), np.int64)


@pytest.mark.parametrize(
    ("before", "after"), [(0, 5), (5, 0), (0, -5), (-9, -5), (-5, 5), (-1.7e308, 1.7e308), (5e-324, 1e-323)]
)
def test_a_step_is_found_at_any_sign_and_scale(before, after):
    assert steps([before] * 10 + [after] * 10) == [10]


def test_a_negative_series_is_grouped_like_its_mirror_image():
    rng = np.random.default_rng(22)
    series = KINDS["normal"](rng, levels(rng, 80))
    assert steps(-series) == oracle_steps(series) != []


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_values_that_are_not_finite_are_refused(value):
    with pytest.raises(ValueError, match="finite"):
        steps([1, value, 2])
