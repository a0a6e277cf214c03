"""FOLDER OUT: a Parquet file for each file of folded stacks, with no checks or analysis. Prints the count of stacks."""

import sys
from pathlib import Path

import pandas as pd

stacks = 0
for path in Path(sys.argv[1]).glob("*.folded"):
    rows = pd.read_csv(path, sep=" ", names=["stack", "weight"])
    rows["stack"] = rows["stack"].str.split(";")
    rows.to_parquet(Path(sys.argv[2]) / f"{path.stem}.parquet", compression="zstd")
    stacks += len(rows)
print(stacks)
