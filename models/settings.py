"""What a lab can set in `benchlake.toml`."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from benchlake.models.aliases import check_aliases
from benchlake.models.trunks import TrunkSetting

Method = Literal["robust", "mdl"]
RuleKey = Literal[
    "stream", "testbed", "dut", "area", "nic", "driver", "frame_size", "cores", "test", "test_id", "test_type", "metric"
]
Percent = Annotated[float, Meta(ge=0)]
NameList = tuple[str, ...] | str
"""A list of names, or one text with commas, as an environment variable gives it."""


class AlertRule(Struct, frozen=True, forbid_unknown_fields=True):
    """One `[[alerts]]` table: it watches or mutes the series that it matches, or sets their least change."""

    match: dict[RuleKey, str]
    """Shell patterns, in any case. All must match."""
    watch: bool | None = None
    least_percent: Percent | None = None


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    """All settings. The manual's reference is generated from the descriptions here."""

    lake: Annotated[str, Meta(description="The lake: a folder or `s3://BUCKET/PREFIX`.")] = "lake"
    method: Annotated[Method, Meta(description="How changes are found.")] = "robust"
    least_alert_percent: Annotated[Percent, Meta(description="The least change that can raise an alert.")] = 0.5
    alerts: Annotated[
        tuple[AlertRule, ...], Meta(description="Rules that watch or mute series, or set their least change.")
    ] = ()
    aliases: Annotated[
        dict[str, str], Meta(description="Renamed tests, as old id = new id. Their histories are joined.")
    ] = {}
    trunk: Annotated[
        TrunkSetting, Meta(description="The branch that makes the trend, or a [table by job](histories.md#the-trunk).")
    ] = ""
    frequencies: Annotated[
        dict[str, Annotated[float, Meta(gt=0, le=100)]],
        Meta(description="Each testbed's processor frequency in GHz, for normalising. It adds to CSIT's table."),
    ] = {}
    workers: Annotated[int, Meta(ge=0, description="Processes that ingest uses; 0 means one for each core.")] = 0
    notify: Annotated[
        tuple[str, ...] | str, Meta(description="The URLs that `notify` sends to; in a variable, with spaces between.")
    ] = ()
    dashboard_url: Annotated[
        str, Meta(pattern=r"^(https?://[^\s?#]+)?$", description="The dashboard's address, for links in digests.")
    ] = ""
    write_token: Annotated[str, Meta(description="A secret that lets people make changes in the dashboard.")] = ""
    user_header: Annotated[str, Meta(description="The header in which a trusted proxy names the user.")] = ""
    trusted_proxies: Annotated[
        NameList, Meta(description="The addresses or networks that may send `user_header`.")
    ] = ()
    allowed_hosts: Annotated[NameList, Meta(description="The host names under which the dashboard is reached.")] = ()
    read_only: Annotated[bool, Meta(description="Refuse every change through the dashboard.")] = False

    def __post_init__(self) -> None:
        check_aliases(self.aliases)
