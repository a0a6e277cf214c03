"""What a lab can set in `benchlake.toml`."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

Method = Literal["mdl"]


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    lake: Annotated[str, Meta(description="The lake: a folder or `s3://BUCKET/PREFIX`.")] = "lake"
    method: Annotated[Method, Meta(description="How changes are found.")] = "mdl"
    workers: Annotated[int, Meta(ge=0, description="Processes that ingest uses; 0 means one for each core.")] = 0
