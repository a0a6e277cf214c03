"""Go benchmarks that die, print or are cut off, mostly from the real `go test`."""

import json
import os
import random
import shutil
import subprocess

import pytest

from benchlake.etl.formats import read_records
from tests.etl.formats.tool_files import ORIGIN, read_all, values

PROGRAM = """package shop
import ("fmt"; "log"; "os"; "syscall"; "testing"; "time")
var sum int
func work(b *testing.B, name string) {
    if place := os.Getenv("PLACE"); place == name || (place == name + " late" && b.N > 1) {
        switch os.Getenv("DEED") {
        case "panic": panic("no stock")
        case "exit": os.Exit(3)
        case "quit": syscall.Exit(0)
        case "kill": syscall.Kill(os.Getpid(), syscall.SIGKILL); time.Sleep(time.Minute)
        case "log": log.Fatal("no database")
        case "fatal": b.Fatal("wrong answer")
        case "skip": b.Skip("too many")
        case "print": fmt.Print(os.Getenv("TEXT"))
        }
    }
    for i := 0; i < b.N; i++ { sum += i }
    b.ReportMetric(1000, "ns/op")
}
func BenchmarkFirst(b *testing.B) { work(b, "first") }
func BenchmarkCart(b *testing.B) { work(b, "cart") }
func BenchmarkSub(b *testing.B) { b.Run("size-2", func(b *testing.B) { work(b, "sub") }) }
"""
PACKAGE = "example.test/shop"
FIRST, CART, SUB = NAMES = [f"{PACKAGE}.Benchmark{name}-2" for name in ("First", "Cart", "Sub/size-2")]
HEADER = "goos: linux\ngoarch: amd64\npkg: m\n"
GOOD = "BenchmarkA-2 \t 100\t 10 ns/op\n"


@pytest.fixture(scope="module")
def go_test(tmp_path_factory):
    """Runs the benchmarks above, and returns their results."""
    if not shutil.which("go"):
        pytest.skip("needs go")
    folder = tmp_path_factory.mktemp("go")
    (folder / "go.mod").write_text(f"module {PACKAGE}\n")
    (folder / "shop_test.go").write_text(PROGRAM)

    def run(deed, place, *options, text=""):
        command = ["go", "test", "-vet=off", "-bench=.", "-benchtime=5x", "-benchmem", "-count=2", "-cpu=2", *options]
        environment = os.environ | {"DEED": deed, "PLACE": place, "TEXT": text, "GOTOOLCHAIN": "local"}
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)
        return read_all(done.stdout)

    return run


def failures(results):
    return {name: each.message for name, each in results.items() if not each.passed}


@pytest.mark.parametrize(
    ("deed", "place", "options", "name", "cause"),
    [
        ("panic", "cart late", [], CART, "no stock"),
        ("panic", "cart", [], CART, "no stock"),
        ("exit", "cart late", [], CART, "exit status 3"),
        ("kill", "cart late", [], CART, "signal: killed"),
        ("log", "sub late", [], SUB, "no database"),
        ("fatal", "first", [], FIRST, "wrong answer"),
        ("fatal", "sub", [], SUB, "wrong answer"),
        ("exit", "sub", ["-v"], SUB, "exit status 3"),
        ("kill", "cart", ["-json"], CART, "signal: killed"),
        ("quit", "cart late", ["-json"], CART, "status 0"),
        ("quit", "sub", ["-v"], SUB, "status 0"),
        ("exit", "cart", [], PACKAGE, "exit status 3"),  # Go has not yet printed a name
        ("exit", "first", [], PACKAGE, "exit status 3"),
    ],
)
def test_a_benchmark_that_dies_fails(go_test, deed, place, options, name, cause):
    results = go_test(deed, place, *options)
    assert cause in failures(results)[name]
    # While a panic unwinds, Go may start the next benchmark.
    assert deed == "panic" or list(failures(results)) == [name]
    assert place == "first" or results[FIRST].passed


@pytest.mark.parametrize(
    ("text", "place", "options"),
    [
        (".", "first", []),
        ("7 8", "cart", []),
        ("12 34 things\nexit status 1\npanic: recovered\nFAIL\n", "cart", []),
        ("BenchmarkSub/size-2 begins\n", "sub", ["-v"]),
        ("half a line", "sub", ["-json"]),
        *(
            ("branch: taken\npkg: foo\ncommit: ok\ncpu: 85%\n", place, options)
            for place in ("first", "cart")
            for options in ([], ["-json"])
        ),
    ],
)
@pytest.mark.slow
def test_what_a_benchmark_prints_changes_nothing(go_test, text, place, options):
    results = go_test("print", place, *options, text=text)
    assert list(results) == NAMES
    for result in results.values():
        assert [each.metric for each in result.measurements] == ["time", "bytes_per_op", "allocs_per_op"]
        assert (result.measurements[0].trials, result.damage) == ([1e-6, 1e-6], [])
        assert (result.branch, result.commit) == (None, None)
        assert result.environment.get("cpu") != "85%"


