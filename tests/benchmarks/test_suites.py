"""The benchmarks import, and make their own inputs. `python -m benchmarks --size small` runs them all."""

import ast
import pkgutil
from importlib import import_module

import polars as pl
import pytest

import benchmarks.suites
from benchlake import Lake
from benchmarks.bench import Bench
from benchmarks.labs import SMALL, labs_folder
from benchmarks.suites import EXTRA_CASES, SUITES
from tests.conftest import CHECKOUT


def test_every_suite_imports_and_is_listed():
    names = [module.name for module in pkgutil.iter_modules(benchmarks.suites.__path__)]
    modules = {name: import_module(f"benchmarks.suites.{name}") for name in names}
    listed = {case.__module__ for cases in SUITES.values() for case in cases}
    assert [name for name, module in modules.items() if module.__name__ not in listed] == ["scale"]  # its own command
    import_module("benchmarks.past_ingests")  # which a case runs as a program


def names_shared(node):
    """True if the code uses the function `shared`, or has a path through a folder of that name."""
    for part in ast.walk(node):
        word = getattr(part, "id", None) or getattr(part, "attr", None) or getattr(part, "value", None)
        if isinstance(word, str) and "shared" in word.split("/"):
            return True
    return False


def test_only_the_extra_cases_need_data_from_outside_the_repository():
    users = {
        (path.stem, getattr(statement, "name", "module level"))
        for path in (CHECKOUT / "benchmarks").rglob("*.py")
        for statement in ast.parse(path.read_text()).body
        if names_shared(statement)
    }
    extras = {(case.__module__.rpartition(".")[2], case.__name__) for case in EXTRA_CASES}
    assert users == {("bench", "shared"), *extras}


@pytest.mark.slow
def test_a_lab_in_csits_format_imports_to_the_same_values_as_its_raw_files(benchlake, tmp_path, monkeypatch):
    monkeypatch.chdir(CHECKOUT)
    bench = Bench(labs_folder(tmp_path, SMALL), tmp_path, repeat=1, size=SMALL)
    lab = bench.lab("lab1-csit")
    done = benchlake("import-csit", lab.csit_lake, "--lake", tmp_path / "imported")
    assert done.returncode == 0, done.stderr

    def values(lake):
        rows = pl.from_pandas(Lake(lake).measurements()[["job", "test_id", "metric", "value"]])
        return rows.cast({pl.Categorical: pl.String}).sort("job", "test_id", "metric")

    imported = values(tmp_path / "imported")
    assert imported.select("job", "test_id").n_unique() == lab.results
    assert imported.equals(values(bench.lake("lab1")))
