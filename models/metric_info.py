"""The entry that describes a metric in a table of metrics."""

from typing import Literal, NamedTuple

Family = Literal["throughput", "bandwidth", "latency", "other"]


class MetricInfo(NamedTuple):
    """How a metric is presented."""

    label: str
    family: Family
