"""Simulated output of each benchmark tool, for one run of many tests."""

import json
from collections.abc import Callable, Mapping
from statistics import fmean

Timings = Mapping[str, list[float]]
"""Each test's samples, in seconds."""


def plain_json(timings: Timings, time: str) -> str:
    results = [{"test": test, "unit": "s", "samples": samples} for test, samples in timings.items()]
    return json.dumps({"benchlake": 1, "time": time, "results": results})


def plain_csv(timings: Timings, time: str) -> str:
    return "test,time,value,unit\n" + "".join(f"{test},{time},{fmean(each)},s\n" for test, each in timings.items())


def pytest_benchmark(timings: Timings, time: str) -> str:
    benchmarks = [
        {"fullname": test, "stats": {"mean": fmean(samples), "rounds": len(samples), "data": samples}}
        for test, samples in timings.items()
    ]
    return json.dumps({"machine_info": {"cpu": {"brand_raw": "Simulated"}}, "benchmarks": benchmarks, "datetime": time})


def google_benchmark(timings: Timings, time: str) -> str:
    rows = [
        {"name": test, "run_name": test, "iterations": 100, "time_unit": "s"}
        | dict.fromkeys(("real_time", "cpu_time"), fmean(samples))
        for test, samples in timings.items()
    ]
    return json.dumps({"context": {"date": time, "num_cpus": 2}, "benchmarks": rows})


def jmh(timings: Timings, _time: str) -> str:
    metrics = {test: {"score": fmean(each), "scoreUnit": "s/op", "rawData": [each]} for test, each in timings.items()}
    return json.dumps([{"benchmark": test, "mode": "avgt", "primaryMetric": each} for test, each in metrics.items()])


def hyperfine(timings: Timings, _time: str) -> str:
    results = [
        {
            "command": test,
            "mean": fmean(each),
            "user": each[0],
            "system": 0,
            "times": each,
            "exit_codes": [0] * len(each),
        }
        for test, each in timings.items()
    ]
    return json.dumps({"results": results})


def go(timings: Timings, _time: str) -> str:
    lines = (f"Benchmark{test}-2\t100\t{fmean(samples) * 1e9:.1f} ns/op\n" for test, samples in timings.items())
    return "goos: linux\ngoarch: amd64\npkg: simulated\n" + "".join(lines)


def criterion(timings: Timings, _time: str) -> str:
    estimates = {test: " ".join([f"{fmean(samples) * 1e6:.4f} us"] * 3) for test, samples in timings.items()}
    return "".join(f"{test:24}time:   [{estimate}]\n" for test, estimate in estimates.items())


def catch2(timings: Timings, _time: str) -> str:
    rows = (
        f'<BenchmarkResults name="{test}"><mean value="{fmean(samples) * 1e9:g}"/></BenchmarkResults>\n'
        for test, samples in timings.items()
    )
    return f'<Catch2TestRun><TestCase name="simulated">\n{"".join(rows)}</TestCase></Catch2TestRun>\n'


def benchmark_dotnet(timings: Timings, _time: str) -> str:
    nanoseconds = {test: [each * 1e9 for each in samples] for test, samples in timings.items()}
    benchmarks = [
        {"Method": test, "FullName": test, "Statistics": {"Mean": fmean(each), "OriginalValues": each}}
        for test, each in nanoseconds.items()
    ]
    return json.dumps({"HostEnvironmentInfo": {"ProcessorName": "Simulated"}, "Benchmarks": benchmarks})


def pyperf(timings: Timings, time: str) -> str:
    benchmarks = [{"metadata": {"name": test}, "runs": [{"values": samples}]} for test, samples in timings.items()]
    return json.dumps({"version": "1.0", "metadata": {"date": time}, "benchmarks": benchmarks})


# By the tool's name: a function from the timings and the run's time to the text of its file.
WRITERS: dict[str, Callable[[Timings, str], str]] = {
    "plain JSON": plain_json,
    "plain CSV": plain_csv,
    "pytest-benchmark": pytest_benchmark,
    "Google Benchmark": google_benchmark,
    "JMH": jmh,
    "hyperfine": hyperfine,
    "Go": go,
    "Criterion": criterion,
    "Catch2": catch2,
    "BenchmarkDotNet": benchmark_dotnet,
    "pyperf": pyperf,
}
