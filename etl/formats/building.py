"""Results and measurements of benchmarks that have only a name, parameters and numbers."""

import math
from collections.abc import Mapping, Sequence
from datetime import datetime

from benchlake.etl.formats.name_parts import NameParts
from benchlake.models.errors import UnreadableFileError
from benchlake.models.records import Better, Dimensions, Measurement, Result
from benchlake.models.units import conversion

MAX_TEST_ID_LENGTH = 1024


def with_parameters(name: str, parameters: Mapping[str, object]) -> str:
    """`parse[size=8,threads=2]`, whatever the order in which they were written."""
    if not parameters:
        return name
    return f"{name}[{','.join([f'{key}={parameters[key]}' for key in sorted(parameters)])}]"


def new_result(
    test_id: str, time: datetime, source: str, failure: str | None = None, parts: NameParts | None = None
) -> Result:
    """A result without measurements. It has passed unless there is a `failure`, which becomes its message."""
    if not test_id.strip():
        raise UnreadableFileError("a test has no name; give it one")
    if len(test_id) > MAX_TEST_ID_LENGTH:
        raise UnreadableFileError(f"the name {test_id[:40]!r}... is over {MAX_TEST_ID_LENGTH} characters; shorten it")
    if parts is None:
        return Result(test_id, time, failure is None, Dimensions(test_id), source, message=failure or "")
    dimensions = Dimensions(test_id, suite=parts.suite)
    return Result(
        test_id, time, failure is None, dimensions, source, message=failure or "", parameters=parts.parameters
    )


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
            result.damage.append(f"{metric}: {len(samples) - len(trials)} of {len(samples)} samples are not numbers")
    # The finite samples must not stand in for a mean that the tool itself found to be NaN or infinite.
    value = value * times / over if value is not None else sum(trials) / len(trials) if trials else math.nan
    if not math.isfinite(value):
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
    """A lone value has no samples."""
    if len(values) == 1:
        measure(result, metric, unit, better, values[0])
    else:
        measure(result, metric, unit, better, None, values)


def known(**facts: object) -> dict[str, str]:
    """An environment of the facts that a file has."""
    return {name: str(fact) for name, fact in facts.items() if fact}
