import numpy as np

from benchlake.models.detection.batches import batches, find_steps_in_batches


def test_each_varying_series_is_in_one_small_batch_of_similar_lengths():
    rng = np.random.default_rng(1)
    series = [rng.integers(rng.integers(1, 4), size=length) for length in [*rng.integers(0, 40, 500), 300, 0]]
    values, offsets = np.concatenate(series, dtype=float), np.cumsum([0, *map(len, series)])
    seen = []
    for batch in batches(values, offsets, cells=200):
        assert batch.values.size <= 200 or len(batch.starts) == 1
        assert batch.lengths.min() >= len(batch.values) * 0.8 - 1
        for column, start, length in zip(batch.values.T, batch.starts, batch.lengths, strict=True):
            assert (column[length:] == column[length - 1]).all()
            seen.append((start, column[:length].tolist()))
    assert sorted(seen) == [(offsets[i], one.tolist()) for i, one in enumerate(series) if len(set(one)) > 1]


def test_steps_are_traced_back_from_the_end_of_each_series():
    def groups_of_three(batch):
        return np.indices(batch.values.shape)[0] // 3 * 3

    offsets = np.array([0, 6, 6, 13, 15])
    assert find_steps_in_batches(np.arange(15.0), offsets, groups_of_three).tolist() == [3, 9, 12]
