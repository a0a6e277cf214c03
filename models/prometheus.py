"""Lines of Prometheus's text format: `name{labels} value milliseconds`, in which labels and time are optional.

A pattern cuts each line into these fields, and prometheus-client reads the names that are quoted. The library does not
get whole lines: it takes several times as long, refuses dotted names and CSIT's single quotes, accepts a damaged line
such as `up 1 2 3`, and takes an exemplar's value for the time.
"""

import re
from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

METRIC_NAME = r"[A-Za-z_:][\w.:-]*"
"""Prometheus's own rule, with the dots and hyphens that CSIT's names have."""
MAX_LABEL_SET_LENGTH = 2000
"""Characters between the braces. Each distinct label set is parsed in Python, so this bounds the work for a line."""

_SAMPLE = re.compile(
    rf"""
    (?P<name>(?>{METRIC_NAME}))?
    (?: [ \t]*+ \{{ (?P<labels>(?> [^"'}}] | "(?>[^"\\]|\\.)*+" | '[^']*+' )*+) \}} [ \t]*+ | [ \t]++ )
    (?P<value>\S++)
    # An exemplar is dropped. A time before one would be in OpenMetrics' seconds, so such a line does not match.
    (?: [ \t]++ (?P<milliseconds>-?\d{{1,18}}) | [ \t]++ \# [ \t]++ \{{.*\}} [ \t]++ \S.* )?
    """,
    re.ASCII | re.VERBOSE,
)
_STORABLE_LABEL_NAME = re.compile(r"""[^\s=,"'{}]+""")
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})


class PrometheusSample(NamedTuple):
    name: str
    labels: str
    """The text between the braces."""
    value: float
    milliseconds: int | None


def parse_sample(line: str) -> PrometheusSample | None:
    """The sample on a line without blanks around it, or None if the line is something else."""
    if not (match := _SAMPLE.fullmatch(line)):
        return None
    name, labels, value, milliseconds = match.groups("")
    try:
        if not name:
            name, labels = _split_quoted_name(labels)
        return PrometheusSample(name, labels.strip(", \t"), float(value), int(milliseconds) if milliseconds else None)
    except ValueError:
        return None


def with_times(text: str, time: datetime) -> str:
    """Prometheus text in the one spelling that `models.telemetry` decodes. A sample without a time gets `time`.

    Comments are left out. Any other line stays as it is, so that the decoder reports it.
    """
    default_milliseconds = round(time.timestamp() * 1000)
    lines = []
    for line in map(str.strip, text.split("\n")):
        if sample := parse_sample(line):
            milliseconds = default_milliseconds if sample.milliseconds is None else sample.milliseconds
            lines.append(f"{sample.name}{{{sample.labels}}} {sample.value} {milliseconds}")
        elif not line.startswith("#"):
            lines.append(line)
    return "\n".join(lines)


def _split_quoted_name(labels: str) -> tuple[str, str]:
    """The metric's name and its other labels, from the inside of `{"http.requests", code="200"}`.

    Raises ValueError if the text is damaged, or has a name that cannot be stored.
    """
    # Imported here, because the package brings an HTTP server with it and most text has no quoted names.
    from prometheus_client.parser import text_string_to_metric_families

    if len(labels) > MAX_LABEL_SET_LENGTH:
        raise ValueError("the labels are too long")
    try:
        # Without a TYPE line, the library adds no `_total` to the name.
        (family,) = text_string_to_metric_families(f"{{{labels}}} 0")
    except IndexError as error:  # the library's answer to a blank label name
        raise ValueError("a label has no name") from error
    (sample,) = family.samples
    if not re.fullmatch(METRIC_NAME, sample.name) or not all(map(_STORABLE_LABEL_NAME.fullmatch, sample.labels)):
        raise ValueError("a name cannot be stored")
    return sample.name, _spell_labels(sample.labels)


def _spell_labels(labels: Mapping[str, str]) -> str:
    return ",".join(f'{name}="{value.translate(_ESCAPES)}"' for name, value in labels.items())
