"""What a lab can set in `benchlake.toml`."""

from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct

from benchlake.models import parameters
from benchlake.models.dimensions import BY_KEY, is_parameter_key
from benchlake.models.history.aliases import check_aliases
from benchlake.models.history.trunks import TrunkSetting

Method = Literal["robust", "mdl"]
Percent = Annotated[float, Meta(ge=0)]
NameList = tuple[str, ...] | str
"""A list of names, or one text with commas, as an environment variable gives it."""
RulePattern = str | int | bool
"""A shell pattern, or a parameter's value without quotes. A float needs quotes, because TOML reads 3.10 as 3.1."""

RULE_KEYS = ("stream", *BY_KEY, "test", "test_id", "metric")
"""What a rule can match, beside `param.NAME`."""


class AlertRule(Struct, frozen=True, forbid_unknown_fields=True):
    """One `[[alerts]]` table: it watches or mutes the series that it matches, or sets their least change."""

    match: dict[str, RulePattern | dict[str, RulePattern]]
    """As the file has it, where TOML reads `param.size = 8` as a table named `param`. Code reads `patterns`."""
    watch: bool | None = None
    least_percent: Percent | None = None

    def __post_init__(self) -> None:
        for key, pattern in self._flat_match():
            _check_pattern(key, pattern)

    @property
    def patterns(self) -> list[tuple[str, str]]:
        """Each key with its shell pattern. A series must match all of them, in any letter case."""
        return [(key, str(pattern)) for key, pattern in self._flat_match()]

    def _flat_match(self) -> list[tuple[str, RulePattern]]:
        pairs: list[tuple[str, RulePattern]] = []
        for key, value in self.match.items():
            if isinstance(value, dict):
                pairs += [(f"{key}.{name}", pattern) for name, pattern in value.items()]
            else:
                pairs.append((key, value))
        return pairs


def _check_pattern(key: str, pattern: RulePattern) -> None:
    """Raise a ValueError for an unknown key, or for a value without quotes that is not a parameter's."""
    if is_parameter_key(key) and key.lower() != parameters.PREFIX:
        return
    if key not in RULE_KEYS:
        keys = ", ".join([*RULE_KEYS, f"{parameters.PREFIX}NAME"])
        raise ValueError(f"unknown key {key!r} in `match` (the keys are {keys})")
    if not isinstance(pattern, str):
        raise ValueError(f"the pattern for {key} in `match` must be a text in quotes")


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
    git: Annotated[
        str, Meta(description="A git repository, from which ingest stores the [commits](commits.md) of the results.")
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

    @property
    def git_folder(self) -> Path:
        """The folder of `git`, which is the current one if that is not set."""
        return Path(self.git).expanduser()

    def __post_init__(self) -> None:
        check_aliases(self.aliases)
