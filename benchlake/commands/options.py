"""Options and exit statuses that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

# The status with which a shell reports Ctrl-C: 128 + SIGINT.
INTERRUPTED = 130


class TableFormat(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"


FORMAT_HELP = "Default: by the ending of -o, or else table."

LakeUrl = Annotated[
    str | None,
    Option("--lake", metavar="URL", help="A folder or s3://BUCKET/PREFIX. Default: BENCHLAKE_LAKE, or ./lake."),
]
Where = Annotated[
    list[str] | None,
    Option("--where", "-w", metavar="K=V", help="A filter such as testbed=3n-icx. Repeatable; a,b means either."),
]
Since = Annotated[str | None, Option(metavar="TIME", help="From this date, time or age (7d) on, in UTC.")]
Until = Annotated[str | None, Option(metavar="TIME", help="Up to and including this date or time.")]
OutputFormat = Annotated[TableFormat | None, Option("--format", case_sensitive=False, help=FORMAT_HELP)]
OutputFile = Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="Write here, not to stdout.")]
Author = Annotated[str | None, Option(metavar="NAME", help="Who is recorded. Default: your login name.")]
Port = Annotated[int, Option(min=1, max=65535, help="The port to listen on.")]


def author_name(given: str | None) -> str:
    """The value of `--author` once it is checked, or else the user's login name."""
    from benchlake.etl.triage import records

    return records.author_name(given)
