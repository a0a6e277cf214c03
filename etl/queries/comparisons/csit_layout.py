"""A comparison in the columns of CSIT's comparison_data.csv, for sheets and scripts that expect them."""

import polars as pl

from benchlake.etl.queries.comparisons.engine import Comparison

# For each base unit, the size and the name of the unit that CSIT's table uses.
_UNITS = {"pps": (1e6, "Mpps"), "cps": (1e6, "Mcps"), "rps": (1e6, "Mrps"), "bps": (1e9, "Gbps"), "s": (1e-6, "us")}
# CSIT's table has one of each of these, so its names leave them out.
_CONTEXT = ("stream", "testbed", "dut", "nic", "driver", "metric")
# These follow CSIT's own columns, which keep their names and places.
_ADDED = {
    "Reference Version": "ref_version",
    "Compared Version": "cmp_version",
    "Normalised": "normalised",
    "Note": "note",
    "Decision": "decision",
    "Reason": "reason",
    "Bug": "bug",
    "Decided By": "decided_by",
}


def csit_layout(comparison: Comparison, rows: pl.DataFrame) -> pl.DataFrame:
    """These rows in CSIT's columns and units. The header names the unit, or if they differ each test's name does."""
    unit = pl.col("unit").cast(pl.String)
    rows = rows.with_columns(
        divisor=unit.replace_strict({name: size for name, (size, _) in _UNITS.items()}, default=1.0),
        shown=unit.replace({name: label for name, (_, label) in _UNITS.items()}),
    )
    units = rows["shown"].unique().to_list()
    heading = units[0] if len(units) == 1 else "unit in name"
    ref, cmp = comparison.labels
    figures = {
        f"{_not_a_formula(label)} [{heading}] {title}": pl.col(f"{side}_{title.lower()}") / pl.col("divisor")
        for side, label in (("ref", ref), ("cmp", cmp if cmp != ref else f"{cmp} (compared)"))
        for title in ("Mean", "Stdev")
    }
    changes = {
        "Relative Change [%] Mean": pl.col("change_percent"),
        "Relative Change [%] Stdev": pl.col("change_stdev"),
    }
    names = _names(rows) if len(units) == 1 else _names(rows) + " [" + rows["shown"] + "]"
    return rows.with_row_index("").select("", names.alias("Test Name"), **figures, **changes, **_ADDED)


def _names(rows: pl.DataFrame) -> pl.Series:
    """The test's own name, after whatever else differs between rows; the whole id where that is not unique."""
    context = [pl.col(name).cast(pl.String) for name in _CONTEXT if rows[name].n_unique() > 1]
    test_id = pl.col("test_id").cast(pl.String)
    case = pl.when(pl.col("test_type").is_null()).then(test_id).otherwise(test_id.str.extract(r"([^.]*)$"))
    short = pl.concat_str(*context, case, separator=" ", ignore_nulls=True)
    full = pl.concat_str(*context, test_id, separator=" ", ignore_nulls=True)
    return rows.select(pl.when(short.is_duplicated()).then(full).otherwise(short)).to_series()


def _not_a_formula(label: str) -> str:
    """The label, with a word in front if a spreadsheet could take it for a formula."""
    return label if label[0].isalnum() else f"side {label}"
