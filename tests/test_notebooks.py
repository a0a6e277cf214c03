"""The notebooks run on the demo lake, in a real kernel."""

from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from benchlake import Lake

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))


def code_of(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_is_stored_without_outputs(path):
    notebook = nbformat.read(path, as_version=4)
    nbformat.validate(notebook)
    assert {(len(cell.outputs), cell.execution_count) for cell in code_of(notebook)} == {(0, None)}


@pytest.mark.slow
def test_the_notebooks_run_and_find_the_node(demo_lake, tmp_path, monkeypatch):
    monkeypatch.setenv("BENCHLAKE_LAKE", str(demo_lake))
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    cells = {path.stem: code_of(nbformat.read(path, as_version=4)) for path in NOTEBOOKS}
    # One kernel is quicker than three, and each notebook still starts without names.
    together = nbformat.v4.new_notebook()
    together.cells = [cell for own in cells.values() for cell in (nbformat.v4.new_code_cell("%reset -f"), *own)]
    NotebookClient(together, kernel_name="python3", timeout=120).execute(cwd=tmp_path)

    outputs = {name: [output for cell in own for output in cell.outputs] for name, own in cells.items()}
    for name, own in outputs.items():
        assert [output.text for output in own if output.get("name") == "stderr"] == [], name
        figures = [data for output in own if (data := output.get("data", {}).get("application/vnd.plotly.v1+json"))]
        assert figures, name
        assert all(figure["data"] and all(trace["x"] for trace in figure["data"]) for figure in figures), name
    suspect = Lake(demo_lake).alerts().query("direction == 'regression'")["suspect"].dropna().iloc[0]
    assert f"Here: {suspect} takes" in "".join(output.get("text", "") for output in outputs["regression"])
