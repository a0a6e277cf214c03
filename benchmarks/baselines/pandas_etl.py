"""RAW OUT: results and decoded telemetry as Parquet, a file of each for a build. Prints the number of samples."""

import base64
import gzip
import io
import json
import re
import sys
import zlib
from pathlib import Path

import numpy as np
import pandas as pd

LABEL = re.compile(r"(\w+)='([^']*)'")


def telemetry_table(texts: list[tuple[str, bytes]]) -> pd.DataFrame:
    """Return a row for each line `metric{labels} value time` of the tests' texts. Each set of labels is parsed once."""
    lines = b"\n".join(text for _, text in texts).replace(b"{", b"\t").replace(b"} ", b"\t")
    names = ["metric", "labels", "sample"]
    frame = pd.read_csv(io.BytesIO(lines), sep="\t", names=names, dtype={"metric": "category", "labels": "category"})
    numbers = io.StringIO(frame.pop("sample").str.cat(sep="\n"))
    frame[["value", "timestamp"]] = pd.read_csv(numbers, sep=" ", header=None)
    tests = pd.Categorical([test for test, _ in texts])
    frame["test_id"] = tests.repeat(np.array([text.count(b"\n") + 1 for _, text in texts]))
    labels = frame.pop("labels").cat
    parsed = pd.DataFrame([dict(LABEL.findall(text)) for text in labels.categories], dtype="category")
    return frame.join(parsed.take(labels.codes).reset_index(drop=True))


def convert(build: Path, out: Path) -> int:
    """Write one build's files, and return its number of telemetry samples."""
    documents = [json.loads(gzip.decompress(path.read_bytes())) for path in build.rglob("*.info.json.gz")]
    results = [document for document in documents if "test_id" in document]
    texts = [
        (result["test_id"], zlib.decompress(base64.b64decode(blob)).strip())
        for result in results
        for blob in result.pop("telemetry", [])
    ]
    run = {"job": build.parent.name, "build": build.name}
    name = "{job}-{build}.parquet".format(**run)
    pd.json_normalize(results, sep="_").assign(**run).to_parquet(out / f"results-{name}")
    if not texts:
        return 0
    telemetry = telemetry_table(texts).assign(**run)
    telemetry.to_parquet(out / f"telemetry-{name}")
    return len(telemetry)


if __name__ == "__main__":
    raw, out = map(Path, sys.argv[1:])
    print(sum(convert(build, out) for build in raw.glob("*/*")))
