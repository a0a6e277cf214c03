from benchlake.models.markdown import markdown_code, markdown_table, markdown_text


def test_names_stay_text_in_markdown():
    assert markdown_text("<b>*a*\n[x](y) @all af_xdp _i_") == r"\<b\>\*a\* \[x\](y) `@all` af_xdp \_i\_"
    assert markdown_text("`@all`") == "`` `@all` ``"


def test_a_pipe_in_a_cell_does_not_end_it():
    table = markdown_table({"Test": [markdown_code("a|b"), markdown_text("c|d")], "Runs": ["1", "2"]}, ["Runs"])
    assert table.splitlines() == ["| Test | Runs |", "| --- | --: |", r"| `a\|b` | 1 |", r"| c\|d | 2 |"]
