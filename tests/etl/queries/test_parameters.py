"""Parameters as filters, menus and sides of a comparison."""

import json

import pytest

from benchlake import Lake
from benchlake.etl.analysis.loading import load_snapshot
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.queries.comparisons import Question, compare, write
from benchlake.etl.queries.comparisons.listing import ListedRows
from benchlake.etl.queries.facets import facets
from benchlake.etl.queries.lab.failures import select_failures
from benchlake.etl.queries.measurements import select_results
from benchlake.etl.queries.parameter_menus import MOST_PARAMETER_MENUS
from benchlake.etl.snapshot.matching import matching_values, unmatched_filters
from benchlake.models.errors import UsageError
from benchlake.models.parameterised import ParameterisedTest, as_number, likenesses
from benchlake.models.selection import Selection, split_pairs
from benchlake.models.settings import Settings
from tests.parameterised_lakes import WRITERS, write_build
from tests.plain_files import entry


def where(*texts):
    return Selection.parse(split_pairs(texts))


def selected(snapshot, *texts):
    return sorted(select_results(snapshot, where(*texts))["test_id"].unique())


def compared(snapshot, ref, cmp, *texts):
    return compare(snapshot, Question.parse(snapshot, [ref], [cmp], where(*texts)), Settings())


def snapshot_of(folder, *builds):
    for number, entries in enumerate(builds, start=1):
        Lake(folder / "lake").add(entries, job="ci", build=str(number))
    return load_snapshot(LakeStore(str(folder / "lake")))


@pytest.fixture(scope="module")
def tools_lake(tmp_path_factory, benchlake):
    folder = tmp_path_factory.mktemp("tools")
    assert benchlake("ingest", write_build(folder / "build"), "--job", "ci", "--build", 1, cwd=folder).returncode == 0
    return folder / "lake"


@pytest.fixture(scope="module")
def tools(tools_lake):
    return load_snapshot(LakeStore(str(tools_lake)))


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    cases = {
        "a": {"Block-Size": "8", "^x.*$": "Yes"},
        "b": {"block-size": "8.0", "a.b c": "1,2"},
        "c": {"Block-Size": "64", "a.b c": "1", "python": "3.10"},
        "d": {"Block-Size": "1kB", "python": "3.1"},
        "e": {},
    }
    entries = [entry(test=name, params=own) for name, own in cases.items()]
    return snapshot_of(tmp_path_factory.mktemp("odd"), entries)


@pytest.mark.parametrize(
    ("text", "tests"),
    [
        ("param.block-size=8", "ab"),
        ("PARAM.BLOCK-SIZE=8.00", "ab"),
        ("param.Block-Size=64, 1KB", "cd"),
        ("param.^x.*$=yes", "a"),
        ("param.a.b c=1,2", "b"),
        ("param.a.b c=1", "c"),
        ("param.python=3.1", "d"),
        ("param.nothing=8", ""),
    ],
)
def test_a_parameter_filters(odd, text, tests):
    assert [test_id[0] for test_id in selected(odd, text)] == list(tests)


def test_a_mistyped_parameter_gets_the_nearest(odd):
    assert unmatched_filters(odd, where("param.pyton=3.1", "param.^x.*$=yess", "param.python=3.1")) == [
        "no result has param.pyton; did you mean param.python?",
        "no result has param.^x.*$=yess; did you mean yes?",
    ]
    with pytest.raises(UsageError, match=r"did you mean 'param\.size'"):
        where("params.size=8")
    with pytest.raises(UsageError, match="unknown filter key"):
        where("param.=8")


def test_a_menu_has_numbers_in_order_and_each_value_once(odd):
    assert facets(odd, Selection())["param.Block-Size"] == [("8", 2), ("64", 1), ("1kB", 1)]


def test_a_count_is_what_choosing_the_value_gives(tools):
    selection = where("param.codec=zstd", "param.size=8,64")
    menus = facets(tools, selection)
    assert menus["param.size"] == [("8", 6), ("64", 6), ("512", 6)]
    assert [suite for suite, _ in menus["suite"]] == ["example.com/lz4/pack", "org.example.Codecs", "tests/test_io.py"]
    for key, options in menus.items():
        for value, count in options:
            assert select_results(tools, selection.narrowed(**{key: value}))["test_index"].n_unique() == count


def test_older_results_go_by_their_tests_newest_parameters(tmp_path, benchlake):
    """A pytest id alone does not name its parameters."""
    for build, params in enumerate([None, {"size": 8, "codec": "lz4"}], start=1):
        benchmark = {"fullname": "t.py::test_pack[8-lz4]", "params": params, "stats": {"mean": build}}
        file = {"benchmarks": [benchmark], "machine_info": {}, "datetime": f"2026-03-0{build}T00:00:00Z"}
        (tmp_path / "out.json").write_text(json.dumps(file))
        assert benchlake("ingest", "out.json", "--job", "ci", "--build", build, cwd=tmp_path).returncode == 0
    snapshot = load_snapshot(LakeStore(str(tmp_path / "lake")))
    assert select_results(snapshot, where("param.codec=lz4"))["build"].to_list() == ["1", "2"]


