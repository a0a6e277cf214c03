"""Options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"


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
OutputFormat = Annotated[
    Format | None, Option("--format", case_sensitive=False, help="Default: by the ending of -o, or else table.")
]
OutputFile = Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="Write here, not to stdout.")]
Unconfirmed = Annotated[bool, Option("--unconfirmed", help="Also list newest runs that are not confirmed yet.")]
Port = Annotated[int, Option(min=1, max=65535, help="The port to listen on.")]
