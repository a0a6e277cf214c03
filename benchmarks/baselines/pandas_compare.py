"""A comparison as a notebook would make it, from measurements that are already in memory."""

import warnings

import pandas as pd
from scipy import stats

KEY = ["testbed", "test_id", "metric"]


def compare(measurements: pd.DataFrame, ref: str, cmp: str, **filters: str) -> pd.DataFrame:
    """Compare two releases with Welch's test, corrected for the number of rows."""
    for key, value in filters.items():
        measurements = measurements[measurements[key] == value]
    before, after = (
        measurements[measurements["release"] == release].groupby(KEY)["value"].agg(["mean", "std", "count"])
        for release in (ref, cmp)
    )
    rows = before.add_prefix("ref_").join(after.add_prefix("cmp_"), how="inner")
    rows["change_percent"] = 100 * (rows["cmp_mean"] / rows["ref_mean"] - 1)
    with warnings.catch_warnings(action="ignore"):
        rows["p_value"] = stats.ttest_ind_from_stats(*rows.iloc[:, :6].to_numpy().T, equal_var=False).pvalue
    rows["changed"] = stats.false_discovery_control(rows["p_value"].fillna(1)) <= 0.05
    return rows.sort_values("change_percent").reset_index()
