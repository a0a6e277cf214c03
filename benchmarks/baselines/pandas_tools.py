"""RAW OUT: each run's file to a flat Parquet file, with no checks, units or analysis. Prints the number of rows."""

import json
import sys
from pathlib import Path

import pandas as pd

raw, lake = map(Path, sys.argv[1:])
rows = 0
for number, path in enumerate(sorted(path for path in raw.rglob("*") if path.is_file())):
    text = path.read_text()
    if text.startswith("test,"):
        frame = pd.read_csv(path)
    elif text.startswith("goos"):
        frame = pd.read_csv(path, sep=r"\s+", skiprows=3, names=["test", "iterations", "value", "unit"])
    elif text.startswith("<"):
        frame = pd.read_xml(path, xpath=".//mean", parser="etree")
    elif not text.startswith(("{", "[")):
        frame = pd.read_csv(path, sep=r"\s+", header=None, usecols=[0, 4, 5], names=["test", "value", "unit"])
    else:
        document = json.loads(text)
        entries = document
        if isinstance(document, dict):
            entries = document.get("results") or document.get("benchmarks") or document["Benchmarks"]
        frame = pd.json_normalize(entries)
    frame.to_parquet(lake / f"{number}.parquet")
    rows += len(frame)
print(rows)
