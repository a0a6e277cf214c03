"""An alert as analysis finds it: the changes of several series that have one cause."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any, Literal, Self, get_args, get_origin

import polars as pl

from benchlake.etl.lake.schemas import TIME


@dataclass(frozen=True, kw_only=True)
class Alert:
    id: str
    direction: str
    """`regression` or `progression`."""
    title: str
    last_good: str
    first_bad: str
    """The versions on either side, or the commits or builds where results name no version.

    They are those of the two runs below, unless a measurement has narrowed the range.
    """
    good_commit: str | None = None
    bad_commit: str | None = None
    """The commits of `last_good` and `first_bad`."""
    narrowed: str | None = None
    """A sentence on the measurement that narrowed or confirmed the range."""
    narrowing_run_index: int | None = None
    """The run that made that measurement, if the lake has it."""
    suspect: str | None
    """What to blame, such as a function or a graph node."""
    suspect_file: str | None
    callers: list[str]
    """As in `Cause`. With the suspect, they rank the commits."""
    blames_machine: bool
    """Whether a change of the machine explains it, so that no commit does."""
    culprit: str | None = None
    culprit_subject: str | None = None
    culprit_reason: str | None = None
    """The commit to blame, where one clearly leads; its subject; and why."""
    cause: str
    """What the evidence says, in a sentence or two. It may be empty."""
    undone_by: str | None = None
    undoes: str | None = None
    """The ids of the later alert that took these series back, and of the earlier one that this took back."""
    series: int
    tests: int
    commits: int | None
    """How many lie between the two versions, where that is known."""
    at_limit: int
    """How many of its series are at the NIC's limit."""
    good_result_index: int
    bad_result_index: int
    change_percent: float | None
    """The median over its series; None from a level of zero."""
    impact: float
    """The size of the change times the root of the number of tests. Lists of alerts are ranked by it."""
    confirmed: bool
    drift: bool
    aliases: list[str]
    """The ids of the alerts that merged into this one."""
    hints: list[str]
    """Sentences on what else changed at the same time, such as the hosts."""
    start_time: datetime
    found: datetime | None = None
    """When an analysis first confirmed it; while it is unconfirmed, when one first saw it."""

    @property
    def ids(self) -> tuple[str, ...]:
        """Every id that leads to this alert, its own first."""
        return (self.id, *self.aliases)

    @classmethod
    def from_row(cls, row: Mapping[str, Any]) -> Self:
        """From a row of a table of alerts, which may have more columns."""
        return cls(**{field.name: row[field.name] for field in fields(cls)})

    @classmethod
    def from_table(cls, table: pl.DataFrame) -> list[Self]:
        return [cls.from_row(row) for row in table.iter_rows(named=True)]

    @classmethod
    def schema(cls) -> pl.Schema:
        """A column for each field."""
        return pl.Schema({field.name: _column_type(field.type) for field in fields(cls)})

    @classmethod
    def to_table(cls, alerts: Iterable[Self]) -> pl.DataFrame:
        return pl.DataFrame([vars(alert) for alert in alerts], cls.schema())


_PLAIN_TYPES: dict[Any, Any] = {
    str: pl.String,
    int: pl.Int64,
    float: pl.Float64,
    bool: pl.Boolean,
    datetime: TIME,
    list[str]: pl.List(pl.String),
}
_COLUMN_TYPES = _PLAIN_TYPES | {kind | None: dtype for kind, dtype in _PLAIN_TYPES.items()}


def _column_type(annotation: Any) -> Any:
    is_choice = any(get_origin(each) is Literal for each in (annotation, *get_args(annotation)))
    return pl.String if is_choice else _COLUMN_TYPES[annotation]


ALERTS = Alert.schema()