@pytest.mark.parametrize("as_json", [False, True])
@pytest.mark.parametrize(
    "run",
    [
        f"{HEADER}{GOOD}PASS\nok  \tm\t1s\n",
        f"commit: 1\n{HEADER}BenchmarkA-2 \tcommit: 2\n 100\t 10 ns/op\ncommit: ok\nPASS\n",
        HEADER + GOOD,
        GOOD,
    ],
)
def test_configuration_before_and_between_runs_counts(run, as_json):
    if as_json:
        run = json.dumps({"Action": "output", "Package": "m", "Output": run}) + "\n"
    results = read_records(f"commit: 4f2a91c\nbranch: x\n{run}commit: 77b0e3d\n{run}".encode(), ORIGIN)
    assert [(each.commit, each.branch) for each in results] == [("4f2a91c", "x"), ("77b0e3d", "x")]


def test_a_late_skip_measured_nothing(go_test):
    result = go_test("skip", "cart late")[CART]
    assert (result.passed, result.measurements) == (True, [])
    assert "bytes_per_op has no finite value" in result.damage


@pytest.mark.parametrize(
    ("ending", "expected"),
    [
        ("BenchmarkB-2 \t", {"m.BenchmarkB-2": "The output ends before its result"}),
        ("BenchmarkB-2 \t 100\t 12 ns/o", {"m.BenchmarkB-2": "The output ends before its result"}),
        ("BenchmarkB-2 \t 0\t NaN ns/op\n", {"m.BenchmarkB-2": "The output ends before its result"}),
        ("BenchmarkB-2    signal: killed\n", {"m.BenchmarkB-2": "signal: killed"}),
        ("PASS\nleak found\nexit status 1\nFAIL\tm\t1s\nFAIL\n", {"m": "leak found (exit status 1)"}),
        ("PASS\nok  \tm\t1s\nFAIL\tn [build failed]\nFAIL\n", {"n": "build failed"}),
        ("PASS\nok  \tm\t1s\n--- FAIL: TestX (0.00s)\nFAIL\nFAIL\tn\t1s\n", {"n": "--- FAIL: TestX (0.00s)"}),
        ("PASS\nok  \tm\t1s\n--- FAIL: BenchmarkA\npkg: n\nFAIL\nFAIL\tn\t1s\n", {"n.BenchmarkA-2": "Failed"}),
        ("--- BENCH: BenchmarkA-2\n    a_test.go:5: exit status 1\nPASS\n", {}),
        ("", {}),
    ],
)
def test_how_the_output_ends(ending, expected):
    results = read_all(HEADER + GOOD + ending)
    assert failures(results) == expected
    assert values(results["m.BenchmarkA-2"]) == {"time": 1e-8}


def test_figures_that_cannot_be_read_are_noted():
    results = read_all(f"{HEADER}BenchmarkA-2 \t 100\t 1,5 ns/op\n{GOOD}BenchmarkB-2 \t 100\t x ns/op\nPASS\n")
    assert results["m.BenchmarkA-2"].damage == ["1 of 2 runs have no figures that can be read"]
    assert "time has no finite value" in results["m.BenchmarkB-2"].damage


def test_results_with_spaces_for_tabs_or_without_a_name_are_not_passed_over():
    result = read_all(f"{HEADER}..BenchmarkA-2   100   10 ns/op\n   100   30 ns/op\nPASS\n")["m.BenchmarkA-2"]
    assert (values(result), result.damage) == ({"time": 1e-8}, ["1 of 2 runs have no figures that can be read"])


def test_a_unit_line_counts_wherever_it_stands():
    text = "BenchmarkA 9 3 score 4 hits/op\nUnit score assume=exact better=higher\nUnit hits/op better=lower\n"
    assert [each.better for each in read_all(text)["BenchmarkA"].measurements] == ["higher", "lower"]


def test_a_log_with_a_time_before_each_line_keeps_its_packages():
    lines = (HEADER + GOOD + HEADER.replace("pkg: m", "pkg: n") + GOOD).splitlines(keepends=True)
    assert list(read_all("".join(f"12:00:01 {line}" for line in lines))) == ["m.BenchmarkA-2", "n.BenchmarkA-2"]


@pytest.mark.parametrize("seed", range(20))
def test_events_read_as_their_text_however_they_are_cut_and_mixed(seed):
    rng = random.Random(seed)
    texts = {
        "m": f"{HEADER}{GOOD}PASS\nok  \tm\t1s\n",
        "n": f"pkg: n\n{GOOD.replace('10 ns', '30 ns')}BenchmarkB-2 \texit status 3\nFAIL\tn\t1s\n",
    }
    expected = read_all("".join(texts.values()))
    lines = ["go: downloading example.test/lib v1.0.0"]
    while waiting := [package for package, text in texts.items() if text]:
        package, length = rng.choice(waiting), rng.randint(1, 30)
        lines.append(json.dumps({"Action": "output", "Package": package, "Output": texts[package][:length]}))
        texts[package] = texts[package][length:]
    results = read_all("\n".join(lines))
    assert failures(results) == {"n.BenchmarkB-2": "exit status 3"}
    assert {name: values(each) for name, each in results.items()} == {n: values(each) for n, each in expected.items()}
