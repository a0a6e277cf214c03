import pytest

from benchlake.models.errors import UnknownFormatError, UnreadableFileError
from tests.etl.formats.tool_files import failures, read_all, values
from tests.etl.formats.tool_samples import FIXTURES

BENCHMARK = '<BenchmarkResults name="{}"><mean value="5"/></BenchmarkResults>'


def run_of(*cases):
    return f'<?xml version="1.0"?>\n<Catch2TestRun name="app">{"".join(cases)}</Catch2TestRun>\n'


def case_of(name, content):
    return f'<TestCase name="{name}">{content}<OverallResult success="true"/></TestCase>'


def test_xml_of_a_program_that_fails_in_every_way():
    results = read_all(FIXTURES["catch2-v3.xml"])
    assert values(results["fib <10> & co"]) == pytest.approx({"time": 385.444e-9})
    assert values(results["fib #2"]) == pytest.approx({"time": 51.1304e-9})
    assert results["first"].measurements[0].stdev == pytest.approx(5.59e-9, rel=1e-3)
    assert failures(results) == {
        "boom": "no disk",
        "ok": "CHECK( f(2)==7 )",
        "after": "CHECK( f(2)==7 )",
        "Setup": "REQUIRE( f(2)==7 )",
        "segv": "SIGABRT - Abort (abnormal termination) signal",
    }


def test_the_console_and_both_versions_of_the_xml_name_the_same_tests():
    files = [read_all(FIXTURES[name]) for name in ("catch2-v3.xml", "catch2-v3.txt", "catch2-v2.xml")]
    xml, console, old = ([(name, each.dimensions.suite) for name, each in results.items()] for results in files)
    assert xml == console == old
    assert failures(files[0]).keys() == failures(files[1]).keys()
    assert files[1]["fib <10> & co"].measurements == [
        ("time", pytest.approx(459.308e-9), "s", "lower", pytest.approx(215.084e-9), None)
    ]


def test_what_a_benchmark_prints_is_no_part_of_a_name():
    text = FIXTURES["catch2-v3.txt"]
    noisy = text.replace("\nstd::unordered", "\nsetting up\nstd::unordered").replace(
        "197.6 us \n", "197.6 us \nhello\n"
    )
    assert read_all(noisy) == read_all(text)


def test_an_editor_may_trim_the_lines():
    text = FIXTURES["catch2-v3.txt"].partition("segv")[0] + "=" * 79
    assert read_all("\n".join(line.rstrip() for line in text.splitlines())) == read_all(text)


def test_a_table_without_analysis():
    rows = ["benchmark name" + " " * 28 + "samples    iterations          mean", "-" * 79]
    rows += [f"{'pack':37}{5:13}{84:14}{'1.5 m':>14} ", "=" * 79]
    assert values(read_all("\n".join(rows))["pack"]) == {"time": 90}


def test_namesakes_are_told_apart_by_their_place_in_any_order():
    cases = [case_of("map", BENCHMARK.format("find")), case_of("set", f'<Section name="big">{BENCHMARK}</Section>')]
    cases[1] = cases[1].format("find")
    assert read_all(run_of(*cases)) == read_all(run_of(*cases[::-1]))
    assert list(read_all(run_of(*cases))) == ["map/find", "set/big/find"]


def test_the_documents_of_several_programs_among_other_output():
    log = "".join(f"running {name}\n{run_of(case_of('c', BENCHMARK.format(name)))}" for name in "ab") + "done <ok>"
    assert list(read_all(log)) == ["a", "b"]


@pytest.mark.parametrize(("name", "end"), [("catch2-v3.xml", '<TestCase name="Unit"'), ("catch2-v3.txt", "Throws")])
def test_a_program_that_is_killed_fails_under_its_own_name(name, end):
    results = read_all(FIXTURES[name].partition(end)[0])
    assert failures(results) == {"v3": "The output breaks off"}
    assert results["fib"].passed


def test_xml_that_is_cut_within_a_tag_is_refused():
    with pytest.raises(UnreadableFileError, match="truncated or damaged XML on line 6"):
        read_all(FIXTURES["catch2-v3.xml"].partition('lowerBound="')[0])


@pytest.mark.parametrize("entity", ['"&b;&b;&b;"', 'SYSTEM "secret.txt"'])
def test_no_entity_is_expanded(entity):
    doctype = f'<!DOCTYPE x [<!ENTITY b "lol"><!ENTITY a {entity}>]>'
    with pytest.raises(UnreadableFileError, match="undefined entity"):
        read_all(run_of(case_of("c", BENCHMARK.format("&a;"))).replace("\n", doctype, 1))


def test_deep_sections_are_refused():
    with pytest.raises(UnreadableFileError, match="nested deeper"):
        read_all(run_of(case_of("c", "<Section>" * 2000 + BENCHMARK.format("a") + "</Section>" * 2000)))


def test_unit_tests_are_not_benchmarks():
    with pytest.raises(UnknownFormatError):
        read_all(run_of(case_of("c", "")))
