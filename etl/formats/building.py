"""Results and measurements of benchmarks that have only a name, parameters and numbers."""

import math
from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import lru_cache

from benchlake.etl.formats.fields import clean
from benchlake.etl.formats.name_parts import NameParts
from benchlake.models.errors import UnreadableFileError
from benchlake.models.records import Better, Dimensions, Measurement, Result
from benchlake.models.redaction.mail_addresses import without_mail_addresses
from benchlake.models.units import conversion

MAX_TEST_ID_LENGTH = 1024
"""An id is repeated in every row of the lake's tables, so its length multiplies."""
MAX_SUBJECT_LENGTH = 200
"""Every result stores its commit's subject, and a message without a line break may be pages long."""
BAD_SAMPLES_NOTE = r"^(?:(.+): \d+ of \d+ samples are not numbers|\d+ of \d+ runs have no figures that can be read)$"
"""Matches the two notes below, and captures the metric of the first. They are stored and `check` reads them, so their
words must stay."""


def bad_samples_note(metric: str, bad: int, total: int) -> str:
    return f"{metric}: {bad} of {total} samples are not numbers"


def unread_runs_note(unread: int, total: int) -> str:
    return f"{unread} of {total} runs have no figures that can be read"


def with_parameters(name: str, parameters: Mapping[str, object]) -> str:
    """A test's id, such as `parse[size=8,threads=2]`, with the parameters in alphabetical order."""
    if not parameters:
        return name
    return f"{name}[{','.join([f'{key}={parameters[key]}' for key in sorted(parameters)])}]"


def new_result(
    test_id: str, time: datetime, source: str, failure: str | None = None, parts: NameParts | None = None
) -> Result:
    """A result without measurements. It has passed unless there is a `failure`, which becomes its message."""
    suite = parts.suite if parts else None
    result = Result(test_id, time, failure is None, _dimensions_of(test_id, suite), source, message=failure or "")
    if parts:
        result.parameters = parts.parameters
    return result


@lru_cache(maxsize=2**14)  # run after run has the same tests
def _dimensions_of(test_id: str, suite: str | None) -> Dimensions:
    """What a test's name says. Raises UnreadableFileError if it is empty or too long."""
    if not test_id.strip():
        raise UnreadableFileError("a test has no name; give it one")
    if len(test_id) > MAX_TEST_ID_LENGTH:
        raise UnreadableFileError(f"the name {test_id[:40]!r}... is over {MAX_TEST_ID_LENGTH} characters; shorten it")
    return Dimensions(test_id, suite=suite)


def measure(
    result: Result,
    metric: str,
    unit: str,
    better: Better,
    value: float | None = None,
    samples: Sequence[float | None] = (),
    stdev: float | None = None,
) -> None:
    """Add a measurement in its base unit. The samples give the mean and the deviation where the file has none."""
    base, times, over = conversion(unit)
    trials = None
    if samples:
        trials = [scaled for each in samples if each is not None and math.isfinite(scaled := each * times / over)]
        if len(trials) < len(samples):
            result.damage.append(bad_samples_note(metric, len(samples) - len(trials), len(samples)))
    # The finite samples must not stand in for a mean that the tool itself found to be NaN or infinite.
    if value is not None:
        value = value * times / over
    elif trials:
        value = sum(trials) / len(trials)
    if value is None or not math.isfinite(value):
        result.damage.append(f"{metric} has no finite value")
        return
    if stdev is not None:
        stdev = stdev * times / over
    elif trials and (count := len(trials)) > 1:
        stdev = math.dist(trials, [sum(trials) / count] * count) / math.sqrt(count - 1)
    if stdev is not None and not math.isfinite(stdev):
        stdev = None
    result.measurements.append(Measurement(metric, value, base, better, stdev, trials or None))


def measure_repeats(result: Result, metric: str, unit: str, better: Better, values: Sequence[float | None]) -> None:
    """Add a measurement whose values are repeats: one is the value itself, and several are its samples."""
    if len(values) == 1:
        measure(result, metric, unit, better, values[0])
    else:
        measure(result, metric, unit, better, None, values)


def subject_of(message: str) -> str | None:
    """The first line of a commit's message, without e-mail addresses."""
    line = message.lstrip().partition("\n")[0]
    return without_mail_addresses(clean(line))[:MAX_SUBJECT_LENGTH].strip() or None


def known_facts(**facts: object) -> dict[str, str]:
    """A result's `environment`: those of the facts that are not empty, as text."""
    return {name: str(fact) for name, fact in facts.items() if fact}
