"""The x axis of a trend chart: time, or evenly spaced builds or commits."""

import re
from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from itertools import takewhile
from typing import Any, NamedTuple

from benchlake.dash_app.kit import escape_label
from benchlake.etl.queries.trends.run_order import RunPlace
from benchlake.models.rows import Row
from benchlake.models.versions import short_version

Span = tuple[datetime, datetime]
"""The first and the last time."""
Position = str | int
"""On a time axis a time as Plotly reads it, and otherwise the number of a place."""

_DAY_MS = 86_400_000
_LABEL_LENGTH = 12
"""A longer label is cut, so that four fit side by side on a phone."""
_WORD = re.compile(r"[^\W_]+|.")


class TimeAxis(NamedTuple):
    """An axis on which each result stands at its `history_time`."""

    span: Span

    def positions(self, marks: Sequence[Row]) -> list[Position]:
        """Where these samples or failures stand."""
        return [mark["history_time"] for mark in marks]

    def position_at(self, time: datetime) -> Position | None:
        """Where something that happened at this time stands, or None if that is off the axis."""
        first, last = padded(self.span)
        return _time_text(time) if first <= time <= last else None

    def between(self, window: Span) -> tuple[Position, Position]:
        """The two ends of a stretch that covers these times."""
        return _time_text(window[0]), _time_text(window[1])

    def layout(self, *, compact: bool) -> dict[str, Any]:
        """Plotly's `xaxis`. Without `nticks`, Plotly takes as many ticks as suit the chart's width."""
        # The label's format depends on the step between ticks: under a day, up to a month, or more.
        formats = [([None, _DAY_MS - 1], "%b %-d %H:%M"), ([_DAY_MS, "M1"], "%b %-d"), (["M1", None], "%b %Y")]
        return {
            "type": "date",
            "range": list(map(_time_text, padded(self.span))),
            "nticks": 5 if compact else 0,
            "tickangle": 0,
            "tickformatstops": [{"dtickrange": steps, "value": text} for steps, text in formats],
        }


class RunAxis:
    """An axis with a place for each build or each commit. There must be at least one."""

    def __init__(self, places: Sequence[RunPlace], title: str) -> None:
        self.places = places
        self.title = title
        self.labels = _labels(places)
        self._numbers = {(run.job, run.build): number for number, place in enumerate(places) for run in place.runs}

    def positions(self, marks: Sequence[Row]) -> list[int]:
        """Where these samples or failures stand."""
        return [self._numbers[mark["job"], mark["build"]] for mark in marks]

    def position_at(self, time: datetime) -> int | None:
        """The first place with a result at or after this time, or None if the time is outside those of the runs."""
        return self._first_after(time) if self._last_before(time) is not None else None

    def between(self, window: Span) -> tuple[int, int]:
        """The two ends of a stretch that covers these times."""
        last = self._first_after(window[1])
        return self._last_before(window[0]) or 0, len(self.places) - 1 if last is None else last

    def layout(self, *, compact: bool) -> dict[str, Any]:
        """Plotly's `xaxis`. Places are categories, so that no zoom puts a tick between two of them."""
        count = len(self.places)
        margin = max(count / 50, 0.5)
        return {
            "type": "category",
            "categoryarray": list(range(count)),
            "labelalias": {str(number): label for number, label in enumerate(self.labels)},
            "range": [-margin, count - 1 + margin],
            "nticks": 4 if compact else 8,
            "autotickangles": [0, 45],
            **({} if compact else {"title": {"text": self.title}}),
        }

    def _first_after(self, time: datetime) -> int | None:
        places = enumerate(self.places)
        return min((number for number, place in places for run in place.runs if run.last_time >= time), default=None)

    def _last_before(self, time: datetime) -> int | None:
        places = enumerate(self.places)
        return max((number for number, place in places for run in place.runs if run.first_time <= time), default=None)


HistoryAxis = TimeAxis | RunAxis


def padded(span: Span) -> Span:
    """The span that a time axis shows: a little wider, so that the first and last marks are not cut off."""
    first, last = span
    margin = max((last - first) / 50, timedelta(minutes=5)) if last > first else timedelta(hours=12)
    return first - margin, last + margin


def _time_text(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M:%S}"


def _labels(places: Sequence[RunPlace]) -> list[str]:
    """Each place's name. Among several jobs, a build's name that only one of them has there comes with that job's."""
    names = _short_labels({short_version(place.name) for place in places})
    jobs = _short_labels({run.job for place in places for run in place.runs})
    labels = []
    for place in places:
        owners = [run.job for run in place.runs if run.build == place.name != run.code]
        job = f"<br>{jobs[owners[0]]}" if len(jobs) > 1 and len(owners) == 1 else ""
        labels.append(names[short_version(place.name)] + job)
    return labels


def _short_labels(names: Collection[str]) -> dict[str, str]:
    """A label for each name. If any is too long, all lose the words that they start with alike, and are cut."""
    words = {name: _WORD.findall(name) for name in names}
    is_long = any(len(name) > _LABEL_LENGTH for name in names)
    columns = zip(*(own[:-1] for own in words.values()), strict=False)
    shared = len(list(takewhile(lambda column: len(set(column)) == 1, columns))) if is_long and len(names) > 1 else 0
    rests = {name: "".join(own[shared:]) for name, own in words.items()}
    return {name: escape_label(shortened(rest, _LABEL_LENGTH)) for name, rest in rests.items()}


def shortened(text: str, length: int) -> str:
    """The text, cut to this length with an ellipsis if it is longer."""
    return text if len(text) <= length else text[: length - 1] + "\N{HORIZONTAL ELLIPSIS}"
