import pytest

from benchlake.models.errors import UsageError
from benchlake.models.settings import AlertRule
from benchlake.settings import load_settings


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "benchlake.toml"


def test_an_option_beats_a_variable_which_beats_the_file(file, monkeypatch):
    file.write_bytes(b'\xef\xbb\xbflake = "mine"\r\nworkers = 1\r\n')
    assert load_settings().workers == 1
    monkeypatch.setenv("BENCHLAKE_WORKERS", "2")
    assert (load_settings(lake=None).lake, load_settings().workers, load_settings(workers=3).workers) == ("mine", 2, 3)


@pytest.mark.parametrize(
    "text", ["lake =", "laek = 'x'", "workers = -1", pytest.param("lake = " + "[" * 5000, id="deep")]
)
def test_a_wrong_file_is_named(file, text):
    file.write_text(text)
    with pytest.raises(UsageError, match=r"^benchlake\.toml: "):
        load_settings()


def test_a_named_file_must_exist(file, monkeypatch):
    monkeypatch.setenv("BENCHLAKE_CONFIG", "other.toml")
    with pytest.raises(UsageError, match=r"^other\.toml: No such file or directory; "):
        load_settings()


def test_the_files_rules_survive_an_override(file):
    file.write_text('trunk = {a = "main"}\n[[alerts]]\nmatch = {area = "ip4"}\nwatch = false\n')
    settings = load_settings(lake="mine")
    assert (settings.trunk, settings.alerts) == ({"a": "main"}, (AlertRule({"area": "ip4"}, watch=False),))


def test_a_wrong_variable_is_named(file, monkeypatch):
    monkeypatch.setenv("BENCHLAKE_WORKERS", "many")
    with pytest.raises(UsageError, match="BENCHLAKE_WORKERS"):
        load_settings()
