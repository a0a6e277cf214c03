"""The part of an alert's title that says what its size is a figure of."""

import polars as pl

from benchlake.models.alerts.titles import MOST_NAMED, listed
from benchlake.models.metrics import METRICS, SIDE_METRICS, describe
from benchlake.models.units import format_value


def moved_like(size: float | None) -> pl.Expr:
    """True for the changes that went the way of an alert's size: up, down, or from zero if it has none."""
    percent = pl.col("change_percent")
    return percent.is_null() if size is None else ((percent > 0) == (size > 0)).fill_null(False)


def with_metrics(title: str, changes: pl.DataFrame, size: float | None, *, has_several: bool) -> str:
    """The title and the metrics of its size, as in `load: throughput, while latency rose` or `Pack (0 → 13 allocs)`.

    `changes` has the columns of their series too, and the clearest first. `has_several` says that some of their tests
    have more than one watched metric. Metrics that go without saying are not named.
    """
    sized = changes.filter(moved_like(size))
    names = _names(sized)
    others = _other_moves(changes.filter(~moved_like(size)), names)
    if others or (has_several and _needs_names(sized)):
        title += f": {_shortened(names)}"
    if size is None:
        title += f" ({_new_levels(sized)})"
    return f"{title}, while {' and '.join(others)}" if others else title


def _needs_names(changes: pl.DataFrame) -> bool:
    """True for a team's own metrics, and for a side metric that is another quantity than the main one, as memory is."""
    is_side = changes["metric"].is_in(list(SIDE_METRICS))
    main_units = set(changes["unit"].filter(~is_side))
    return METRICS.keys().isdisjoint(changes["metric"]) or not main_units.issuperset(changes["unit"].filter(is_side))


def _other_moves(changes: pl.DataFrame, named: list[str]) -> list[str]:
    """A clause such as `latency rose` for each way in which these changes went, without the metrics in `named`."""
    way = pl.when(pl.col("after") > pl.col("before")).then(pl.lit("rose")).otherwise(pl.lit("fell"))
    origin = pl.when(pl.col("change_percent").is_null()).then(pl.lit(" from 0")).otherwise(pl.lit(""))
    clauses = []
    for (verb,), group in changes.group_by((way + origin).alias("verb"), maintain_order=True):
        if names := [name for name in _names(group) if name not in named]:
            clauses.append(f"{_shortened(names)} {verb}")
    return clauses


def _new_levels(changes: pl.DataFrame) -> str:
    """Such as `0 → 128 B, 0 → 13 allocs`: the median level of each of the first metrics."""
    levels = changes.group_by("metric", "unit", maintain_order=True).agg(pl.col("after").median()).head(MOST_NAMED)
    return ", ".join(f"0 → {format_value(level, unit)}" for _, unit, level in levels.rows())


def _names(changes: pl.DataFrame) -> list[str]:
    return list(dict.fromkeys(map(_name, changes["metric"].unique(maintain_order=True))))


def _name(metric: str) -> str:
    """A metric's name within a sentence. CSIT's many rates and latencies go by their family."""
    if metric not in METRICS:
        return metric
    info = describe(metric)
    if info.family != "other":
        return info.family
    starts_with_acronym = info.label[:2].isupper()
    return info.label if starts_with_acronym else info.label[0].lower() + info.label[1:]


def _shortened(names: list[str]) -> str:
    """`a, b and c`, or `a, b and 2 more metrics`."""
    if len(names) <= MOST_NAMED:
        return listed(names, "metrics")
    first = names[: MOST_NAMED - 1]
    return f"{', '.join(first)} and {len(names) - len(first)} more metrics"
