"""The table of input formats. To add one, write a module with `recognises` and `read`, and give it a row here."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from benchlake.etl.formats import (
    action_benchmark,
    asv,
    criterion_folder,
    csit,
    plain,
    plain_csv,
)
from benchlake.etl.formats.tools import (
    bencher,
    benchmark_dotnet,
    benchmark_js,
    cargo_bench,
    catch2_text,
    catch2_xml,
    custom_entries,
    fio,
    go_bench,
    google_benchmark,
    hyperfine,
    iperf3,
    jmh,
    julia,
    k6,
    luau,
    pyperf,
    pytest_benchmark,
    vitest,
)
from benchlake.models.records import Origin, Record

Syntax = Literal["json", "text", "log"]
"""A `log` is text that may open like JSON, as the output of `go test -json` does. Other `text` never does."""


class Format(NamedTuple):
    """One kind of file. Its functions take the decoded document if its syntax is `json`, and otherwise the bytes."""

    name: str
    """As the message about an unknown file lists it."""
    syntax: Syntax
    recognises: Callable[[Any], bool]
    read: Callable[[Any, Origin], list[Record]]
    sign: str | None = None
    """A pattern that its JSON always has. With one, the document is also found among the tool's other output."""


_BENCHMARKS_KEY = r'"benchmarks":\s*+\['

# The first row that recognises a file reads it.
FORMATS = (
    Format("github-action-benchmark", "json", custom_entries.recognises, custom_entries.read),
    Format("plain", "json", plain.recognises, plain.read),
    Format("CSIT", "json", csit.recognises, csit.read),
    Format("github-action-benchmark", "json", action_benchmark.recognises, action_benchmark.read),
    Format("asv", "json", asv.recognises, asv.read),
    Format("Criterion's folder", "json", criterion_folder.recognises, criterion_folder.read),
    Format("pytest-benchmark", "json", pytest_benchmark.recognises, pytest_benchmark.read, _BENCHMARKS_KEY),
    Format("Google Benchmark", "json", google_benchmark.recognises, google_benchmark.read, _BENCHMARKS_KEY),
    Format("JMH", "json", jmh.recognises, jmh.read, r'"primaryMetric":'),
    Format("hyperfine", "json", hyperfine.recognises, hyperfine.read, r'"results":\s*+\[\s*+\{\s*+"command":'),
    Format("BenchmarkDotNet", "json", benchmark_dotnet.recognises, benchmark_dotnet.read, r'"HostEnvironmentInfo":'),
    Format("Vitest", "json", vitest.recognises, vitest.read, r'"samples?Count":'),
    Format("k6", "json", k6.recognises, k6.read, r'"(?:iteration_duration|k6Version)":'),
    Format("fio", "json", fio.recognises, fio.read),
    Format("pyperf", "json", pyperf.recognises, pyperf.read, r'"perf_version":'),
    Format("BenchmarkTools.jl", "json", julia.recognises, julia.read, r'"BenchmarkTools":'),
    Format("Bencher", "json", bencher.recognises, bencher.read, r'"(?:latency|throughput)":\s*+\{\s*+"value":'),
    # Its output ends in a table, which would be taken for CSV.
    Format("Luau", "log", luau.recognises, luau.read),
    Format("CSV with the columns test and value", "text", plain_csv.recognises, plain_csv.read),
    Format("Go benchmarks", "log", go_bench.recognises, go_bench.read),
    Format("iperf3", "log", iperf3.recognises, iperf3.read),
    Format("fio", "log", fio.recognises_log, fio.read_log),
    Format("cargo bench", "log", cargo_bench.recognises, cargo_bench.read),
    Format("Catch2", "log", catch2_xml.recognises, catch2_xml.read),
    Format("Catch2", "log", catch2_text.recognises, catch2_text.read),
    Format("Benchmark.js", "log", benchmark_js.recognises, benchmark_js.read),
)
