"""Real programs under real profilers. `escape` does three times the work of `count` in each."""

import shlex
import subprocess
import sys
from random import Random

import polars as pl
import pytest

from benchlake.etl.formats.profiles import read_profile
from benchlake.etl.testbed.agent.processes import TestError
from benchlake.etl.testbed.agent.profilers import choose_profiler, record_profile
from benchlake.etl.testbed.agent.profilers.pprof_writer import as_pprof
from benchlake.etl.testbed.agent.profilers.recording import ENOUGH_SAMPLES
from benchlake.models.errors import UsageError
from benchlake.models.profiles.profile import Function, Profile
from tests.etl.testbed.agent.tiny_programs import needs, skip_without_perf, write_program

PYTHON = shlex.quote(sys.executable)
TIMEOUT = 120
slow = pytest.mark.slow


def record(command, folder, profiler="auto", seconds=0, **options):
    return read_profile(record_profile(command, folder, TIMEOUT, profiler, repeat_seconds=seconds, **options))


def by_stack(profile):
    functions = profile.functions.select("name", "file").rows()
    return {tuple(functions[row] for row in stack): weight for stack, weight in profile.stacks.rows()}


def cost(profile, name):
    return sum(weight for stack, weight in by_stack(profile).items() if stack[-1][0].endswith(name))


def assert_sees_escape(profile):
    assert cost(profile, "escape") > cost(profile, "count") > 0


def script(path, text):
    path.write_text(text)
    path.chmod(0o755)


def files_in(folder):
    return {path for path in folder.rglob("*") if "__pycache__" not in path.parts}


@needs("py-spy")
@pytest.mark.parametrize(
    "command",
    [
        pytest.param([sys.executable, "bench/bench.py"], marks=slow),
        "cd bench && env X=1 ./run",
        pytest.param("PYTHONPATH=bench python3 -m bench", marks=slow),
        pytest.param(f"{PYTHON} -I bench/bench.py; {PYTHON} -I bench/bench.py", marks=slow),
        pytest.param([sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "bench/bench.py"], marks=slow),
        pytest.param(f"sleep 0.3; exec {PYTHON} bench/bench.py", marks=slow),
    ],
)
def test_python_is_profiled_however_it_is_started(tmp_path, command):
    folder = write_program(tmp_path / "bench", "python", rounds=100)
    script(folder / "run", f"#!{sys.executable}\nimport bench\nbench.render()\n")
    before = files_in(tmp_path)
    profile = record(command, tmp_path)
    assert_sees_escape(profile)
    assert not [name for name in profile.functions["name"] if "py_spy" in name or "bench.py" in name]
    assert files_in(tmp_path) == before


@needs("py-spy")
def test_forked_and_started_pythons_are_profiled_and_keep_their_own_sitecustomize(tmp_path):
    write_program(tmp_path, "python")
    (tmp_path / "sitecustomize.py").write_text("IS_MINE = True")
    (tmp_path / "parent.py").write_text(
        "import os, subprocess, sys, bench, sitecustomize\n"
        "assert sitecustomize.IS_MINE\n"
        "if not os.fork():\n    bench.escape(3_000_000)\n    os._exit(0)\n"
        "os.wait()\n"
        "subprocess.run([sys.executable, '-c', 'import bench; bench.count(1_000_000)'], check=True)\n"
    )
    profile = record([sys.executable, "parent.py"], tmp_path, "py-spy", variables={"PYTHONPATH": str(tmp_path)})
    assert min(cost(profile, "escape"), cost(profile, "count")) > 0


@slow
@needs("go")
@pytest.mark.parametrize(
    "command",
    [
        ["go", "test", "-bench", ".", "-benchtime", "500ms", "./..."],
        "GOFLAGS=-count=1 go test -bench . -benchtime 500ms ./...",
        "./one.test -test.bench . && ./two.test -test.bench=Render",
    ],
)
def test_every_package_of_a_go_benchmark_is_profiled_and_nothing_is_left(tmp_path, command):
    write_program(tmp_path, "go", package="one")
    (write_program(tmp_path / "two", "go", package="two") / "go.mod").unlink()
    subprocess.run("go test -c -o one.test && go test -c -o two.test ./two", shell=True, cwd=tmp_path, check=True)
    before = files_in(tmp_path)
    assert choose_profiler(command, tmp_path, TIMEOUT) == "pprof"
    profile = record(command, tmp_path, "pprof")
    assert_sees_escape(profile)
    assert min(cost(profile, "bench.escape"), cost(profile, "two.escape")) > 0
    assert files_in(tmp_path) == before


@needs("node", "npm")
@pytest.mark.parametrize(
    "command",
    [
        ["node", "bench.js"],
        pytest.param("NODE_OPTIONS=--max-old-space-size=500 npm run --no-update-notifier bench", marks=slow),
        pytest.param(["node", "-e", "new (require('worker_threads').Worker)('./bench.js')"], marks=slow),
    ],
)
def test_node_is_profiled_without_its_package_manager(tmp_path, command):
    profile = record(command, write_program(tmp_path, "node"))
    assert_sees_escape(profile)
    assert not profile.functions["file"].str.contains("node_modules").any()


@slow
@needs("java", "javac", "jfr")
def test_each_jvm_is_profiled(tmp_path):
    subprocess.run(["javac", "Bench.java"], cwd=write_program(tmp_path, "java", rounds=300), check=True)
    profile = record("java Bench; true", tmp_path)
    assert_sees_escape(profile)
    assert (("Bench.main", "Bench.java"), ("Bench.escape", "Bench.java")) in by_stack(profile)


