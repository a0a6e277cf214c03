"""The keys of an `[[alerts]]` rule, from the settings' file to the series that it mutes."""

import pytest

from benchlake.etl.analysis.loading import load_snapshot
from benchlake.etl.lake.lake import LakeStore
from benchlake.lake import Lake
from benchlake.models.alerts.watching import watch_columns
from benchlake.models.errors import UsageError
from benchlake.settings import load_settings
from tests.plain_files import entry

PARAMETERS = {
    "io.py::a": {"size": "8", "codec": "lz4", "warm": "true"},
    "io.py::b": {"Size": "8.0", "codec": "zstd"},
    "net.py::c": {"size": "80", "codec": "zstd"},
    "net.py::d": {},
}


@pytest.fixture(scope="module")
def series(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rules") / "lake"
    Lake(folder).add([entry(test=name, params=own) for name, own in PARAMETERS.items()], job="ci", build="1")
    return load_snapshot(LakeStore(str(folder))).series


@pytest.fixture
def muting(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def load(match):
        (tmp_path / "benchlake.toml").write_text(f"[[alerts]]\nmatch = {{ {match} }}\nwatch = false\n")
        return load_settings()

    return load


@pytest.mark.parametrize(
    ("match", "muted"),
    [
        ('"param.size" = "8"', "ab"),
        ("param.size = 8", "ab"),
        ('param.SIZE = "8*", param.codec = "Z*"', "bc"),
        ("param.warm = true", "a"),
        ('param.size = "*"', "abc"),
        ('param.absent = "*"', ""),
        ('suite = "NET.*"', "cd"),
        ('suite = "io.py", param.codec = "zstd", metric = "time"', "b"),
        ('driver = "*"', ""),
    ],
)
def test_a_rule_matches_suites_and_parameters(series, muting, match, muted):
    is_watched = watch_columns(series, muting(match))["watched"]
    names = [test_id.partition("::")[2][0] for test_id in series.filter(~is_watched)["test_id"]]
    assert sorted(names) == list(muted)


@pytest.mark.parametrize(
    ("match", "cause"),
    [
        ("params.size = 8", "unknown key 'params.size' .*param.NAME"),
        ('"param." = "8"', "unknown key 'param.'"),
        ('job = "ci"', "unknown key 'job' .*the keys are stream, area"),
        ("cores = 1", "the pattern for cores .* in quotes"),
        ("param.python = 3.10", "got `float`"),
    ],
)
def test_a_wrong_rule_is_refused(muting, match, cause):
    with pytest.raises(UsageError, match=rf"^benchlake\.toml: .*{cause}.*alerts\[0\]"):
        muting(match)