def test_menus_are_those_of_the_selected_tests(tools):
    assert "param.gomaxprocs" in facets(tools, Selection())
    assert "param.gomaxprocs" not in facets(tools, where("suite=tests/test_io.py"))


def test_of_hundreds_of_parameters_the_commonest_get_menus(tmp_path):
    entries = [entry(params={f"p{number}": 1, "size": number % 2}) for number in range(200)]
    menus = facets(snapshot_of(tmp_path, entries), Selection())
    assert sum(key.startswith("param.") for key in menus) == MOST_PARAMETER_MENUS
    assert menus["param.size"] == [("0", 100), ("1", 100)]


def test_csit_gets_no_menu_of_suites(demo_lake):
    assert "suite" not in facets(load_snapshot(LakeStore(str(demo_lake))), Selection())


def test_search_finds_a_parameter_however_the_id_spells_it(tools):
    found = sorted(matching_values(tools, "search", "size=8"))
    assert len(found) == 2 * len(WRITERS)
    assert found == selected(tools, "param.size=8")


def test_a_test_that_stopped_running_is_listed_under_its_own_parameter(tmp_path):
    both = [entry(params={"size": size}) for size in (8, 64)]
    snapshot = snapshot_of(tmp_path, both, both, both, both[:1])
    assert select_failures(snapshot, where("param.size=64")).select("test_id", "state").rows() == [
        ("parse[size=64]", "not_run")
    ]


def test_sides_pair_in_every_tools_spelling(tools):
    comparison = compared(tools, "param.codec=lz4", "param.Codec=zstd")
    pairs = set(comparison.rows.select("ref_test_id", "test_id").rows())
    assert len(pairs) == 3 * len(WRITERS)
    assert all(ref == cmp.replace("zstd", "lz4") for ref, cmp in pairs)
    assert comparison.rows["change_percent"].to_list() == pytest.approx([200] * len(comparison.rows))
    assert sorted(comparison.unpaired["test_id"]) == selected(tools, "param.size=4096")
    assert comparison.labels == ("codec=lz4", "codec=zstd")


def test_a_number_is_a_side_although_it_occurs_elsewhere_in_the_id(tools):
    """Go's ids end in -8, and the command has -T8."""
    comparison = compared(tools, "param.size=8", "param.size=64")
    assert comparison.rows["test_id"].n_unique() == 2 * len(WRITERS)
    assert comparison.rows["change_percent"].to_list() == pytest.approx([700] * len(comparison.rows))
    assert comparison.unpaired.is_empty()


def test_suites_are_sides(tmp_path):
    names = ["old.py::test_a", "old.py::test_b", "new.py::test_a"]
    snapshot = snapshot_of(tmp_path, [entry(test=name) for name in names])
    comparison = compared(snapshot, "suite=old.py", "suite=new.py")
    assert comparison.rows.select("ref_test_id", "test_id").rows() == [("old.py::test_a", "new.py::test_a")]


@pytest.mark.parametrize("column", ["suite", "class"])
def test_suites_that_a_plain_file_states_are_sides(tmp_path, column):
    snapshot = snapshot_of(tmp_path, [entry(params={"size": 8, column: suite}) for suite in ("parse", "net")])
    pair = compared(snapshot, "suite=parse", "suite=net").rows.select("ref_test_id", "test_id").rows()
    assert [[f"{column}=parse" in ref, f"{column}=net" in cmp] for ref, cmp in pair] == [[True, True]]


@pytest.mark.parametrize(
    ("key", "one", "several"),
    [("gomaxprocs", "BenchmarkQ/level-1", "BenchmarkQ/level-1-4"), ("threads", "BM_u/1", "BM_u/1/threads:4")],
)
def test_a_single_thread_is_a_side_although_the_name_leaves_it_out(tmp_path, key, one, several):
    snapshot = snapshot_of(tmp_path, [entry(test=one), entry(test=several)])
    comparison = compared(snapshot, f"param.{key}=1", f"param.{key}=4")
    assert comparison.rows.select("ref_test_id", "test_id").rows() == [(one, several)]


def test_an_export_carries_parameters_and_suites_to_another_lake(tools_lake, tools, tmp_path):
    Lake(tmp_path / "copy").add(Lake(tools_lake).measurements())
    described = ["test_id", "suite", "parameters"]
    copy = load_snapshot(LakeStore(str(tmp_path / "copy")))
    assert sorted(copy.tests.select(described).rows()) == sorted(tools.tests.select(described).rows())


