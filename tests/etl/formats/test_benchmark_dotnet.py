import pytest

from tests.etl.formats.tool_files import read_all, values
from tests.etl.formats.tool_samples import DOTNET, dotnet_benchmark

NAME = 'App.Sorts.Quick(N: 100, Order: "a&b")'


def test_the_sample():
    quick, failed = read_all(DOTNET).values()
    assert (quick.test_id, quick.dimensions.suite, quick.parameters) == (
        NAME,
        "App.Sorts",
        {"N": "100", "Order": "a&b"},
    )
    assert quick.measurements[0] == ("time", 2e-6, "s", "lower", pytest.approx(1.414e-6), [1e-6, 3e-6])
    assert (values(quick)["bytes_per_op"], values(quick)["counter:gen0_per_1000_ops"]) == (368, 2)
    assert quick.environment == {"cpu": "Simulated", "cores": "2", "dotnet": ".NET 8.0.1"}
    assert (failed.passed, failed.measurements) == (False, [])


def test_several_jobs_are_tests_of_their_own():
    jobs = [".NET 8.0(Runtime=.NET 8.0)", "Job-NFPNDJ(Server=True)"]
    results = read_all(DOTNET | {"Benchmarks": [dotnet_benchmark(job) for job in jobs]})
    assert {name: result.parameters["job"] for name, result in results.items()} == {
        f"{NAME}/.NET 8.0": ".NET 8.0",
        f"{NAME}/Server=True": "Server=True",
    }


def test_an_old_brief_file():
    benchmark = {"Namespace": None, "Type": "Sorts", "Method": "Quick", "Parameters": "N=8", "Statistics": {"Mean": 5}}
    results = read_all({"HostEnvironmentInfo": {"ProcessorName": {"Value": "x"}}, "Benchmarks": [benchmark]})
    assert values(results["Sorts.Quick(N: 8)"]) == {"time": 5e-9}