@pytest.fixture
def c_program(tmp_path):
    subprocess.run(["cc", "-O2", "-g", "-o", "bench", "bench.c"], cwd=write_program(tmp_path, "c"), check=True)
    return tmp_path


@needs("cc")
def test_perf_finds_the_callers_in_optimised_code(c_program):
    skip_without_perf()
    profile = record(["./bench"], c_program)
    assert_sees_escape(profile)
    assert ["main", "render", "escape"] in [[name for name, _ in stack[-3:]] for stack in by_stack(profile)]


@slow
@needs("cc", "valgrind")
def test_callgrind_stands_in_for_a_perf_that_may_not_record_and_counts_all_processes_once(c_program, monkeypatch):
    script(c_program / "perf", "#!/bin/sh\necho 'No permission to enable cpu-clock event.' >&2; exit 255")
    monkeypatch.setenv("PATH", str(c_program), prepend=":")
    profile = record("./bench && ./bench", c_program, seconds=TIMEOUT)
    assert profile.samples is None
    assert cost(profile, "escape") == pytest.approx(3 * cost(profile, "count"), rel=1e-3)
    assert profile.functions.filter(name="escape")["calls"].to_list() == [100]


@slow
@needs("cc", "npm")
@pytest.mark.parametrize(
    "command",
    ["npm run --no-update-notifier bench", f"{PYTHON} -c 'import os; os.system(\"./bench; ./bench; ./bench\")'"],
)
def test_a_program_that_only_starts_the_benchmark_does_not_choose_the_profiler(c_program, command):
    (c_program / "package.json").write_text('{"scripts": {"bench": "./bench"}}')
    assert choose_profiler(command, c_program, TIMEOUT) in ("perf", "callgrind")


def test_a_short_command_is_repeated_until_there_are_enough_samples(tmp_path):
    resets = []
    line = f"{{command}}; echo 'main;escape {ENOUGH_SAMPLES // 3 + 1}' > {{profile}}"
    profile = record("echo >> runs", tmp_path, line, TIMEOUT, reset=lambda: resets.append(1))
    assert profile.samples == cost(profile, "escape") == ENOUGH_SAMPLES + 3
    assert len((tmp_path / "runs").read_text()) == len(resets) == 3
    assert record("true", tmp_path, line, seconds=0).samples == ENOUGH_SAMPLES // 3 + 1


@pytest.mark.parametrize("quote", ["", "'", '"'])
def test_an_own_profiler_gets_words_and_its_file_as_they_are(tmp_path, monkeypatch, quote):
    (odd := tmp_path / "a $b's").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(odd))
    profile = record(["echo", "main;$(x) {profile} 7"], tmp_path, f"{{command}} > {quote}{{profile}}{quote}")
    assert list(by_stack(profile).values()) == [7]
    assert "{profile}" in profile.functions["name"][-1]


@pytest.mark.parametrize(
    ("command", "profiler", "message"),
    [
        ("echo broken >&2; exit 3", "auto", "exited with status 3: broken"),
        ("exit 3", "v8", "v8: `exit 3` exited with status 3"),
        ("true", "v8", "v8 took no samples, as it sees only Node.js"),
        ("true", ": {profile}", "no file was written"),
        ("true", ": > {profile}", "took no samples"),
        ("true", "echo hello > {profile}", "its profile cannot be read: not a profile"),
        pytest.param(f"{PYTHON} -c 'exit(4)'", "py-spy", "exited with status 4", marks=needs("py-spy")),
    ],
)
def test_a_failure_gives_its_cause(tmp_path, command, profiler, message):
    with pytest.raises(TestError, match=message):
        record(command, tmp_path, profiler)


@pytest.mark.parametrize("profiler", ["auto", "v8", pytest.param("py-spy", marks=needs("py-spy"))])
def test_a_command_that_hangs_is_ended(tmp_path, profiler):
    with pytest.raises(TestError, match="timed out"):
        record_profile(["sleep", "600"], tmp_path, 0.05, profiler)


def test_a_profiler_that_is_missing_or_unknown_says_what_to_do(tmp_path):
    with pytest.raises(TestError, match="perf is not installed; install linux-perf"):
        record("true", tmp_path, "perf", variables={"PATH": str(tmp_path)})
    with pytest.raises(UsageError, match="'gprof' is not known; use one of auto, py-spy"):
        record("touch ran", tmp_path, "gprof")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("seed", range(9))
def test_a_written_profile_reads_as_itself(seed):
    random = Random(seed)
    functions = [Function(f"größe{n}", random.choice([None, "a.py", "src/b.c"])) for n in range(random.randint(1, 300))]
    stacks = [(random.choices(functions, k=random.randint(1, 9)), random.randint(1, 10**6)) for _ in range(200)]
    unit, samples = [("samples", sum(weight for _, weight in stacks)), ("s", 777), ("instructions", None)][seed % 3]
    profile = Profile.from_stacks(stacks, unit, samples, "test")
    if samples is None:
        profile.functions.replace_column(2, pl.Series("calls", range(1, len(profile.functions) + 1), pl.Float64))
    read = read_profile(as_pprof(profile))
    assert (read.unit, read.samples) == (unit, samples)
    assert by_stack(read) == pytest.approx(by_stack(profile))
    assert set(read.functions.rows()) == set(profile.functions.rows())