def test_tests_without_an_area_get_a_geometric_mean_for_each_suite(tmp_path):
    before = {"io.py::test_a": 1, "io.py::test_b": 1, "net.py::test_a": 2}
    after = {"io.py::test_a": 2, "io.py::test_b": 8, "net.py::test_a": 1}
    builds = ([entry(test=name, value=value) for name, value in build.items()] for build in (before, after))
    comparison = compared(snapshot_of(tmp_path, *builds), "build=1", "build=2")
    assert comparison.summary.means.select("suite", "rows", "change_percent").rows() == [
        ("io.py", 2, pytest.approx(300)),
        ("net.py", 1, pytest.approx(-50)),
    ]
    rows = comparison.rows.with_columns(note=None, decision=None)
    words = write(ListedRows(comparison, rows, rows, list), "text").decode().split()
    assert "io.py default other lower 2 +300.00%" in " ".join(words)


def test_the_command_and_the_library_take_parameters(benchlake, tools_lake):
    sides = ("--ref", "param.codec=lz4", "--cmp", "param.codec=zstd")
    done = benchlake("compare", *sides, "--where", "param.size=8", "--format", "csv", "--lake", tools_lake)
    assert ",pack[codec=zstd,size=8],time," in done.stdout.replace('"', "")
    found = Lake(tools_lake).measurements(**{"param.size": 4096}, suite="tests/test_io.py")
    assert list(found["test_id"]) == ["tests/test_io.py::test_pack[4096-lz4]"]


def alike(*tests):
    """For tests given as (id, n, suite, other parameters), the number of the first that each is alike to but for n."""
    own = [ParameterisedTest(name, {"n": n, **others}, suite) for name, n, suite, others in tests]
    found = likenesses(own, {"n"})
    return [found.index(each) for each in found]


@pytest.mark.parametrize(
    ("ids", "values", "suite", "groups"),
    [
        (["t.py::test_a[small]", "t.py::test_a[large]", "t.py::test_b[large]"], "122", "t.py", [0, 0, 2]),
        (["t.py::test_1[1]", "t.py::test_2[2]"], "12", "t.py", [0, 1]),
        (["t.py::t[1_0]", "t.py::t[1_1]", "t.py::t[2_0]", "t.py::t[2_1]"], "1122", "t.py", [0, 1, 0, 1]),
        (["t.py::t[cold]", "t.py::t[warm]", "t.py::t[big]"], "112", "t.py", [0, 1, 2]),
        (["BM_a/1", "BM_a/2", "BM_a/2/real_time", "BM_a/2 #2", "BM_a/1 #2"], "12221", None, [0, 0, 2, 3, 3]),
        (["BenchmarkSha1/1", "BenchmarkSha2/2"], "12", None, [0, 1]),
        (["sha1[n=1]", "sha2[n=2]"], "12", None, [0, 1]),
        (["python3 a.py 3[n=3]", "python3 a.py 4[n=4]", "python3 b.py 4[n=4]"], "344", None, [0, 0, 2]),
        (["gzip -1 f[n=1]", "gzip -1 f[n=2]", "gzip -2 f[n=2]"], "122", None, [0, 0, 2]),
        (["a[n=1,unstored=x]", "a[n=2,unstored=y]"], "12", None, [0, 1]),
    ],
)
def test_different_tests_are_never_alike(ids, values, suite, groups):
    assert alike(*((name, value, suite, {}) for name, value in zip(ids, values, strict=True))) == groups


def test_equal_values_of_two_parameters_are_not_confused():
    tests = [
        ("BM_a/8/8", "8", None, {"m": "8"}),
        ("BM_a/9/8", "9", None, {"m": "8"}),
        ("BM_a/8/9", "8", None, {"m": "9"}),
    ]
    assert alike(*tests) == [0, 0, 2]


def test_which_values_are_numbers():
    numbers = {"8": 8, "-0.5": -0.5, "1e3": 1000, "4kB": 4000, "2MiB": 2 << 20, "1M": 1e6}
    others = dict.fromkeys(["nan", "inf", "1e999", "5m", "1.2.3", "lz4", ""])
    assert {text: as_number(text) for text in numbers | others} == numbers | others


def test_benchmarkdotnets_arguments_are_parameters():
    tests = [
        ParameterisedTest(f'App.Zip.{method}(N: {size}, Codec: "{codec}")/Short', parameters, "App.Zip")
        for method, size, codec in [("Pack", 8, "lz4"), ("Pack", 8, "zstd"), ("Pack", 64, "lz4"), ("Unpack", 8, "lz4")]
        for parameters in [{"N": str(size), "Codec": codec, "job": "Short"}]
    ]
    alike = likenesses(tests, ["codec"])
    assert [alike.index(each) for each in alike] == [0, 0, 2, 3]
    assert alike[0].name == "App.Zip.Pack"
