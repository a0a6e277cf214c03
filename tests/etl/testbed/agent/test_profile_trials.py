"""A plan's profiles, from the extra trial to the lake."""

import json
import re

import pytest

from benchlake import Lake
from benchlake.etl.formats.profiles import read_profile_file
from benchlake.etl.storage.disk import DiskStorage
from benchlake.etl.testbed.agent.plan import load_plan
from benchlake.etl.testbed.agent.push import PushOptions, push
from benchlake.models.errors import UsageError
from tests.conftest import CHECKOUT
from tests.etl.testbed.agent.tiny_programs import needs, stored_profiles

FOLDED = b"main;escape 5000\n"
TRAFFIC = (
    'method = "mrr"\nmax_load = 1e6\ntelemetry_duration = 0.01\ngenerator = { type = "simulated", capacity = 1e5 }'
)


def run(benchlake, folder, plan):
    (folder / "plan.toml").write_text(f"calibrate = false\n{plan}")
    return benchlake("run", "plan.toml", "--job", "job", "--build", "1", cwd=folder)


def test_profiles_travel_from_a_plan_through_push_into_the_lake(benchlake, tmp_path):
    plan = f"""
profile = "{{command}}; echo 'main;{{size}}_'$PARAM_profile' 5000' > {{profile}}"
[[test]]
name = "timed"
matrix = {{ size = ["small", "large"], profile = "debug" }}
runs = 2
reset = "printf r >> {{size}}.log"
command = "printf c >> {{size}}.log"
teardown = "printf t >> {{size}}.log"
[[test]]
name = "without"
command = "true"
profile = false
[[test]]
name = "traffic"
profile = "echo 'main;forward 70' > {{profile}}"
{TRAFFIC}
[[test]]
name = "traffic without"
{TRAFFIC}
"""
    done = run(benchlake, tmp_path, plan)
    assert (done.returncode, "no profile" in done.stderr) == (0, False), done.stderr
    assert (tmp_path / "small.log").read_text() == "rc" * 4 + "t"  # a warm-up, two timed runs and the profiled one
    assert benchlake("push", "results", "raw", "--remove", cwd=tmp_path).returncode == 0
    assert not [path for path in (tmp_path / "results").rglob("*") if path.is_file()]
    assert benchlake("ingest", "raw", cwd=tmp_path).returncode == 0
    leaves = {test: set(each.functions["name"]) - {"main"} for (_, test), each in stored_profiles(tmp_path).items()}
    assert leaves == {
        "timed[profile=debug,size=small]": {"small_debug"},
        "timed[profile=debug,size=large]": {"large_debug"},
        "traffic": {"forward"},
    }
    assert Lake(tmp_path / "lake").failures().empty


@pytest.mark.slow
@needs("py-spy", "python3")
def test_the_manuals_plan_gives_a_profile(benchlake, tmp_path):
    section = (CHECKOUT / "docs/agent.md").read_text().partition("## Profiles")[2]
    assert run(benchlake, tmp_path, re.search(r"```toml\n(.*?)```", section, re.DOTALL)[1]).returncode == 0
    (path,) = tmp_path.glob("results/job/1/tests/*.pprof")
    assert "<genexpr>" in read_profile_file(path).functions["name"]


@pytest.mark.parametrize("test", ['command = "true"', TRAFFIC], ids=["timed", "traffic"])
@pytest.mark.parametrize(
    ("line", "cause"), [("echo denied >&2; false {profile}", "status 1: denied"), (": > {profile}", "no samples")]
)
def test_a_profiler_that_fails_costs_a_warning_and_not_the_result(benchlake, tmp_path, test, line, cause):
    done = run(benchlake, tmp_path, f'[[test]]\nname = "a"\nprofile = "{line}"\n{test}')
    assert done.returncode == 0
    assert re.search(f"a has no profile: .*{cause}", done.stderr)
    (path,) = tmp_path.glob("results/job/1/tests/a-*")
    assert "profile" not in path.read_text()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ('command = "true"\nprofile = "gprof"', "test 'a': the profiler 'gprof' is not known; use one of auto"),
        (f"{TRAFFIC}\nprofile = true", "a traffic test has no command to profile"),
    ],
)
def test_a_profiler_that_cannot_work_is_a_mistake_in_the_plan(tmp_path, keys, message):
    (tmp_path / "plan.toml").write_text(f'[[test]]\nname = "a"\n{keys}')
    with pytest.raises(UsageError, match=message):
        load_plan(tmp_path / "plan.toml")


def result_naming(path):
    return json.dumps({"benchlake": 1, "results": [{"test": "a", "value": 1, "unit": "s", "profile": path}]}).encode()


class RecordingStorage(DiskStorage):
    """Keeps the order of its writes."""

    written = ()

    def write(self, key, data, etag):
        self.written += (key,)
        return super().write(key, data, etag)


def test_a_shared_profile_is_pushed_once_and_before_its_results_also_into_another_build(tmp_path):
    local = DiskStorage(tmp_path / "results")
    local.write("job/1/tests/z/cpu.txt", FOLDED, None)
    local.write("job/1/tests/unnamed.pprof", FOLDED, None)
    for name in "ab":
        local.write(f"job/1/tests/{name}.info.json", result_naming("z/cpu.txt"), None)
    store = RecordingStorage(tmp_path / "store")
    push(local.root, store, PushOptions(build="2"))
    assert store.written[0] == "job/2/tests/z/cpu.txt"
    assert sorted(store.written[1:]) == ["job/2/tests/a.info.json", "job/2/tests/b.info.json"]
    assert push(local.root, store, PushOptions(build="2")).already_stored == 3


@pytest.mark.parametrize(
    "path", ["missing.pprof", "notes.txt", "../../cpu.pprof", "../../../../cpu.pprof", "link.pprof"]
)
def test_only_profiles_of_the_run_are_pushed_or_removed(tmp_path, caplog, path):
    local = DiskStorage(tmp_path / "results")
    local.write("job/1/tests/a.info.json", result_naming(path), None)
    local.write("job/1/tests/notes.txt", b"private", None)
    local.write("job/cpu.pprof", FOLDED, None)
    (tmp_path / "cpu.pprof").write_bytes(FOLDED)
    (local.root / "job/1/tests/link.pprof").symlink_to(tmp_path / "cpu.pprof")
    store = DiskStorage(tmp_path / "store")
    assert push(local.root, store, PushOptions(remove=True)).removed == 1
    assert [entry.key for entry in store.walk()] == ["job/1/tests/a.info.json"]
    assert "is not pushed" in caplog.text
