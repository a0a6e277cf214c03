"""A sample of each tool's file.

Those in `tests/fixtures/tools` were written by the tools themselves, for benchmarks of which some fail on purpose.
The others are simulated.
"""

import json
from pathlib import Path

FIXTURES = {path.name: path.read_text() for path in sorted((Path(__file__).parents[2] / "fixtures/tools").iterdir())}


def dotnet_benchmark(job="DefaultJob", **fields):
    return {
        "DisplayInfo": f"Sorts.Quick: {job} [N=100, Order=a&b]",
        "Namespace": "App",
        "Type": "Sorts",
        "Method": "Quick",
        "MethodTitle": "Quick",
        "Parameters": "N=100&Order=a&b",
        "FullName": 'App.Sorts.Quick(N: 100, Order: "a&b")',
        "Statistics": {"OriginalValues": [1000, 3000], "Mean": 2000, "StandardDeviation": 1414, "Skewness": ""},
        "Memory": {"Gen0Collections": 4, "TotalOperations": 2000, "BytesAllocatedPerOperation": 368},
    } | fields


def fio_traffic(iops, mean):
    return {
        "iops": iops,
        "bw_bytes": iops * 4096,
        "bw": iops * 4,
        "clat_ns": {"mean": mean - 1, "percentile": {"50.000000": mean / 2, "99.000000": mean * 3}},
        "lat_ns": {"mean": mean, "stddev": 10},
    }


def fio_job(name="disk", read=(1000, 2000), write=(0, 0), **fields):
    options = {"name": name, "readwrite": "randrw", "filename": "data"}
    job = {"jobname": name, "groupid": 0, "error": 0, "elapsed": 60, "job options": options}
    return job | {"read": fio_traffic(*read), "write": fio_traffic(*write), "trim": fio_traffic(0, 0)} | fields


def fio_report(*jobs, timestamp=1_767_225_660):
    return {"fio version": "fio-3.41", "timestamp": timestamp, "global options": {"bs": "4k"}, "jobs": list(jobs)}


DOTNET = {
    "HostEnvironmentInfo": {"ProcessorName": "Simulated", "LogicalCoreCount": 2, "RuntimeVersion": ".NET 8.0.1"},
    "Benchmarks": [dotnet_benchmark(), dotnet_benchmark(FullName="App.Sorts.Bogo", Parameters="", Statistics=None)],
}
_PACK = {"name": "pack", "mean": 2, "sd": 0.5, "hz": 500, "median": 1.5, "p99": 4, "samples": [], "sampleCount": 9}
VITEST = {
    "files": [
        {
            "filepath": "/checkout/src/io.bench.ts",
            "groups": [{"fullName": "src/io.bench.ts > zip", "benchmarks": [_PACK, {"name": "throws", "rank": 1}]}],
        }
    ]
}
_TASKS = [
    {"name": "lz4", "latency": {"mean": 2, "sd": 0.5, "p50": 1.5, "samplesCount": 9}},
    {"name": "last week", "latency": {"mean": 3}, "fromStore": True},
]
_TESTS = [
    {"ancestorTitles": ["zip"], "title": "pack", "status": "passed", "benchmarks": [{"name": "pack", "tasks": _TASKS}]},
    {"title": "open", "status": "failed", "failureMessages": ["Error: no disk\n    at open"], "benchmarks": []},
    {"title": "later", "status": "skipped", "benchmarks": []},
]
VITEST_5 = {
    "startTime": 1_767_312_000_000,
    "testResults": [{"name": "/checkout/src/io.bench.ts", "assertionResults": _TESTS}],
}
K6_READABLE = {
    "version": "1.0.0",
    "metadata": {"generatedAt": "2026-01-02T03:00:00.123456789+01:00", "k6Version": "1.5.0"},
    "config": {"duration": 4, "execution": "local"},
    "results": {
        "metrics": [
            {"name": "http_reqs", "type": "counter", "contains": "default", "values": {"count": 100}},
            {"name": "http_req_duration", "type": "trend", "contains": "time", "values": {"avg": 30, "p(95)": 75}},
        ],
        "checks": {
            "metrics": [
                {"name": "checks_total", "type": "counter", "contains": "default", "values": {"count": 8}},
                {"name": "checks_succeeded", "type": "rate", "contains": "default", "values": {"rate": 0.75}},
            ]
        },
    },
}
PYPERF = {
    "version": "1.0",
    "metadata": {
        "cpu_model_name": "Simulated",
        "python_version": "3.12.1 (64-bit)",
        "commit_id": "4f2a91c",
        "commit_branch": "main",
        "commit_date": "2026-01-01T12:00:00+02:00",
        "unit": "second",
    },
    "benchmarks": [
        {
            "metadata": {"name": "pack", "loops": 8, "tags": ["io"]},
            "runs": [
                {"metadata": {"date": "2026-01-02 10:00:00.5", "calibrate_loops": 8}, "warmups": [[1, 9.0]]},
                {"metadata": {"date": "2026-01-02 10:00:01", "mem_max_rss": 4096}, "values": [0.25, 0.5]},
                {"values": [0.75], "warmups": [[8, 9.0]]},
            ],
        },
        {"metadata": {"name": "heap", "unit": "byte", "date": "2026-01-02 10:01:00"}, "runs": [{"values": [2048]}]},
    ],
}
BENCHER = {
    "zip/lz4": {
        "L1 Hits": {"value": 7},
        "latency": {"value": 88.0, "lower_value": 87.4, "upper_value": 88.9},
        "Throughput": {"value": 5},
        "file-size": {"value": 1024},
        "peak memory": {"value": 3},
    }
}
_TRIAL = ["Trial", {"times": [100.0, 300.0], "gctimes": [0, 0], "memory": 112, "allocs": 4}]
_ESTIMATE = ["TrialEstimate", {"time": 50.0, "memory": 0, "allocs": 0}]
JULIA = [
    {"Julia": "1.11.0", "BenchmarkTools": "1.5.0"},
    [["BenchmarkGroup", {"data": {"sort": ["BenchmarkGroup", {"data": {"10": _TRIAL}}], "mul": _ESTIMATE}}]],
]
CUSTOM = [
    {"name": "CPU load", "unit": "Percent", "value": 50, "range": "5%", "extra": "for the tooltip"},
    {"name": "Start", "unit": "ms", "value": 20},
]
BENCHMARK_JS = """Running 2 benchmarks
  4 x 4 matrix x 1,431,759 ops/sec \N{PLUS-MINUS SIGN}0.74% (93 runs sampled)
slow x 0.46 ops/sec \N{PLUS-MINUS SIGN}0.00% (1 run sampled)
Fastest is 4 x 4 matrix
"""
LUAU = """SUCCESS: base64          :   15.041ms +/-  0.636% on luau
FAILED:  'tests/life.lua' on './luau'
Test    | Min       | Average   | StdDev%  | Driver
--------+-----------+-----------+----------+--------
base64  | 14.831ms  | 15.041ms  | 0.636%   | luau
"""

_DOCUMENTS = {"dotnet": DOTNET, "vitest": VITEST, "vitest 5": VITEST_5, "k6": K6_READABLE, "pyperf": PYPERF}
_DOCUMENTS |= {"fio": fio_report(fio_job()), "bencher": BENCHER, "julia": JULIA, "custom": CUSTOM}
TOOL_SAMPLES = {name: json.dumps(content, indent=2) for name, content in _DOCUMENTS.items()}
TOOL_SAMPLES |= FIXTURES | {"benchmark.js": BENCHMARK_JS, "luau": LUAU}
