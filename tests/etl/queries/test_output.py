import csv
import io
import json

import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from benchlake.etl.queries.output import csv_chunks, json_chunks

rows = st.lists(st.tuples(st.text("=+-@\t\r\n,\"' aé", max_size=5), st.floats(allow_nan=False, allow_infinity=False)))


@given(rows, st.sampled_from([pl.String, pl.Categorical]), st.integers(0, 3))
def test_values_come_back_exactly_and_text_is_never_a_formula(rows, kind, cut):
    frame = pl.DataFrame(rows, {"text": kind, "value": pl.Float64}, orient="row")
    parts = [frame[:cut], frame[cut:]]
    assert json.loads(b"".join(json_chunks(parts))) == frame.to_dicts()
    header, *cells = csv.reader(io.StringIO(b"".join(csv_chunks(parts)).decode(), newline=""))
    assert header == ["text", "value"]
    guarded = [("'" + text if text.lstrip("'").startswith(tuple("=+-@\t\r")) else text, value) for text, value in rows]
    assert [(text, float(value)) for text, value in cells] == guarded
