"""The output of the jitter tool (FD.io's pma_tools) and of Intel's Memory Latency Checker, as measurements."""

import re
import statistics
from collections.abc import Iterator

from benchlake.etl.testbed.agent.calibration import median_of
from benchlake.models.errors import UnreadableFileError
from benchlake.models.records import Measurement

_NUMBER = r"\d+(?:\.\d+)?"
# No figure is this long. One that is would overflow, so its line is passed over.
_OVERLONG = re.compile(r"\d{30}")
# Nine columns, of which the third is `Inst_jitter`.
_JITTER_ROW = re.compile(r"^ *\d+ +\d+ +(\d+)(?: +\d+){6} *$", re.MULTILINE)
_MATRIX_ROW = re.compile(rf"^ *(\d+)((?: +(?:{_NUMBER}|-))+) *$", re.MULTILINE)
_MATRIX = re.compile(r"Numa node((?: +\d+)+) *\n((?:[ \d.-]+\n)+)", re.IGNORECASE)
_TRAFFIC_MIX = re.compile(rf"^(ALL Reads|\d:\d Reads-Writes|Stream-triad) *(?:like)? *: *({_NUMBER})", re.MULTILINE)
_LOADED_ROW = re.compile(rf"^ *(\d{{5}}) +({_NUMBER}) +{_NUMBER} *$", re.MULTILINE)  # delay, latency, bandwidth
_IDLE = re.compile(rf"Each iteration took {_NUMBER} [a-z ]+\( *({_NUMBER}) *ns\)")
_LOCAL_CACHE = re.compile(rf"Local Socket L2->L2 (HITM?) +latency +({_NUMBER})")
_REMOTE_CACHE = re.compile(r"homed in (writer|reader) socket\)")


def read_tool_output(text: str) -> list[Measurement]:
    """The measurements in the output of one call, or of many in a row. Of a repeated metric, the last value counts.

    Raises UnreadableFileError if there are none.
    """
    text = "".join(f"{line}\n" for line in text.replace("\t", " ").splitlines() if not _OVERLONG.search(line))
    found = [
        *_jitter(text),
        *(Measurement("mlc_idle_latency", float(ns) / 1e9, "s", "lower") for ns in _IDLE.findall(text)),
    ]
    for section in re.split(r"^Measuring ", text, flags=re.MULTILINE)[1:]:
        found += _mlc_section(section.partition("\n")[0].lower(), section)
    if not found:
        raise UnreadableFileError("holds no figures of the jitter tool or of Intel MLC; give the tool's whole output")
    return list({measurement.metric: measurement for measurement in found}.values())


def _jitter(text: str) -> Iterator[Measurement]:
    """The median and the maximum of `Inst_jitter`, for each table that the jitter tool printed."""
    for table in text.split("Linux Jitter testing program"):
        if "Inst_jitter" in table and (rows := _JITTER_ROW.findall(table.partition("Memory Latency Checker")[0])):
            jitter = [float(cycles) for cycles in rows]
            yield median_of("jitter", jitter, "cycles", "lower")
            yield Measurement("jitter_max", max(jitter), "cycles", "lower")


def _mlc_section(title: str, text: str) -> Iterator[Measurement]:
    """The measurements in one section of MLC's output. `title` is what follows "Measuring", in lower case."""
    if "idle latencies" in title:
        yield from (_latency(f"latency_{side}", value) for side, value in _matrix_means(text))
    elif "bandwidths between nodes" in title:
        yield from (_bandwidth(f"bandwidth_{side}", value) for side, value in _matrix_means(text))
    elif "memory bandwidths" in title:
        kind = "max" if "maximum" in title else "peak"
        for mix, value in _TRAFFIC_MIX.findall(text):
            name = re.sub(r"\W", "_", mix.lower().removesuffix(" reads-writes"))
            yield _bandwidth(f"{kind}_bandwidth_{name}", float(value))
    elif "loaded latencies" in title:
        if first_row := _LOADED_ROW.search(text):
            delay, latency = first_row.groups()
            yield _latency(f"loaded_latency_delay_{int(delay)}", float(latency))
    elif "cache-to-cache" in title:
        yield from (_latency(f"l2_{kind.lower()}_local", float(value)) for kind, value in _LOCAL_CACHE.findall(text))
        _, *parts = _REMOTE_CACHE.split(text)
        for home, table in zip(parts[::2], parts[1::2], strict=True):
            yield from (_latency(f"l2_hitm_{side}_{home}_homed", value) for side, value in _matrix_means(table))


def _matrix_means(text: str) -> list[tuple[str, float]]:
    """The means of the first NUMA matrix in `text`: "local" within nodes, and "remote" between them."""
    if not (matrix := _MATRIX.search(text)):
        return []
    cells: dict[str, list[float]] = {}
    for node, row in _MATRIX_ROW.findall(matrix[2]):
        for column, cell in zip(matrix[1].split(), row.split(), strict=False):
            if cell != "-":
                cells.setdefault("local" if column == node else "remote", []).append(float(cell))
    return [(side, statistics.fmean(values)) for side, values in cells.items()]


def _latency(name: str, nanoseconds: float) -> Measurement:
    return Measurement(f"mlc_{name}", nanoseconds / 1e9, "s", "lower")


def _bandwidth(name: str, megabytes_a_second: float) -> Measurement:
    return Measurement(f"mlc_{name}", megabytes_a_second * 1e6, "B/s", "higher")
