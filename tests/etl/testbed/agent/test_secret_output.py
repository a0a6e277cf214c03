"""What the commands of a plan print of the secrets in their environment."""

import json

import pytest

from benchlake.etl.testbed.agent.plan import load_plan
from benchlake.etl.testbed.agent.processes import CommandError, ProcessScope
from benchlake.etl.testbed.agent.runner import new_run
from benchlake.models.errors import UsageError

SECRET = "Zq8xV3kPw7Lm5Rt2Yh6Bn"
PLAN = """
calibrate = false
calibration_tools = ["echo $API_TOKEN; exit 1"]
teardown = "echo teardown $API_TOKEN >&2; exit 1"

[[test]]
name = "fails"
command = "echo denied $API_TOKEN pin $DOOR_PASS >&2; exit 1"

[[test]]
name = "fetch https://bot:written-in-the-plan@example.org/app"
runs = 1
command = "true"
telemetry = [{ command = "sh probe.sh" }, { command = "echo $API_TOKEN >&2; exit 1" }]

[[test]]
name = "generator"
method = "mrr"
max_load = 1000
generator = { type = "command", command = "printf '%s%0190d' $API_TOKEN 0 | tr 0 x" }
"""


def test_no_result_file_or_log_has_them(benchlake, tmp_path):
    (tmp_path / "plan.toml").write_text(PLAN)
    (tmp_path / "probe.sh").write_text('echo "up{token=\\"$API_TOKEN\\"} 4711"')
    done = benchlake("run", "plan.toml", cwd=tmp_path, env={"API_TOKEN": SECRET, "DOOR_PASS": "4711"})
    assert done.returncode == 3, done.stderr
    files = {path: path.read_text() for path in (tmp_path / "results").rglob("*.json")}
    written = f"{files} {done.stderr}"
    assert "denied *** pin ***" in written
    assert "teardown ***" in written
    lines = [
        line
        for text in files.values()
        for each in json.loads(text).get("results", [])
        for line in each.get("telemetry", [])
    ]
    assert any('token="***"} 4711.0' in line for line in lines)
    assert [part for part in (SECRET[:6], SECRET[-6:], "written-in") if part in written] == []


@pytest.mark.parametrize("padding", [985, 990, 995])
def test_a_secret_is_not_cut_in_half(monkeypatch, padding):
    monkeypatch.setenv("API_TOKEN", SECRET)
    with ProcessScope() as scope, pytest.raises(CommandError) as caught:
        scope.run(f"printf '%s%0{padding}d' $API_TOKEN 0 >&2; exit 1", 30)
    assert str(caught.value).endswith(f"status 1: ***{'0' * padding}")


def test_two_runs_that_start_together_cannot_share_a_folder(tmp_path):
    (tmp_path / "plan.toml").write_text(PLAN)
    plan = load_plan(tmp_path / "plan.toml")
    new_run(plan, tmp_path / "results", build="1")
    with pytest.raises(UsageError, match="another --build"):
        new_run(plan, tmp_path / "results", build="1")


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ('printf "bot:$API_TOKEN" | base64 >&2; exit 1', "***"),
        ('printf "%050d:$API_TOKEN" 0 | base64 >&2; exit 1', "***"),
        ("""bash -xc 'false "$API_TOKEN"'""", "+ false '***'"),
    ],
)
def test_encoded_and_traced_secrets(monkeypatch, command, said):
    monkeypatch.setenv("API_TOKEN", f"{SECRET}'x")
    with ProcessScope() as scope, pytest.raises(CommandError) as caught:
        scope.run(command, 30)
    assert str(caught.value).endswith(f"status 1: {said}")


def test_a_plan_whose_tests_differ_only_in_a_password_is_refused(tmp_path):
    tests = (f'[[test]]\nname = "get https://u:{password}@h"\ncommand = "true"\n' for password in ("one", "two"))
    (tmp_path / "plan.toml").write_text("".join(tests))
    with pytest.raises(UsageError, match="different names"):
        load_plan(tmp_path / "plan.toml")
