"""Lines of Prometheus's text format: `name{labels} value milliseconds`, in which labels and time are optional."""

import re
from datetime import datetime
from typing import NamedTuple

_LABELS = r"""(?:[^"'}]|"(?:[^"\\]|\\.)*+"|'[^']*+')*+"""
_SAMPLE = re.compile(
    rf"([A-Za-z_:][\w.:-]*+)(?:[ \t]*+\{{({_LABELS})\}}[ \t]*+|[ \t]++)(\S++)(?:[ \t]++(-?\d{{1,18}}))?", re.ASCII
)


class Sample(NamedTuple):
    name: str
    labels: str
    """The text between the braces."""
    value: float
    milliseconds: int | None


def parse_sample(line: str) -> Sample | None:
    """The sample on a line without blanks around it, or None if the line is something else."""
    if not (match := _SAMPLE.fullmatch(line)):
        return None
    try:
        value = float(match[3])
    except ValueError:
        return None
    return Sample(match[1], (match[2] or "").strip(", \t"), value, int(match[4]) if match[4] else None)


def with_times(text: str, time: datetime) -> str:
    """Prometheus text in the one spelling that `models.telemetry` decodes. A sample without a time gets `time`.

    Comments are left out. Any other line stays as it is, so that the decoder reports it.
    """
    lines = []
    for line in map(str.strip, text.split("\n")):
        if sample := parse_sample(line):
            milliseconds = round(time.timestamp() * 1000) if sample.milliseconds is None else sample.milliseconds
            lines.append(f"{sample.name}{{{sample.labels}}} {sample.value} {milliseconds}")
        elif not line.startswith("#"):
            lines.append(line)
    return "\n".join(lines)
