"""The file that carries a run's environment and calibration, in the plain format."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path

from benchlake.etl.ingest.discovery.unfinished import FIRST_KEY
from benchlake.etl.testbed.agent.environment import describe_machine
from benchlake.etl.testbed.agent.results import write_document
from benchlake.models.records import Measurement


def write_environment(run_folder: Path, shared: Mapping[str, object], measurements: Sequence[Measurement]) -> Path:
    """Write the run's environment file, and return its path.

    `shared` has the plain format's keys for the run, such as `job`, `testbed` and those of `git_facts`.
    `measurements` come from `calibrate` and `read_tool_output`.
    """
    document = {
        "benchlake": 1,
        "time": datetime.now(UTC).isoformat(),
        **{name: value for name, value in shared.items() if value is not None},
        "tags": ["CALIBRATION"],
        "environment": describe_machine(),
        "results": [_result(measurement) for measurement in measurements] or [{"test": "calibration", "passed": True}],
    }
    write_document(run_folder, FIRST_KEY, document)
    return run_folder / FIRST_KEY


def _result(measurement: Measurement) -> dict[str, object]:
    metric, value, unit, better, _, trials = measurement
    result = {"test": "calibration", "metric": metric, "value": value, "unit": unit, "better": better}
    return result | ({"samples": trials} if trials else {})
