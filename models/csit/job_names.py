"""Names that are defined in `csit.jobs` and `history.streams`."""

from benchlake.models.csit.jobs import JobName, logs_url, parse_job, run_url
from benchlake.models.history.streams import (
    MAIN_BRANCHES,
    RELEASE_MARK,
    Stream,
    branch_build,
    branch_stream,
    build_number,
    side_branch,
    stream_of,
)

__all__ = [
    "MAIN_BRANCHES",
    "RELEASE_MARK",
    "JobName",
    "Stream",
    "branch_build",
    "branch_stream",
    "build_number",
    "logs_url",
    "parse_job",
    "run_url",
    "side_branch",
    "stream_of",
]
