import pytest

from benchlake.etl.queries.series_file import changes_in_file


@pytest.mark.parametrize("odd", ["café\xa0one", "café\u202fone", "\ufeffcafé one\u200b", "cafe\u0301 one"])
@pytest.mark.parametrize("row", [0, 7])
def test_a_name_that_looks_the_same_is_the_same_series(tmp_path, odd, row):
    rows = [f"{odd if at == row else 'café one'},{(100 if at < 20 else 200) + at % 3}" for at in range(40)]
    (tmp_path / "a.csv").write_text("\n".join(["series,value", *rows]), "utf-8")
    assert changes_in_file(tmp_path / "a.csv", "robust").select("series", "index").rows() == [("café one", 20)]
