"""CSV OUT: a Parquet file for each commit of a history, with no checks or analysis. Prints the number of rows."""

import sys
from pathlib import Path

import pandas as pd

history = pd.read_csv(sys.argv[1])
for commit, rows in history.groupby("commit"):
    rows.to_parquet(Path(sys.argv[2]) / f"{commit}.parquet")
print(len(history))
