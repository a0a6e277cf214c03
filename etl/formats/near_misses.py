"""Output of a known tool that has no results in it. Its refusal says what to run instead."""

import re

from benchlake.etl.formats.tools.logs import log_has
from benchlake.models.errors import UnknownFormatError

# Each sign begins a line, so a damaged result file that quotes one in a message is still rejected as damaged.
_CURES = (
    (
        "Metric",
        re.compile(r'^\{"type":"Metric","data":\{', re.MULTILINE),
        "k6's stream of samples, not its summary; run k6 with --summary-export",
    ),
    (
        "measured",
        re.compile(r"^test result: \w++\. [0-9]++ passed; [0-9]++ failed; [0-9]++ ignored; 0 measured", re.MULTILINE),
        "cargo measured no benchmark; run `cargo bench`, and check its filter and features",
    ),
)


def refuse_near_miss(content: bytes) -> None:
    """Raise UnknownFormatError with the cure, if this text that no reader recognises is such output."""
    for word, sign, cure in _CURES:
        if log_has(content, (word,), sign):
            raise UnknownFormatError(cure)
