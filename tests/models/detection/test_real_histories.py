"""Changes that are plain to see in public projects' histories. The places are model-labelled, from their charts."""

import numpy as np
import polars as pl
import pytest

from benchlake.etl.queries.series_file import changes_in_file


@pytest.fixture(scope="module", params=["alone", "with runs"])
def changes(request, shared, tmp_path_factory):
    def of(project, *words):
        rows = pl.read_csv(shared / f"data/real-histories/{project}.csv.gz", infer_schema=False)
        path = tmp_path_factory.mktemp("history") / "series.csv"
        rows.rename({"time": "run"} if request.param == "with runs" else {}).write_csv(path)
        return changes_in_file(path, "robust").filter(
            pl.col("series").str.contains(word, literal=True) for word in words
        )

    return of


@pytest.mark.parametrize(
    ("project", "name", "steps"),
    [
        ("benchmark-action+github-action-benchmark", "C++ Benchmark :: fib_10 ", [191]),
        ("hyperium+hyper", "http1_consecutive_x1_empty ", [59]),
        ("executablebooks+markdown-it-py", "::test_markdown_it_py ", [193, 218]),
        ("open-telemetry+opentelemetry-cpp", "BM_OtlpExporterDenseSpans ", [93]),
        ("py-pdf+pypdf", "CPython Benchmark :: tests/bench.py::test_text_extraction ", [1065, 1070]),
    ],
)
def test_a_sharp_step_is_found_as_a_step(changes, project, name, steps):
    found = changes(project, name).filter(~pl.col("drift"))["index"].to_numpy()
    assert all(np.abs(found - step).min() <= 2 for step in steps)


def test_a_small_change_in_a_quiet_year_is_found(changes):
    found = changes("py-pdf+pypdf", "CPython", "test_merge").filter(pl.col("index").is_between(1493, 1503))
    assert found["change_percent"].to_list() == [pytest.approx(4, abs=1)]
    assert not found["drift"].any()


def test_a_drift_has_the_size_that_the_medians_at_its_ends_give(changes):
    drift = changes("yamadashy+repomix", "Linux").filter("drift", pl.col("index") > 110)
    assert drift["change_percent"].to_list() == [pytest.approx(15, abs=3)]


def test_a_sharp_step_keeps_its_run_beside_a_smaller_one_that_peers_bring_out(changes):
    assert 218 in changes("executablebooks+markdown-it-py", "::test_markdown_it_py ")["index"]
